package batch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

var errHalted = errors.New("the run is paused or has ended")

// intendChanges puts the records that are about to change in doubt, and stores that as the intent.
func (b *Batch) intendChanges(ctx context.Context, t *coord.Target, changes []*change) error {
	needed := false
	for _, c := range changes {
		if c.doubt != nil {
			needed = true
			b.markPending(c.step.Item)
			c.step.Item.Tracking.Replace(c.step.Prior, c.doubt)
			c.tracked = c.doubt
		}
	}
	if !needed {
		return nil
	}
	return b.intend(ctx, t)
}

// markPending gives an item the state of one that is in the middle of a change.
func (b *Batch) markPending(it *Item) {
	it.dirty = true
	t := it.Tracking
	// A failure stays replayable only while its payload is what is being written.
	samePayload := it.Entry.Payload != nil && (b.Run.Kind == kv.Replay || t.Version == it.Entry.Version)
	replayable := t.Error != nil && !t.Error.Partial && samePayload
	if !replayable {
		t.State, t.Error, t.Version = tracking.Pending, nil, it.Entry.Version
	}
}

// intend takes or renews the claim, with the tracking that a crash should leave.
func (b *Batch) intend(ctx context.Context, t *coord.Target) error {
	if err := cmp.Or(ctx.Err(), b.lease.Check()); err != nil {
		return err
	}
	b.claim.Holder = &b.lease.Holder
	b.claim.WriteTimeoutMS = max(b.claim.WriteTimeout(), t.Traits.WriteTimeout).Milliseconds()
	b.countStates()
	err := b.store.Save(context.WithoutCancel(ctx), b.Run, b.claim, b.trackingToSave())
	if errors.Is(err, kv.ErrConflict) {
		return err
	}
	if err != nil {
		b.claimState = claimInDoubt
		return err
	}
	b.claimState = claimHeld
	// Either `pause` and `stop` see the claim and wait for it, or this sees them.
	if run, err := b.store.Run(ctx); err != nil || run.ID == b.Run.ID && run.Live() && !run.Paused {
		return err
	}
	return errHalted
}

// countStates brings the claim's counts by state in line with the tracking that is to be stored.
func (b *Batch) countStates() {
	for _, it := range b.Items {
		if it.dirty {
			b.claim.Counts.States.Move(it.countedAs, it.Tracking.State)
			it.countedAs = it.Tracking.State
		}
	}
}

// trackingToSave gives all that the batch has changed, in this attempt or an earlier one.
func (b *Batch) trackingToSave() []*tracking.Item {
	list := make([]*tracking.Item, 0, len(b.Items))
	for _, it := range b.Items {
		if !it.dirty {
			continue
		}
		list = append(list, it.Tracking)
		if len(b.saved) > 0 {
			delete(b.saved, it.Tracking.Token())
		}
	}
	for _, token := range slices.Sorted(maps.Keys(b.saved)) {
		list = append(list, b.saved[token])
	}
	return list
}
