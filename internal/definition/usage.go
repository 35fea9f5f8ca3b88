package definition

import (
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/mapping/usage"
)

// usageOf follows the rows of all sources on their way to the destinations, and tells how
// those of the source at this path of the definition are used.
func (m *Migration) usageOf(path string) *usage.Analysis {
	a := new(usage.Analysis)
	rowOf := func(s Source) usage.Value {
		if s.path == path {
			return a.Row()
		}
		return usage.OtherRow()
	}
	it := rowOf(m.Source)
	if m.Children != nil {
		m.Children.useParent(a, it)
		it = a.Attach(rowOf(m.Children.Source), connector.Parent, it)
	}
	it = a.Through(m.Each, it)
	for _, join := range m.Join {
		a.Evaluate(join.By, it)
		joined := rowOf(join.Source)
		a.Evaluate(join.Key, joined)
		if join.Many {
			joined = joined.Array()
		}
		it = a.Attach(it, join.Name, joined)
	}
	a.Evaluate(m.Identity, it)
	a.Evaluate(m.Version, it)
	if m.Incremental != nil {
		a.Evaluate(m.Incremental.By, it)
	}
	it = a.Filter(m.Where, it)
	a.Evaluate(m.Ordered, it)
	for _, dest := range m.Destinations {
		record := a.Through(dest.Map, it)
		record.Use()
		a.Require(record, dest.Match...)
		if !dest.Info.AssignsKeys {
			a.Require(record, dest.Key...)
		}
	}
	return a
}

// useParent notes what a source of children takes from each parent.
func (r *Related) useParent(a *usage.Analysis, parent usage.Value) {
	if slices.Contains(r.Info.Variables, connector.Parent) {
		parent.Use()
	}
	for _, placeholder := range r.Takes {
		// A name with a dot is either a column or a path.
		if placeholder != connector.Since && !strings.Contains(placeholder, ".") {
			a.Require(parent, placeholder)
		}
		field := parent
		for name := range strings.SplitSeq(placeholder, ".") {
			field = field.Field(name)
		}
		field.Use()
	}
}

// itemUsage tells how the finished items are used, after children, `each` and joins.
func (m *Migration) itemUsage() *usage.Analysis {
	finished := *m
	finished.Children, finished.Each, finished.Join = nil, nil, nil
	return finished.usageOf(m.Source.path)
}

// ItemMentions lists the top-level fields that are read of a finished item.
func (m *Migration) ItemMentions() []string { return m.itemUsage().Mentioned() }

// ItemPaths lists the fields that are read by name of a finished item, at any depth.
// A path goes through an array as if it were one of its elements.
func (m *Migration) ItemPaths() [][]string { return pathsUnder(nil, &m.itemUsage().Field) }

func pathsUnder(parent []string, field *usage.Field) (paths [][]string) {
	for _, name := range slices.Sorted(maps.Keys(field.Fields)) {
		path := append(slices.Clip(parent), name)
		paths = append(paths, path)
		paths = append(paths, pathsUnder(path, field.Fields[name])...)
	}
	return paths
}

// WhereReads reports whether `where` reads a top-level field.
func (m *Migration) WhereReads(field string) bool { return mentions(m.Where, field) }

// WhereReadsJoin reports whether `where` reads what a join brings.
func (m *Migration) WhereReadsJoin() bool { return m.readsJoin(m.Where) }

func (m *Migration) readsJoin(e *mapping.Expr) bool {
	return slices.ContainsFunc(m.Join, func(join *Join) bool { return mentions(e, join.Name) })
}

func mentions(e *mapping.Expr, field string) bool {
	var a usage.Analysis
	a.Through(e, a.Row())
	return slices.Contains(a.Mentioned(), field)
}

// IdentityFields lists the top-level fields of an item that decide its identity. It is nil unless those are known.
func (m *Migration) IdentityFields() []string {
	var a usage.Analysis
	a.Evaluate(m.Identity, a.Row())
	if a.Whole || a.Measured || a.List {
		return nil
	}
	return slices.Sorted(maps.Keys(a.Fields))
}
