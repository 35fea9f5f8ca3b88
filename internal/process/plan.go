package process

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// plan pairs each output with its tracked record, leaves out those that are as last sent,
// and lists the item's other records for release.
func plan(ctx context.Context, b *batch.Batch, t *coord.Target, outputs []batch.Step) (writes []batch.Step, releases []release, err error) {
	var moves []move
	for i := range outputs {
		step := &outputs[i]
		if !step.Item.Active() {
			continue
		}
		for _, r := range newestFirst(t, step.Item.Tracking.Records) {
			if r.Destination != t.Name || !r.State.Held() {
				continue
			}
			same, err := sameRecord(ctx, t, *step, r)
			if same {
				var leaves bool
				leaves, err = leavesShared(ctx, t, *step, r)
				same = !leaves
			}
			switch {
			case err != nil:
				return nil, nil, err
			case same && step.Prior == nil:
				step.Prior = r
			default:
				moves = append(moves, move{step, &coord.Alias{Values: step.Key, Of: r}})
			}
		}
	}
	releases, err = releasesFor(ctx, t, moves)
	if err != nil {
		return nil, nil, err
	}
	asLastSent := func(step batch.Step) bool {
		if step.Prior == nil || b.Run.Update || step.Prior.Linked && t.Def.Existing != definition.Keep {
			return false
		}
		return step.Prior.Sent == step.Sent && !step.Retracts(t) || step.Item.Entry.Recheck && step.Prior.State == tracking.Written && !t.Def.RefersBack
	}
	outputs = slices.DeleteFunc(outputs, func(step batch.Step) bool { return step.Item.Entry.Vacate || !step.Item.Active() })
	if t.Traits.Fetches {
		writes, err = b.Recheck(ctx, t, outputs, asLastSent)
		return writes, releases, err
	}
	return slices.DeleteFunc(outputs, asLastSent), releases, nil
}

// newestFirst puts the record that replaces an upload before the old one, so that an output with no key goes with it.
func newestFirst(t *coord.Target, records []*tracking.Record) []*tracking.Record {
	if !t.Traits.FixedContent {
		return records
	}
	age := func(r *tracking.Record) int {
		if r.Create != nil {
			return math.MinInt
		}
		return -r.KeyedIn()
	}
	return slices.SortedStableFunc(slices.Values(records), func(a, b *tracking.Record) int { return cmp.Compare(age(a), age(b)) })
}

// A move is an output whose key is spelt otherwise than that of a tracked record.
type move struct {
	step  *batch.Step
	alias *coord.Alias
}

// A release is an item's old record, which it is to give up.
type release struct {
	item *batch.Item
	old  *tracking.Record
	// apart says that the new key is known not to reach it.
	apart bool
	// replaced says that it goes because its bytes have changed.
	replaced bool
}

// mayBeSameKey reports whether the server might take both keys for one.
func mayBeSameKey(t *coord.Target, a *coord.Alias) bool {
	if t.Traits.Literal || a.Values == nil || a.Of.Create != nil {
		return false
	}
	old, _ := coord.DecodeKey(a.Of.Key) // sameRecord has decoded it.
	return !t.Def.Owned || coord.NormalizeKey(old) == coord.NormalizeKey(a.Values)
}

// releasesFor lists the old records to give up. Where the new key reaches the old record, that is updated instead.
func releasesFor(ctx context.Context, t *coord.Target, moves []move) (releases []release, err error) {
	var aliases []*coord.Alias
	for _, m := range moves {
		if mayBeSameKey(t, m.alias) {
			aliases = append(aliases, m.alias)
		}
	}
	if err := t.CompareAliases(ctx, aliases); err != nil {
		return nil, err
	}
	for _, m := range moves {
		switch {
		case m.alias.Failure != nil:
			m.step.Item.Failure = m.alias.Failure
		case !m.alias.Same:
			releases = append(releases, release{item: m.step.Item, old: m.alias.Of, apart: m.alias.Apart})
		case m.step.Prior == nil:
			m.step.Prior = m.alias.Of
		default:
			m.step.Prior = m.step.Item.Tracking.Merge(m.alias.Of, m.step.Prior)
		}
	}
	return releases, nil
}

// sameRecord reports whether an output is for a tracked record, as far as their keys tell.
func sameRecord(ctx context.Context, t *coord.Target, step batch.Step, r *tracking.Record) (bool, error) {
	key := step.Key
	if r.Create != nil || key == nil && len(t.Traits.Key) == 1 {
		return key == nil, nil
	}
	if encoded, _ := item.Encode(key); bytes.Equal(encoded, r.Key) {
		return true, nil
	}
	tracked, err := coord.DecodeKey(r.Key)
	if err != nil {
		return false, err
	}
	if key == nil {
		// The destination assigns part of the key. The record has moved if the rest differs.
		key = maps.Clone(tracked)
		for _, name := range t.Traits.Key {
			if v := step.Record[name]; v != nil {
				key[name] = v
			}
		}
	}
	// Releasing 007 after writing 7 would delete the record just written.
	names, err := t.Canonical(ctx, []item.Object{key, tracked})
	return err == nil && names[0] == names[1], err
}
