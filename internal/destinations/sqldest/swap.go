package sqldest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A swapPlan orders the updates that a unique index refused. In a swap, each row wants a value that another still holds.
type swapPlan struct {
	// units has each row behind the one that holds its value. The rows of a swap are one unit.
	units []unit
	// swapped has, for each row of a swap, the columns that it must give up first.
	swapped map[*row][]*sqldb.Column
}

// writeSwaps tries again the refused updates that need a unique value from each other.
func (t *tx) writeSwaps(ctx context.Context, units []unit) error {
	var refused []*row
	for _, u := range units {
		if r := u[0]; len(u) == 1 && r.exists && r.refusal != nil && r.refusal.Cause == sqldb.NotUnique {
			refused = append(refused, r)
		}
	}
	if len(refused) < 2 {
		return nil
	}
	// A row that is still not written gets its first refusal back, which says more than one for the whole swap.
	refusals := make(map[*row]*sqldb.Refusal, len(refused))
	for _, r := range refused {
		refusals[r] = r.refusal
	}
	err := t.readBefore(ctx, refused)
	for r, refusal := range refusals {
		r.refusal = refusal
	}
	if err != nil {
		return err
	}
	plan := t.planSwaps(slices.DeleteFunc(refused, func(r *row) bool { return r.before == nil }))
	err = t.trySwaps(ctx, plan)
	for r, refusal := range refusals {
		if r.refusal != nil {
			r.refusal = refusal
		}
	}
	return err
}

// trySwaps first writes the rows of each swap together, which a deferrable constraint allows, and then by way of temporary values.
func (t *tx) trySwaps(ctx context.Context, plan swapPlan) error {
	units := plan.units
	try := func(attempt func([]*row) error) error {
		err := t.isolate(ctx, "write", units, attempt)
		units = slices.DeleteFunc(units, func(u unit) bool { return u[0].refusal == nil || len(u) == 1 })
		return err
	}
	if err := try(func(rows []*row) error { return t.apply(ctx, rows) }); err != nil || len(units) == 0 {
		return err
	}
	obstacle, err := t.obstacleToTemporaryValues(ctx, slices.Concat(slices.Collect(maps.Values(plan.swapped))...))
	if err != nil {
		return err
	}
	if obstacle == "" {
		for _, nulls := range []bool{false, true} {
			err := try(func(rows []*row) error {
				if err := t.writeTemporaryValues(ctx, rows, plan, nulls); err != nil {
					return err
				}
				return t.apply(ctx, rows)
			})
			if err != nil {
				return err
			}
		}
	}
	for _, u := range units {
		why, remedy := obstacle, "free one of the values by hand"
		if why == "" {
			why = "by way of a temporary value that failed too (" + u[0].refusal.Message + ")"
		}
		if t.traits().DeferrableUnique {
			remedy += ", or make the constraint DEFERRABLE"
		}
		for _, r := range u {
			r.swapFailure = fmt.Sprintf("%d rows swap their unique values, which the constraint rules out, and %s; %s", len(u), why, remedy)
		}
	}
	return nil
}

// planSwaps leaves out the rows that neither want another's value nor hold one that is wanted.
func (t *tx) planSwaps(rows []*row) swapPlan {
	// The graph has nodes of its own, since after and cycle of the rows are about references.
	nodes := make([]*row, len(rows))
	for i := range rows {
		nodes[i] = &row{index: i}
	}
	swapped, involved := map[*row][]*sqldb.Column{}, map[*row]bool{}
	for _, index := range t.table.UniqueTexts {
		columns := t.columnsIn(index)
		holders := map[string][]int{}
		for i, r := range rows {
			held := foldedText(columns, t.table.Pick(r.before, columns))
			holders[held] = append(holders[held], i)
		}
		for i, r := range rows {
			wanted := t.wanted(r, columns)
			if slices.Contains(wanted, nil) || len(t.changed(r, columns)) == 0 {
				continue
			}
			for _, holder := range holders[foldedText(columns, wanted)] {
				if holder != i {
					other := rows[holder]
					nodes[i].after = append(nodes[i].after, nodes[holder])
					involved[r], involved[other] = true, true
					swapped[other] = append(swapped[other], t.changed(other, columns)...)
				}
			}
		}
	}
	plan := swapPlan{swapped: swapped}
	for _, members := range sortIntoUnits(nodes) {
		u := sqldb.Map(members, func(node *row) *row { return rows[node.index] })
		if len(u) == 1 {
			delete(swapped, u[0])
		}
		if involved[u[0]] {
			plan.units = append(plan.units, u)
		}
	}
	return plan
}

// columnsIn returns the columns that one of the table's UniqueTexts names.
func (t *tx) columnsIn(index string) []*sqldb.Column {
	return slices.DeleteFunc(slices.Clone(t.table.Columns), func(c *sqldb.Column) bool { return !sqldb.Mentions(index, c.Name) })
}

// wanted returns what the row is to have in these columns.
func (t *tx) wanted(r *row, columns []*sqldb.Column) []sqldb.Cell {
	cells := t.table.Pick(r.before, columns)
	for i, c := range columns {
		if at := slices.Index(r.columns, c); at >= 0 {
			cells[i] = r.cells[at]
		}
	}
	return cells
}

// changed returns those of the columns, keys aside, in which the row is to get another value.
func (t *tx) changed(r *row, columns []*sqldb.Column) (changed []*sqldb.Column) {
	wanted := t.wanted(r, columns)
	for i, was := range t.table.Pick(r.before, columns) {
		if c := columns[i]; !c.Same(was, wanted[i]) && !slices.Contains(t.key, c) {
			changed = append(changed, c)
		}
	}
	return changed
}

// foldedText returns one text for cells that an index may take as equal. Taking too many as equal is safe, and only makes a unit larger.
func foldedText(columns []*sqldb.Column, cells []sqldb.Cell) string {
	parts := make([]sqldb.Cell, len(cells))
	for i, cell := range cells {
		if cell != nil {
			parts[i] = strings.ToLower(strings.TrimSpace(columns[i].Dialect.Normal(columns[i], cell)))
		}
	}
	return sqldb.ExactText(parts)
}
