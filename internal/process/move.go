package process

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// write stores the outputs at one destination, and releases the records that their items have moved from.
// The new record comes first, so that an item is without one only where the old record is in its way.
func write(ctx context.Context, b *batch.Batch, t *coord.Target, outputs []batch.Step) error {
	writes, planned, err := plan(ctx, b, t, outputs)
	if err != nil {
		return err
	}
	b.HoldBack()
	replaced, err := makeWayForUploads(ctx, b, t, writes)
	if err != nil {
		return err
	}
	planned = append(planned, replaced...)
	moving := map[*batch.Item]bool{}
	for _, r := range planned {
		r.item.Changed, moving[r.item] = true, true
	}
	var moves []batch.Step
	var uploads []*batch.Item
	for _, step := range writes {
		if step.Upload {
			uploads = append(uploads, step.Item)
		}
		step.Item.Changed = true
		if moving[step.Item] && step.Prior == nil {
			moves = append(moves, step)
		}
	}
	if err := b.Apply(ctx, t, writes); err != nil {
		return err
	}
	releases, err := withoutRewritten(ctx, t, writes, planned)
	if err != nil {
		return err
	}

	// The old record may have a unique value that the new one needs, so a blocked write is tried again after the release.
	moves = slices.DeleteFunc(moves, func(step batch.Step) bool { return !step.Item.Blocked() })
	var blocked []*batch.Item
	for _, step := range moves {
		step.Item.Failure = nil
		blocked = append(blocked, step.Item)
	}
	for _, steps := range [][]batch.Step{releases, moves} {
		if err := b.Apply(ctx, t, steps); err != nil {
			return err
		}
	}
	noteLostUploads(b, t, uploads)
	return reinstate(ctx, b, blocked)
}

// makeWayForUploads turns into creates the writes whose record cannot take their new bytes. It gives the releases
// of the old records, but for those that must go first, which it releases at once.
func makeWayForUploads(ctx context.Context, b *batch.Batch, t *coord.Target, writes []batch.Step) (later []release, _ error) {
	var first []batch.Step
	for i := range writes {
		step := &writes[i]
		if !step.ReplacesPrior(t) {
			continue
		}
		if step.Item.Entry.Shared && t.Def.Existing == definition.Keep {
			step.Item.Failure = t.WrapFailure(item.Fail(item.Conflict, "its file has changed, which takes a new record, and other items link to record %s; "+
				"put the file back, or roll those items back first", item.Shorten(string(step.Prior.Key), 100)))
			continue
		}
		// The record is the item's alone, so it may make it again.
		step.Item.Entry.Joins = slices.DeleteFunc(step.Item.Entry.Joins, func(name string) bool { return name == t.Name })
		// A search could not tell an open create from the next one. --force is for an API that refuses two alike.
		goesFirst := step.Key != nil || step.Match != nil && (step.Prior.Create != nil || b.Run.Force)
		if !goesFirst {
			later = append(later, release{item: step.Item, old: step.Prior, apart: true, replaced: true})
		} else {
			first = append(first, batch.Step{Item: step.Item, Action: batch.Release, Prior: step.Prior, Upload: true})
		}
		step.Prior = nil
	}
	b.HoldBack()
	return later, b.Apply(ctx, t, first)
}

// noteLostUploads adds to the failure of an upload that its old record is gone.
func noteLostUploads(b *batch.Batch, t *coord.Target, uploads []*batch.Item) {
	for _, it := range uploads {
		deletedNow := func(r *tracking.Record) bool {
			return r.Destination == t.Name && r.State == tracking.Removed && r.LastRun() == b.Run.Number
		}
		if it.Failure != nil && coord.ReferredRecord(it.Tracking, t.Name) == nil && slices.ContainsFunc(it.Tracking.Records, deletedNow) {
			it.Failure = item.Fail(it.Failure.Category, "its old record was deleted to make way for the new file, and it has none now: %v", it.Failure)
		}
	}
}

// reinstate puts back the records that failed items gave up in this run, wherever they have no other. They stay failed.
func reinstate(ctx context.Context, b *batch.Batch, items []*batch.Item) error {
	failures := map[*batch.Item]*item.Failure{}
	var steps []batch.Step
	for _, it := range items {
		if it.Failure == nil {
			continue
		}
		failures[it], it.Failure = it.Failure, nil
		for _, r := range it.Tracking.Records {
			replaced := slices.ContainsFunc(it.Tracking.Held(), func(held *tracking.Record) bool { return held.Destination == r.Destination })
			if !replaced && r.LastRun() == b.Run.Number && r.Previous != nil {
				steps = append(steps, batch.Step{Item: it, Action: batch.Revert, Prior: r})
			}
		}
	}
	var err error
	if len(steps) > 0 {
		err = b.Undo(ctx, steps)
	}
	for it, failure := range failures {
		it.Failure = failure
	}
	return err
}

// withoutRewritten gives the steps of the releases, but for those whose key reaches the record that was just written.
// That shows only now if the old record was gone, or hidden by an outage.
func withoutRewritten(ctx context.Context, t *coord.Target, writes []batch.Step, planned []release) (steps []batch.Step, _ error) {
	if len(planned) == 0 {
		return nil, nil
	}
	sent := map[*batch.Item]item.Hash{}
	for _, step := range writes {
		sent[step.Item] = step.Sent
	}
	var aliases []*coord.Alias
	// Both are by the old record.
	aliasOf, written := map[*tracking.Record]*coord.Alias{}, map[*tracking.Record]*tracking.Record{}
	for _, rel := range planned {
		hash, wrote := sent[rel.item]
		if t.Traits.Literal || !wrote || rel.apart || !rel.item.Active() {
			continue
		}
		for _, r := range rel.item.Tracking.Held() {
			if r.Destination != t.Name || r.Sent != hash || r == rel.old {
				continue
			}
			key, err := coord.DecodeKey(r.Key)
			if err != nil {
				return nil, err
			}
			if alias := (&coord.Alias{Values: key, Of: rel.old}); mayBeSameKey(t, alias) {
				aliases = append(aliases, alias)
				aliasOf[rel.old], written[rel.old] = alias, r
			}
		}
	}
	if err := t.CompareAliases(ctx, aliases); err != nil {
		return nil, err
	}
	for _, rel := range planned {
		switch alias := aliasOf[rel.old]; {
		case alias != nil && alias.Failure != nil:
			rel.item.Failure = alias.Failure
		case alias != nil && alias.Same:
			rel.item.Tracking.Merge(rel.old, written[rel.old])
		default:
			steps = append(steps, batch.Step{Item: rel.item, Action: batch.Release, Prior: rel.old, Upload: rel.replaced})
		}
	}
	return steps, nil
}
