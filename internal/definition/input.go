package definition

import (
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// An Input is one of a migration's sources, with all that its connector needs to know.
type Input struct {
	Source *Source
	Env    connector.SourceEnv
}

// Open builds the connector. It does no I/O.
func (in Input) Open() (connector.Source, error) {
	chosen := in.Source.Connector
	built, err := chosen.kind.newSource(chosen.Config, in.Env)
	if err != nil {
		return nil, &Error{Message: fmt.Sprintf("%s: %v", in.Env.Name, err)}
	}
	return built, nil
}

// Input describes the migration's own source.
func (m *Migration) Input() Input {
	in := m.input(Related{Source: m.Source})
	if m.Children == nil && m.Each == nil && !m.readsJoin(m.Identity) && !m.WhereReadsJoin() {
		in.Env.DuplicatesEndRun = m.Duplicates == FailSource
		in.Env.Identify = func(row any) (string, bool) {
			name, ok := nameBy(m.Identity, row)
			// A skipped row may share its identity with an item.
			return fmt.Sprint(name, m.Skips(row)), ok
		}
	}
	return in
}

// ChildInput describes its children.
func (m *Migration) ChildInput() Input { return m.input(*m.Children) }

// JoinInput describes one of its joins.
func (m *Migration) JoinInput(j *Join) Input {
	in := m.input(j.Related)
	in.Env.IntoArrays = j.Many
	if !j.Many && j.Key != nil {
		in.Env.Identify = func(row any) (string, bool) { return nameBy(j.Key, row) }
	}
	return in
}

func nameBy(e *mapping.Expr, row any) (name string, ok bool) {
	v, _ := e.One(row)
	id, err := item.NewIdentity(v)
	return string(id), err == nil
}

// needsTypes reports whether a value may go on to a database, as a record or in a query.
func (m *Migration) needsTypes() bool {
	return slices.ContainsFunc(m.sources(), func(s *Source) bool { return s.role != connector.MainSource && s.Info.Typed }) ||
		slices.ContainsFunc(m.Destinations, func(d *Destination) bool { return d.Info.Typed })
}

func (m *Migration) input(r Related) Input {
	reads := m.usageOf(r.path)
	return Input{Source: &r.Source, Env: connector.SourceEnv{
		Name: r.path, Dir: m.Dir, Role: r.role, Concurrency: r.Concurrency,
		Reads: reads.Required(), Mentions: reads.Mentioned(),
		Usage:     &reads.Field,
		Typed:     m.needsTypes(),
		OnlyTyped: !slices.ContainsFunc(m.Destinations, func(d *Destination) bool { return !d.Info.Typed }),
	}}
}
