package discover

import (
	"bytes"
	"cmp"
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

// references answers `ref` from one scan of each target's tracking, or from its index. The answers travel
// with the item and count in its version, so a processor needs no lookup, and a changed key is a changed item.
type references struct {
	m *coord.Migration
	// tables gives, for each target of ref, the JSON of each item's key by its id.
	tables map[string]*compact.Table[compact.Text]
	keys   compact.Texts
	// former has formerKeys for the few items that have any, by events.FormerName.
	former map[string][]byte
	// few says that the run expects few items. indexes then has the migrations whose keys are not in tables.
	few     bool
	indexes map[*definition.Migration]*coord.SharedIndex
	// calls has, for each destination whose map calls ref, the part of the map that does.
	calls map[*coord.Target]*mapping.Expr
	// versions and lastCreate are by migration. The latter is the last run that made a record.
	versions   map[string]keyVersion
	lastCreate map[string]int
	// expectsLate says that migrations which run later may still give keys.
	expectsLate bool
	// defaulted says that some ref found nothing, and took its default.
	defaulted bool
	// reliedOn holds the migration's own items whose keys waiters took as sure. stale says that one
	// of those, or an item of another migration, has had another key since.
	reliedOn compact.Table[bool]
	stale    bool
}

// A keyVersion rises when a migration deletes or changes keys, so that referrers are mapped again.
type keyVersion struct {
	// keysChanged and generation are from its kv.MigrationState, and lastRelease is the last run that gave up a record.
	keysChanged, generation, lastRelease int
}

// awaited is what an item cannot be written without: items of its own migration, or a later migration.
type awaited struct {
	items []item.Hash
	late  bool
}

func (a awaited) any() bool { return a.late || a.items != nil }

// newReferences refuses a migration that needs one which has never finished a scan.
func newReferences(ctx context.Context, m *coord.Migration) (*references, error) {
	r := &references{
		m: m, tables: map[string]*compact.Table[compact.Text]{}, calls: map[*coord.Target]*mapping.Expr{},
		versions: map[string]keyVersion{}, lastCreate: map[string]int{}, expectsLate: true,
		indexes: map[*definition.Migration]*coord.SharedIndex{}, former: map[string][]byte{},
	}
	for target := range m.Def.Refs {
		r.tables[target] = &compact.Table[compact.Text]{}
	}
	for _, t := range m.Targets {
		if len(t.Def.Map.Targets()) > 0 {
			r.calls[t] = t.Def.Map.Referring()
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

// loadAll reads the keys of the other migrations.
func (r *references) loadAll(ctx context.Context) error { return r.load(ctx, false) }

// loadLate reads again the keys of the migrations that run later, once they have.
func (r *references) loadLate(ctx context.Context) error { return r.load(ctx, true) }

func (r *references) load(ctx context.Context, lateOnly bool) error {
	loaded := map[*definition.Migration]bool{r.m.Def: true}
	for _, ref := range r.m.Def.Refs {
		def := ref.Migration
		if loaded[def] || lateOnly && !ref.Late {
			continue
		}
		loaded[def] = true
		other, run, err := r.m.OpenOther(ctx, def)
		if err != nil {
			return err
		}
		r.versions[def.Name] = keyVersion{keysChanged: run.State.KeysChanged, generation: run.State.Generation}
		if r.useIndex(ctx, other, run) {
			continue
		}
		if err := other.Store.Glance(ctx, func(change kv.Change) error { return r.learn(def, change) }); err != nil {
			return err
		}
	}
	r.expectsLate = !lateOnly
	return nil
}

// learnOwn takes in one change to this migration's tracking.
func (r *references) learnOwn(change kv.Change) error { return r.learn(r.m.Def, change) }

func (r *references) learn(of *definition.Migration, change kv.Change) error {
	for target, ref := range r.m.Def.Refs {
		if ref.Migration != of || change.Row() > 0 {
			continue
		}
		id := item.HashText(change.Token)
		stored := r.tables[target].At(id)
		old := r.keys.Get(*stored)
		*stored = compact.Text{}
		if change.Tracking == nil {
			continue
		}
		r.noteRelease(of.Name, lastRelease(change.Tracking))
		r.noteFormer(target, change.Tracking)
		record := coord.ReferredRecord(change.Tracking, ref.Destination.Name)
		if record == nil {
			continue
		}
		key, err := coord.RefValue(ref, record)
		if err != nil {
			return err
		}
		used := old != nil
		if of == r.m.Def {
			used = r.reliedOn.Get(id)
		}
		if used && !bytes.Equal(old, key) {
			r.stale = true
		}
		*stored = r.keys.Add(key)
		r.lastCreate[of.Name] = max(r.lastCreate[of.Name], record.Runs[0])
	}
	return nil
}

func (r *references) noteRelease(migration string, run int) {
	if run > 0 {
		version := r.versions[migration]
		version.lastRelease = max(version.lastRelease, run)
		r.versions[migration] = version
	}
}

// lastRelease gives the last run that gave up one of an item's records, began to move it, or changed what `stored` gives for it, or 0.
func lastRelease(t *tracking.Item) (run int) {
	for _, record := range t.Records {
		// The old record may have to stay until its referrers have the new key.
		moves := slices.ContainsFunc(t.Records, func(other *tracking.Record) bool {
			return other != record && other.Destination == record.Destination && other.State.Held()
		})
		if (moves || !record.State.Held()) && t.Row == 0 {
			run = max(run, record.LastRun())
		}
		run = max(run, record.Revised)
	}
	return run
}

// basis changes when the keys of items that were migrated before may have.
func (r *references) basis() (h item.Hash) {
	for _, def := range r.m.Def.File.Migrations {
		v := r.versions[def.Name]
		for _, n := range []int{v.keysChanged, v.generation, v.lastRelease} {
			if n > 0 {
				h = h.With(item.HashText(def.Name + " " + strconv.Itoa(n)))
			}
		}
	}
	return h
}

// arrivals changes when a target has gained an item.
func (r *references) arrivals() item.Hash { return item.HashText(fmt.Sprint(r.lastCreate)) }

// hasKeys reports whether all that refer to an item of this migration would find it.
func (r *references) hasKeys(id item.Hash) bool {
	for target, ref := range r.m.Def.Refs {
		if ref.Migration == r.m.Def && r.tables[target].Get(id) == (compact.Text{}) {
			return false
		}
	}
	return true
}

// keysNeedLateRefs reports whether a key is made from a late reference, so that a draft would get another key.
func (r *references) keysNeedLateRefs() bool {
	isLate := func(target string) bool { return r.m.Def.Refs[target].Late }
	return slices.ContainsFunc(r.m.Targets, func(t *coord.Target) bool {
		_, fieldsKnown := t.Def.Map.Fields()
		return fieldsKnown && slices.ContainsFunc(t.Def.Map.Only(slices.Concat(t.Traits.Key, t.Def.Match)).Targets(), isLate)
	})
}

// resolve gives the entry with its calls of ref answered, and with null for what it has to wait for.
// mustWait is asked about each item of the same migration that it refers to.
func (r *references) resolve(entry events.Entry, value any, mustWait func(id item.Hash) bool) (events.Entry, awaited, error) {
	var awaits awaited
	var lookupErr error
	var answers item.Hash
	missed := false
	entry.Refs = map[string]jsontext.Value{}
	answer := func(target string, identity item.Identity) (any, bool) {
		ref, id := r.m.Def.Refs[target], idOf(identity)
		own := ref.Migration == r.m.Def
		found, err := r.keyOf(target, identity, id)
		key := string(found)
		lookupErr = cmp.Or(lookupErr, err)
		switch {
		case own && mustWait(id):
			awaits.items, key = append(awaits.items, id), "null"
		case key == "" && ref.Late && !own && r.expectsLate:
			awaits.late, key = true, "null"
		case key == "":
			missed = true
			return nil, false
		}
		entry.Refs[events.RefName(target, identity)] = jsontext.Value(key)
		if len(r.former) > 0 {
			r.addFormer(&entry, target, identity)
		}
		answers = answers.With(id).With(item.HashText(key))
		return entry.Ref(target, identity)
	}
	for _, t := range r.m.Targets {
		if expr := r.calls[t]; expr != nil && entry.Error == nil {
			own := ownKeys{def: r.m.Def, from: t.Def, identity: entry.Identity, standIn: "1"}
			// After a stand-in, an error is left to the replica, which has the real key.
			if _, err := expr.Record(value, own.before(answer)); err != nil && own.asked == nil {
				entry.Error = t.MapFailure(err)
			}
		}
	}
	entry.Version = entry.Version.With(answers)
	if missed && entry.Error == nil {
		r.defaulted = true
	}
	return entry, awaits, lookupErr
}
