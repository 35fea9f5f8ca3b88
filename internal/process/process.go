// Package process is the processor: it maps queued items and writes them to their destinations.
//
// Start at work, which handles one batch: mapItem makes each item's records, plan compares them with
// tracking, and write has package batch apply what differs.
package process

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Serve processes a migration's items until ctx ends. The returned function waits until
// what was in flight is settled.
func Serve(ctx context.Context, m *coord.Migration) (wait func()) {
	return batch.Serve(ctx, m, m.Items, work)
}

func work(ctx context.Context, b *batch.Batch) error {
	// Every destination is mapped before any is written to.
	outputs, err := newOutputs(ctx, b)
	if err != nil {
		return err
	}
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
		case it.Entry.Prune:
			for _, r := range it.Tracking.Held() {
				prunes = append(prunes, batch.Step{Item: it, Action: batch.Release, Prior: r})
			}
		case it.Failure == nil && !it.Entry.Unlink:
			it.Failure = mapItem(b, it, outputs)
		}
	}
	if err := b.Undo(ctx, prunes); err != nil {
		return err
	}
	if err := reinstate(ctx, b, vacated); err != nil {
		return err
	}
	for i, t := range b.Migration.Targets {
		if err := write(ctx, b, t, outputs[i].steps); err != nil {
			return err
		}
	}
	for _, it := range b.Items {
		if it.Active() {
			finish(it)
		}
	}
	return nil
}

// An output collects a batch's writes to one destination.
type output struct {
	conversion connector.Conversion
	hasher     item.RowHasher
	steps      []batch.Step
}

// newOutputs gives one for each destination. It asks for no conversion if the batch has nothing to map.
func newOutputs(ctx context.Context, b *batch.Batch) ([]output, error) {
	outputs := make([]output, len(b.Migration.Targets))
	needsMapping := func(it *batch.Item) bool {
		return it.Entry.Error == nil && !it.Entry.Drop && !it.Entry.Prune && !it.Entry.Unlink
	}
	if !slices.ContainsFunc(b.Items, needsMapping) {
		return outputs, nil
	}
	for i, t := range b.Migration.Targets {
		conversion, err := t.Conversion(ctx)
		if err != nil {
			return nil, err
		}
		outputs[i] = output{conversion: conversion, steps: make([]batch.Step, 0, len(b.Items))}
	}
	return outputs, nil
}

// mapItem adds to outputs, for each destination, the step that writes the item there.
func mapItem(b *batch.Batch, it *batch.Item, outputs []output) *item.Failure {
	value, err := item.Decode(it.Entry.Payload)
	if err != nil {
		return item.Fail(item.Invalid, "%v", err)
	}
	typed := item.Typed{Value: value, Types: it.Entry.Types}
	var refs mapping.Refs
	if it.Entry.Refs != nil {
		refs = recordingRefs(b, it)
	}
	for i, t := range b.Migration.Targets {
		out := &outputs[i]
		mapped, err := t.Def.Map.Record(value, refs)
		if err != nil {
			return t.MapFailure(err)
		}
		if err := t.Def.Schema.Validate(mapped); err != nil {
			return item.Fail(item.Invalid, "%s: the record %v", t.Name, err)
		}
		record, failure := out.conversion.Convert(mapped, typed)
		if failure != nil {
			return t.WrapFailure(failure)
		}
		hash, err := out.hasher.Hash(record)
		if err != nil {
			return t.MapFailure(err)
		}
		if len(t.Def.CreateOnly) > 0 {
			// A change to such a field alone is no reason to write.
			hash, _ = item.HashOf(t.Updatable(record)) // The whole has been hashed.
		}
		key, match, failure := t.Locate(record)
		if failure != nil {
			return failure
		}
		step := batch.Step{Item: it, Action: batch.Write, Record: record, Key: key, Match: match}
		step.Sent, step.Members = b.Run.WithGeneration(t.SentHash(hash)), out.hasher.Members()
		if it.Entry.Refs != nil && b.Migration.Def.InPasses() {
			step.Unlinked = unlinked(b, t, it, out.conversion, typed, step.Record)
		}
		countsOnce := !it.Entry.Draft && !it.Entry.Vacate && !it.Entry.Again
		if tally := b.Migration.Node.Nulls[t.Def]; tally != nil && countsOnce {
			tally.Add(it.Entry.Identity.String(), t.Def.Map.NullTexts(value, refs, step.Record))
		}
		if !it.Entry.Recheck || t.Traits.Fetches {
			out.steps = append(out.steps, step)
		}
	}
	// Until the writes are confirmed, the records may refer to the old items or the new.
	it.Tracking.Refers, it.Tracking.Uses = union(it.Tracking.Refers, it.Refers), union(it.Tracking.Uses, it.Uses)
	return nil
}

// finish gives an item that has not failed its outcome and its new state.
func finish(it *batch.Item) {
	t := it.Tracking
	outcome := batch.Updated
	wasMigrated := t.State == tracking.Migrated || t.Error != nil && t.Error.Undo
	switch {
	case it.Entry.Draft || it.Entry.Vacate:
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
