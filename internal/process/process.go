// Package process is the processor: it maps queued items and writes them to their destinations.
//
// Start at work, which handles one batch: mapItem makes each item's records, plan compares them with
// tracking, and write has package batch apply what differs.
package process

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Serve processes a migration's items until ctx ends. The returned function waits until
// what was in flight is settled.
func Serve(ctx context.Context, m *coord.Migration) (wait func()) {
	return batch.Serve(ctx, m, m.Items, work)
}

func work(ctx context.Context, b *batch.Batch) error {
	var prunes []batch.Step
	var vacated []*batch.Item
	for _, it := range b.Items {
		it.Failure = it.Entry.Error
		switch {
		case it.Entry.Reinstate:
			vacated = append(vacated, it)
		case it.Entry.Drop && len(it.Tracking.Records) > 0:
			// What a run released can still be put back.
			it.Finish(batch.Cleared, tracking.Pruned)
		case it.Entry.Drop:
			it.Finish(batch.Cleared, "")
		case it.Entry.GiveWay:
			prunes = append(prunes, giveWay(it)...)
		case it.Entry.Prune:
			for _, r := range it.Tracking.Held() {
				prunes = append(prunes, batch.Step{Item: it, Action: batch.Release, Prior: r})
			}
		}
	}
	if err := b.Undo(ctx, prunes); err != nil {
		return err
	}
	if err := reinstate(ctx, b, vacated); err != nil {
		return err
	}
	outputs, err := newOutputs(ctx, b)
	if err != nil {
		return err
	}
	var written []*batch.Item
	for items := range b.Turns() {
		err = migrate(ctx, b, items, outputs)
		if err != nil {
			break
		}
		written = append(written, items...)
	}
	// This comes last, or an intent would store as migrated what no settle has counted.
	b.HoldBack()
	for _, it := range written {
		if it.Active() {
			finish(it)
		}
	}
	return err
}

// giveWay gives the steps that write an entry's spare values.
func giveWay(it *batch.Item) (steps []batch.Step) {
	decoded, _ := item.Decode(it.Entry.Payload) // What is damaged has no values.
	byDestination, _ := decoded.(item.Object)
	for _, r := range it.Tracking.Held() {
		if spare, ok := byDestination[r.Destination].(item.Object); ok {
			steps = append(steps, batch.Step{Item: it, Action: batch.GiveWay, Prior: r, Record: spare, Unlinked: r.Unlinked})
		}
	}
	return steps
}

// migrate writes some items to every destination. They are mapped for all before any is written to,
// except where a map needs the key that an earlier destination gives.
func migrate(ctx context.Context, b *batch.Batch, items []*batch.Item, outputs []*output) error {
	mapAll := func(outputs []*output, waiting bool) {
		for _, it := range items {
			if needsMapping(it) {
				it.Failure = mapItem(b, it, outputs, waiting)
			}
		}
		b.HoldBack()
	}
	mapAll(outputs, false)
	for _, out := range outputs {
		if out.target.Def.RefersBack {
			mapAll([]*output{out}, true)
		}
		if err := write(ctx, b, out.target, out.steps); err != nil {
			return err
		}
		out.steps = out.steps[:0]
	}
	return nil
}

// finish gives an item that has not failed its outcome and its new state.
func finish(it *batch.Item) {
	t := it.Tracking
	outcome := batch.Updated
	wasMigrated := t.State == tracking.Migrated || t.Error != nil && t.Error.Undo
	switch {
	case it.Entry.Draft && it.Entry.Line > 0 && !it.Changed:
		// The leader goes on with the line once it sees the item's tracking change.
		it.Finish(batch.Cleared, tracking.Pending)
		return
	case it.Entry.Draft || it.Entry.Vacate || it.Entry.GiveWay:
		it.Outcome = batch.Cleared
		return
	case it.Entry.Prune && len(t.Records) == 0:
		it.Finish(batch.Pruned, "")
		return
	case it.Entry.Prune:
		t.Version = item.Hash{}
		it.Finish(batch.Pruned, tracking.Pruned)
		return
	case it.Changed && !slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return !r.Linked }):
		outcome = batch.Linked
	case t.New && !slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return r.Before != nil && !r.Linked }):
		outcome = batch.Created
	case !t.New && !it.Changed && wasMigrated:
		outcome = batch.Unchanged
	}
	t.New, t.Version, t.Refers, t.Uses = false, it.Entry.Version, it.Refers, it.Uses
	it.Finish(outcome, tracking.Migrated)
}
