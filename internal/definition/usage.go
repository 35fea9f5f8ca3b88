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
func (m *Migration) usageOf(path string) *usage.Field {
	used := new(usage.Field)
	rowOf := func(s Source) usage.Value {
		if s.path == path {
			return used.Row()
		}
		return usage.Value{}
	}
	it := rowOf(m.Source)
	if m.Children != nil {
		m.Children.useParent(it)
		it = rowOf(m.Children.Source).With(connector.Parent, it)
	}
	it = it.Through(m.Each)
	for _, join := range m.Join {
		it.Through(join.By).Use()
		joined := rowOf(join.Source)
		useResult(joined, join.Key)
		if join.Many {
			joined = joined.Array()
		}
		it = it.With(join.Name, joined)
	}
	useResult(it, m.Identity)
	useResult(it, m.Version)
	if m.Incremental != nil {
		useResult(it, m.Incremental.By)
	}
	it.Through(m.Where)
	for _, dest := range m.Destinations {
		it.Through(dest.Map).Use()
	}
	return used
}

// ItemPaths lists the fields that are read by name of a finished item, at any depth. A path goes through arrays as if they were their elements.
func (m *Migration) ItemPaths() [][]string {
	return pathsUnder(nil, m.finished().usageOf(m.Source.path))
}

func pathsUnder(parent []string, field *usage.Field) (paths [][]string) {
	for _, name := range slices.Sorted(maps.Keys(field.Fields)) {
		path := append(slices.Clip(parent), name)
		paths = append(append(paths, path), pathsUnder(path, field.Fields[name])...)
	}
	return paths
}

// useResult is for an expression that may be unset.
func useResult(v usage.Value, e *mapping.Expr) {
	if e != nil {
		v.Through(e).Use()
	}
}

// useParent notes what a source of children takes from each parent.
func (r *Related) useParent(parent usage.Value) {
	if slices.Contains(r.Info.Variables, connector.Parent) {
		parent.Use()
	}
	for _, placeholder := range r.Takes {
		field := parent
		for name := range strings.SplitSeq(placeholder, ".") {
			field = field.Field(name)
		}
		field.Use()
	}
}
