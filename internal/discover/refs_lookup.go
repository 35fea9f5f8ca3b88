package discover

import (
	"context"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// useIndex has the keys of another migration looked up singly, and reports whether it can.
func (r *references) useIndex(ctx context.Context, other *coord.Migration, run *kv.Run) bool {
	// A late reference is read again, to see which keys have changed.
	if !r.few || r.m.Def.RefersLate(other.Def) {
		return false
	}
	x := other.ShareIndex(ctx, run)
	if x == nil {
		return false
	}
	// A scan gets past a compaction, and reports any other error that is about tracking.
	if r.learnRuns(ctx, other.Def, x) != nil {
		x.Release()
		return false
	}
	r.indexes[other.Def] = x
	return true
}

// learnRuns takes from an index what learn would of the runs that made and gave up records.
func (r *references) learnRuns(ctx context.Context, of *definition.Migration, x *coord.SharedIndex) error {
	released, err := x.Highest(ctx, "release or move", lastRelease)
	if err != nil {
		return err
	}
	r.noteRelease(of.Name, released)
	for _, ref := range r.m.Def.Refs {
		if ref.Migration != of {
			continue
		}
		created, err := x.Highest(ctx, "create "+ref.Destination.Name, func(t *tracking.Item) int {
			if record := coord.ReferredRecord(t, ref.Destination.Name); record != nil && t.Row == 0 {
				return record.Runs[0]
			}
			return 0
		})
		if err != nil {
			return err
		}
		if created > 0 {
			r.lastCreate[of.Name] = max(r.lastCreate[of.Name], created)
		}
	}
	return nil
}

// keyOf gives the JSON of the key that a target of ref has for an item, or nil.
func (r *references) keyOf(target string, identity item.Identity, id item.Hash) ([]byte, error) {
	ref := r.m.Def.Refs[target]
	x := r.indexes[ref.Migration]
	if x == nil {
		return r.keys.Get(r.tables[target].Get(id)), nil
	}
	entry, err := x.Get(identity.Token())
	if entry == nil {
		return nil, err
	}
	t, err := entry.Skim()
	if err != nil {
		return nil, err
	}
	r.noteFormer(target, t)
	record := coord.ReferredRecord(t, ref.Destination.Name)
	if record == nil {
		return nil, nil
	}
	return coord.RefValue(ref, record)
}

// expectAll reads the keys that were to be looked up singly, once the run turns out to read the whole source.
func (r *references) expectAll(ctx context.Context) error {
	if len(r.indexes) == 0 {
		return nil
	}
	r.close()
	r.few = false
	return r.loadAll(ctx)
}

func (r *references) close() {
	for _, x := range r.indexes {
		x.Release()
	}
	r.indexes = map[*definition.Migration]*coord.SharedIndex{}
}
