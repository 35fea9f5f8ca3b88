package discover

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/tracking"
)

// references answers `ref` from one scan of each target's tracking. The answers travel with
// the item and count in its version, so a processor asks nobody, and a changed key is a changed item.
type references struct {
	m *coord.Migration
	// tables gives the JSON of each item's key, for each target.
	tables map[string]*compact.Table[compact.Text]
	keys   compact.Texts
	// referring makes the calls of each destination that has any.
	referring map[*coord.Target]*mapping.Expr
	upsets    map[string]upset
	// outstanding says that migrations which run later may still give keys.
	outstanding bool
	// created gives the last run in which each migration made a record, and defaulted says that some ref missed.
	created   map[string]int
	defaulted bool
	// answered holds the migration's own items that waiters took as settled. stale says that one
	// of those, or an item of another migration, has had another key since.
	answered compact.Table[bool]
	stale    bool
}

// An upset is the numbers that change when a migration takes keys away.
type upset struct{ undone, generation, released int }

// waits is what an item cannot be written without: items of its own migration, or a later migration.
type waits struct {
	items []item.Hash
	late  bool
}

func (w waits) some() bool { return w.late || w.items != nil }

// newReferences refuses a migration that needs one which has never finished a scan.
func newReferences(ctx context.Context, m *coord.Migration) (*references, error) {
	r := &references{
		m: m, tables: map[string]*compact.Table[compact.Text]{}, referring: map[*coord.Target]*mapping.Expr{},
		upsets: map[string]upset{}, created: map[string]int{}, outstanding: true,
	}
	for target := range m.Def.Refs {
		r.tables[target] = &compact.Table[compact.Text]{}
	}
	for _, t := range m.Targets {
		if len(t.Def.Map.Targets()) > 0 {
			r.referring[t] = t.Def.Map.Referring()
		}
	}
	for _, def := range m.Def.Before {
		_, run, err := m.OpenOther(ctx, def)
		if err != nil {
			return nil, err
		}
		if run.State.Importing {
			return nil, fmt.Errorf("%s: %w", def.Name, coord.ErrImporting)
		}
		if run.State.Scan == nil {
			return nil, coord.Refuse("it depends on %s, which has never finished a scan of its source; run that first, with no --limit or --id", def.Name)
		}
	}
	return r, nil
}

// load reads the keys of the other migrations, or again of those that run later.
func (r *references) load(ctx context.Context, lateOnly bool) error {
	var loaded []*definition.Migration
	for _, ref := range r.m.Def.Refs {
		def := ref.Migration
		if def == r.m.Def || lateOnly && !ref.Late || slices.Contains(loaded, def) {
			continue
		}
		loaded = append(loaded, def)
		other, run, err := r.m.OpenOther(ctx, def)
		if err != nil {
			return err
		}
		r.upsets[def.Name] = upset{undone: run.State.KeysChanged, generation: run.State.Generation}
		if err := other.Store.Skim(ctx, kv.Revision{}, func(change kv.Change) error { return r.learn(def, change) }); err != nil {
			return err
		}
	}
	r.outstanding = !lateOnly
	return nil
}

// learn takes in one change to the tracking of any migration.
func (r *references) learn(of *definition.Migration, change kv.Change) error {
	for target, ref := range r.m.Def.Refs {
		if ref.Migration != of || change.Row() > 0 {
			continue
		}
		token := item.HashText(change.Token)
		stored := r.tables[target].At(token)
		old := r.keys.Get(*stored)
		*stored = compact.Text{}
		if change.Tracking == nil {
			continue
		}
		var chosen *tracking.Record
		for _, record := range change.Tracking.Records {
			switch upset := r.upsets[of.Name]; {
			case !record.State.Held():
				upset.released = max(upset.released, record.LastRun())
				r.upsets[of.Name] = upset
			case record.Destination != ref.Destination.Name, record.State.MayBeAbsent():
			case chosen == nil || record.Sent != item.Hash{}:
				chosen = record
			}
		}
		if chosen != nil {
			key, err := keyFor(ref.Destination, chosen)
			if err != nil {
				return err
			}
			used := of == r.m.Def && r.answered.Get(token) || of != r.m.Def && old != nil
			r.stale = r.stale || used && !bytes.Equal(old, key)
			*stored, r.created[of.Name] = r.keys.Add(key), max(r.created[of.Name], chosen.Runs[0])
		}
	}
	return nil
}

// keyFor gives the value of a one-field key, and otherwise the object.
func keyFor(dest *definition.Destination, r *tracking.Record) ([]byte, error) {
	key, err := coord.DecodeKey(r.Key)
	for name, value := range key {
		if len(key) == 1 || slices.Equal(dest.Key, []string{name}) {
			return item.Encode(value)
		}
	}
	return r.Key, err
}

// basis changes when the keys of items that were migrated before may have.
func (r *references) basis() (h item.Hash) {
	for _, def := range r.m.Def.File.Migrations {
		u := r.upsets[def.Name]
		for _, n := range []int{u.undone, u.generation, u.released} {
			if n > 0 {
				h = h.With(item.HashText(def.Name + " " + strconv.Itoa(n)))
			}
		}
	}
	return h
}

// arrivals changes when a target has gained an item.
func (r *references) arrivals() item.Hash { return item.HashText(fmt.Sprint(r.created)) }

// keyed reports whether all that refer to an item of this migration would find it.
func (r *references) keyed(id item.Hash) bool {
	for target, ref := range r.m.Def.Refs {
		if ref.Migration == r.m.Def && r.tables[target].Get(id) == (compact.Text{}) {
			return false
		}
	}
	return true
}

// keysWait reports whether a key depends on a late reference, so that a draft would get another.
func (r *references) keysWait() bool {
	return slices.ContainsFunc(r.m.Targets, func(t *coord.Target) bool {
		_, literal := t.Def.Map.Fields()
		return literal && slices.ContainsFunc(t.Def.Map.Only(slices.Concat(t.Traits.Key, t.Def.Match)).Targets(), func(target string) bool { return r.m.Def.Refs[target].Late })
	})
}

// resolve answers an item's calls of ref. What it has to wait for is null in the entry.
func (r *references) resolve(entry events.Entry, value any, unsettled func(item.Hash) bool) (events.Entry, waits) {
	var w waits
	entry.Refs = map[string]jsontext.Value{}
	var sum item.Hash
	missed := false
	answer := func(target string, id item.Identity) (any, bool) {
		ref, token := r.m.Def.Refs[target], item.HashText(id.Token())
		key := string(r.keys.Get(r.tables[target].Get(token)))
		switch own := ref.Migration == r.m.Def; {
		case own && unsettled(token):
			w.items, key = append(w.items, token), "null"
		case key == "" && ref.Late && !own && r.outstanding:
			w.late, key = true, "null"
		case key == "":
			missed = true
			return nil, false
		}
		entry.Refs[events.RefName(target, id)], sum = jsontext.Value(key), sum.With(token).With(item.HashText(key))
		return entry.Ref(target, id)
	}
	for _, t := range r.m.Targets {
		if expr := r.referring[t]; expr != nil && entry.Error == nil {
			if _, err := expr.Record(value, answer); err != nil {
				entry.Error = t.MapFailure(err)
			}
		}
	}
	entry.Version, r.defaulted = entry.Version.With(sum), r.defaulted || missed && entry.Error == nil
	return entry, w
}
