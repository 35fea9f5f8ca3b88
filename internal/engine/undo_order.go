package engine

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
)

// undoGroups takes migrations with their dependents first, and gives the order in which to undo them.
// Tables with `checks: after` load in any order, so foreign keys then count too: children go first.
// A group of several is a cycle, which only a migration with that setting can break.
func undoGroups(ctx context.Context, migrations []*coord.Migration) (groups [][]*coord.Migration, _ error) {
	defs := definitionsOf(migrations)
	if !slices.ContainsFunc(defs, (*definition.Migration).ChecksAfter) {
		return slices.Collect(slices.Chunk(migrations, 1)), nil
	}
	tables, err := readTables(ctx, defs)
	if err != nil {
		return nil, err
	}
	refers := map[[2]*definition.Migration]bool{}
	for _, child := range tables {
		for _, parent := range tables {
			if child.refersTo(parent) {
				refers[[2]*definition.Migration{child.migration, parent.migration}] = true
			}
		}
	}
	follows := func(m, other *coord.Migration) bool {
		return m != other && (other.Def.Needs(m.Def) || refers[[2]*definition.Migration{other.Def, m.Def}])
	}
	for _, group := range components(migrations, follows) {
		if slices.ContainsFunc(definitionsOf(group), (*definition.Migration).ChecksAfter) {
			groups = append(groups, breakCycle(group, follows))
		} else {
			groups = slices.AppendSeq(groups, slices.Chunk(group, 1))
		}
	}
	return groups, nil
}

// breakCycle orders a group so that only migrations with `checks: after` go before those that they should follow.
// Otherwise it keeps the order.
func breakCycle(left []*coord.Migration, follows func(m, other *coord.Migration) bool) (ordered []*coord.Migration) {
	canGo := func(m *coord.Migration) bool {
		return !slices.ContainsFunc(left, func(other *coord.Migration) bool {
			// Two writes to one record are undone newest first, whatever the keys.
			return follows(m, other) && !m.Def.ChecksAfter() || other.Def.Needs(m.Def) && other.Overlaps(m)
		})
	}
	for len(left) > 0 {
		next := max(slices.IndexFunc(left, canGo), 0)
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered
}

// components gives the strongly connected components of a graph, each after those to which it has an edge.
// Otherwise it keeps the order of nodes. This is Tarjan's algorithm.
func components[T any](nodes []T, edge func(from, to T) bool) (found [][]T) {
	var stack []int
	done := make([]bool, len(nodes))
	// visit returns the lowest position on the stack that can be reached from a node.
	var visit func(n int) int
	visit = func(n int) int {
		if done[n] {
			return len(nodes)
		}
		if at := slices.Index(stack, n); at >= 0 {
			return at
		}
		at := len(stack)
		stack = append(stack, n)
		lowest := at
		for other := range nodes {
			if edge(nodes[n], nodes[other]) {
				lowest = min(lowest, visit(other))
			}
		}
		if lowest == at {
			var members []T
			for _, member := range slices.Sorted(slices.Values(stack[at:])) {
				members, done[member] = append(members, nodes[member]), true
			}
			found, stack = append(found, members), stack[:at]
		}
		return lowest
	}
	for n := range nodes {
		visit(n)
	}
	return found
}
