package definition

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"

	"github.com/jetferry/jetferry/internal/suggest"
)

// A Ref is a target of `ref` in a migration's mappings.
type Ref struct {
	Migration   *Migration
	Destination *Destination
	// Late says that the target cannot run first: it is the migration itself, or closes a cycle.
	Late bool
	// Stored says that the call is one of `stored`.
	Stored bool
}

// StandIn gives an answer of the right shape, for where the real one is not known.
func (r Ref) StandIn(value json.Number) any {
	if r.Destination == nil || !r.Stored && len(r.Destination.Key) == 1 {
		return value
	}
	fields := item.Object{}
	if r.Stored {
		for _, name := range r.Destination.Remember {
			fields[name] = string(value)
		}
	}
	for _, name := range r.Destination.Key {
		fields[name] = value
	}
	return fields
}

// IsEarlier reports whether a target is a destination of m that is written before from.
func (m *Migration) IsEarlier(ref Ref, from *Destination) bool {
	return ref.Migration == m && slices.Index(m.Destinations, ref.Destination) < slices.Index(m.Destinations, from)
}

// order links the migrations, and lists each after all that it needs.
func (f *File) order(written []*Migration) error {
	var errs []error
	blame := func(m *Migration, err error) {
		errs, m.faulty = append(errs, err), m.faulty || err != nil
	}
	for _, m := range written {
		m.needs = map[*Migration]bool{}
	}
	for _, m := range written {
		for _, name := range m.DependsOn {
			blame(m, m.dependOn(written, name))
		}
	}
	// Backwards, so that of a cycle the migration written first goes first.
	for _, m := range slices.Backward(written) {
		m.Refs = map[string]Ref{}
		for _, dest := range m.Destinations {
			if dest.Map == nil {
				continue
			}
			for _, text := range dest.Map.Targets() {
				blame(m, m.link(written, dest, text))
			}
		}
	}
	for _, m := range written {
		f.place(m)
	}
	return errors.Join(errs...)
}

func (m *Migration) dependOn(all []*Migration, name string) error {
	needed, err := find(all, m, "depends on", name)
	if err != nil {
		return err
	}
	if needed == m || needed.Needs(m) {
		return errorAt(m.line, "depends_on forms a cycle through %s and %s; remove one of its links", m.Name, name)
	}
	m.runAfter(all, needed)
	return nil
}

// runAfter makes m need another migration. All that need m then need it too, and whatever it needs.
func (m *Migration) runAfter(all []*Migration, needed *Migration) {
	m.Before = append(m.Before, needed)
	if m.Needs(needed) {
		return
	}
	for _, later := range all {
		if later == m || later.Needs(m) {
			later.needs[needed] = true
			maps.Copy(later.needs, needed.needs)
		}
	}
}

// link finds the target of one `ref` in the map of from.
func (m *Migration) link(all []*Migration, from *Destination, text string) error {
	named, stored := mapping.ParseTarget(text)
	name, destination, picked := strings.Cut(named, ".")
	target, err := find(all, m, "refers to", name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(target.Destinations, func(d *Destination) bool {
		return d.Name == destination || !picked && len(target.Destinations) == 1
	})
	switch {
	case i < 0 && target.faulty:
		// Its destinations may be incomplete, and it has an error of its own.
		return nil
	case i < 0:
		return errorAt(m.line, "%s refers to %q; name one destination of %s, as in \"%[3]s.%s\"", m.Name, named, name, target.Destinations[0].Name)
	}
	ref := Ref{target, target.Destinations[i], target == m || target.Needs(m), stored}
	m.Refs[text] = ref
	from.RefersBack = from.RefersBack || m.IsEarlier(ref, from)
	if to := ref.Destination; to.Info.PlainKey != nil && to.Connector.kind.name != from.Connector.kind.name {
		from.Map.SetKeyForm(text, ref.plain)
	}
	if !ref.Late && !slices.Contains(m.Before, target) {
		m.runAfter(all, target)
	}
	return nil
}

// plain gives an answer in a form that other connectors understand.
func (r Ref) plain(answer any) any {
	form := r.Destination.Info.PlainKey
	fields, isObject := answer.(item.Object)
	if !r.Stored || !isObject {
		return form(answer)
	}
	out := item.Object{}
	for name, value := range fields {
		out[name] = form(value)
	}
	return out
}

func find(all []*Migration, m *Migration, verb, name string) (*Migration, error) {
	i := slices.Index(names(all), name)
	if i < 0 {
		return nil, errorAt(m.line, "%s %s %q, which is no migration; did you mean %q?", m.Name, verb, name, suggest.Nearest(name, names(all)))
	}
	return all[i], nil
}

func (f *File) place(m *Migration) {
	if slices.Contains(f.Migrations, m) {
		return
	}
	for _, needed := range m.Before {
		f.place(needed)
	}
	m.File, f.Migrations = f, append(f.Migrations, m)
}

// Needs reports whether other runs before m and rolls back after it, directly or through others.
func (m *Migration) Needs(other *Migration) bool { return m.needs[other] }

// RefersLate reports whether m refers to other although other does not run first.
func (m *Migration) RefersLate(other *Migration) bool {
	for _, ref := range m.Refs {
		if ref.Late && ref.Migration == other {
			return true
		}
	}
	return false
}

// InPasses reports whether some items may have to wait for others.
func (m *Migration) InPasses() bool { return slices.ContainsFunc(m.File.Migrations, m.RefersLate) }

// IsSchema reports whether the migration's records are tables, indexes and the like.
func (m *Migration) IsSchema() bool {
	return slices.ContainsFunc(m.Destinations, func(d *Destination) bool { return d.Info.Schema })
}

// FollowsRows reports whether m changes a schema after another migration has written rows, as when it builds indexes.
func (m *Migration) FollowsRows() bool {
	return m.IsSchema() && slices.ContainsFunc(m.File.Migrations, func(other *Migration) bool { return m.Needs(other) && !other.IsSchema() })
}

// Dependents lists the other migrations whose records may need those of m. An index needs no row.
func (m *Migration) Dependents() []*Migration {
	return slices.DeleteFunc(slices.Clone(m.File.Migrations), func(other *Migration) bool {
		return other == m || !other.Needs(m) && !other.RefersLate(m) || other.IsSchema() && !m.IsSchema()
	})
}
