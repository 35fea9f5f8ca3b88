package process

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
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
	moving := map[*batch.Item]bool{}
	for _, step := range planned {
		step.step.Item.Changed, moving[step.step.Item] = true, true
	}
	var moves []batch.Step
	for _, step := range writes {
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

	// The old record may have a unique value that the new one needs.
	moves = slices.DeleteFunc(moves, func(step batch.Step) bool { return !step.Item.Blocked() })
	var blocked []*batch.Item
	for _, step := range moves {
		step.Item.Failure, blocked = nil, append(blocked, step.Item)
	}
	for _, steps := range [][]batch.Step{releases, moves} {
		if err := b.Apply(ctx, t, steps); err != nil {
			return err
		}
	}
	return reinstate(ctx, b, blocked)
}

// reinstate puts back what this run released of those items that have failed, wherever they have no other record.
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

// withoutRewritten leaves out the releases whose key reaches the record that was just written.
// That shows only now if the old record was gone, or hidden by an outage.
func withoutRewritten(ctx context.Context, t *coord.Target, writes []batch.Step, planned []release) (releases []batch.Step, _ error) {
	for _, r := range planned {
		releases = append(releases, r.step)
	}
	if len(releases) == 0 || t.Traits.Literal {
		return releases, nil
	}
	outputs := map[*batch.Item]item.Hash{}
	for _, step := range writes {
		outputs[step.Item] = step.Sent
	}
	var aliases []*coord.Alias
	written := map[*tracking.Record]*tracking.Record{}
	for _, step := range planned {
		for _, r := range step.step.Item.Tracking.Held() {
			sent, wrote := outputs[step.step.Item]
			if !wrote || step.apart || !step.step.Item.Going() || r.Destination != t.Name || r.Sent != sent || r == step.step.Prior {
				continue
			}
			key, err := coord.DecodeKey(r.Key)
			if err != nil {
				return nil, err
			}
			if alias := (&coord.Alias{Values: key, Of: step.step.Prior}); mayBeSameKey(t, alias) {
				aliases, written[step.step.Prior] = append(aliases, alias), r
			}
		}
	}
	if err := t.CompareAliases(ctx, aliases); err != nil {
		return nil, err
	}
	compared := map[*tracking.Record]*coord.Alias{}
	for _, alias := range aliases {
		compared[alias.Of] = alias
	}
	return slices.DeleteFunc(releases, func(step batch.Step) bool {
		switch alias := compared[step.Prior]; {
		case alias == nil:
			return false
		case alias.Failure != nil:
			step.Item.Failure = alias.Failure
		case alias.Same:
			step.Item.Tracking.Merge(step.Prior, written[step.Prior])
		default:
			return false
		}
		return true
	}), nil
}
