package batch

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
)

const (
	// maxProbes is how many records are looked for in the hope of a witness, before any is written without one.
	maxProbes = 64
	// maxNotFound is how many first writes may be answered with "not found" before the destination counts as down.
	maxNotFound = 3
)

// writeUntilWitness takes writes one at a time until some record is known to exist, and gives the other
// steps. Until then a "not found" cannot be told from an outage, and may hide a record of someone else.
func (b *Batch) writeUntilWitness(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) ([]Step, error) {
	reads := func(s Step) bool { return s.Action == Write && (s.Key != nil || s.Match != nil || s.Prior != nil) }
	if !t.Traits.NeedsWitness || t.Def.Owned || t.HasWitness() || !slices.ContainsFunc(steps, reads) {
		return steps, nil
	}
	select {
	case t.FirstWrite <- struct{}{}:
		defer func() { <-t.FirstWrite }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := probeForWitness(ctx, t, records, steps); err != nil || t.HasWitness() {
		return steps, err
	}
	if !t.OneAtATime() {
		// An item that failed before is likely to fail again, so it goes last.
		steps = slices.Concat(
			filter(steps, func(s Step) bool { return s.Item.earlierError == nil }),
			filter(steps, func(s Step) bool { return s.Item.earlierError != nil }))
	}
	for size, notFound := 1, 0; len(steps) > 0 && !t.HasWitness(); {
		n := min(size, len(steps))
		changes, err := b.applyGroup(ctx, t, records, steps[:n])
		if err != nil {
			return nil, err
		}
		steps = steps[n:]
		if first := changes[0]; first.result.Done && notFound == 0 {
			if err := t.SaveAbsence(ctx, first.found.Absence); err != nil {
				return nil, err
			}
		}
		i := slices.IndexFunc(changes, func(c *change) bool { return c.result.Failure != nil && c.result.Absence != "" })
		if i < 0 {
			// Any other refusal came from the destination itself.
			size *= 2
			continue
		}
		notFound++
		if notFound == maxNotFound {
			return nil, fmt.Errorf(`the first %d writes were answered with "not found", so the destination is down or its url is wrong: %w`, maxNotFound, changes[i].result.Failure)
		}
	}
	return steps, nil
}

// probeForWitness reads some of the steps' records, in case one exists.
func probeForWitness(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) error {
	var requests []connector.Request
	for _, step := range steps[:min(maxProbes, len(steps))] {
		key := step.Key
		if key == nil && step.Prior != nil {
			// A key that does not fit is refused when its step is taken.
			key, _ = t.KeyOf(step.Prior)
		}
		if key != nil {
			requests = append(requests, connector.Request{Item: step.Item.Entry.Identity, Key: key, FailedBefore: true})
		}
	}
	if len(requests) < 2 || t.HasWitness() {
		return nil
	}
	results, err := records.Read(ctx, requests)
	for i, result := range results {
		if result.Record != nil {
			t.NoteWitness(requests[i].Item, requests[i].Key)
		}
	}
	return err
}
