package batch

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Action is what a step does to a record.
type Action int

// The actions.
const (
	// Write stores an item's output.
	Write Action = iota
	// Undo deletes a record that jetferry made, or restores one that was there before.
	Undo
	// Release is Undo for an orphan, or the old key of an item that moved. It can be reverted.
	Release
	// Revert puts back the values from before the record's last run.
	Revert
	// Unlink sets a record's late references to null, so that what they refer to can be deleted.
	Unlink
	// Retract follows a Write, and undoes the fields that the output no longer has.
	Retract
)

// A Step is one action on one record.
type Step struct {
	Item   *Item
	Action Action
	// Prior is the tracked record. Only a Write may have none.
	Prior *tracking.Record

	// The rest is for Write. Key is nil where the destination assigns it.
	Record, Key, Match item.Object
	Sent               item.Hash
	Unlinked           *tracking.Image
}

// Apply takes the steps of the items that are still going, all at one destination.
func (b *Batch) Apply(ctx context.Context, t *coord.Target, steps []Step) error {
	steps = slices.DeleteFunc(steps, func(s Step) bool { return !s.Item.Active() })
	if len(steps) == 0 {
		return nil
	}
	t.UseRun(b.Run)
	var err error
	if direct, ok := t.Connector.(connector.Direct); ok {
		err = b.applyDirect(ctx, t, direct, slices.Clone(steps))
	} else {
		err = b.applyInTransaction(ctx, t, steps)
	}
	if err != nil {
		return t.WrapError(err)
	}
	return b.Apply(ctx, t, retractions(t, steps))
}

func (b *Batch) applyDirect(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) error {
	steps, err := b.traceCreates(ctx, t, steps)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(steps, func(s Step) bool { return s.Key != nil && s.Prior != nil && s.Prior.State.MayBeAbsent() }) {
		if err := t.ShowKeptKeys(ctx); err != nil {
			return err
		}
	}
	if steps, err = b.writeUntilWitness(ctx, t, records, steps); err != nil {
		return err
	}
	_, err = b.applyGroup(ctx, t, records, steps)
	return err
}

func (b *Batch) applyGroup(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) ([]*change, error) {
	changes, err := b.decide(ctx, t, records, steps)
	if err != nil {
		b.updateTracking(t, changes)
		return changes, err
	}
	var creates, others []*change
	for _, c := range changes {
		if c.creates() && !t.Traits.Traceable {
			creates = append(creates, c)
		} else {
			others = append(others, c)
		}
	}
	if err := b.send(ctx, t, records, others); err != nil || len(creates) == 0 {
		return changes, err
	}
	return changes, b.sendInRounds(ctx, t, records, creates)
}

func (b *Batch) send(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) error {
	err := b.intendChanges(ctx, t, changes)
	if err == nil {
		err = perform(ctx, records, changes)
	}
	for _, c := range changes {
		err = cmp.Or(err, c.noteKey())
	}
	// What was accepted before an error needs its evidence too.
	err = cmp.Or(err, checkEvidence(ctx, t, records, changes))
	for _, c := range changes {
		err = cmp.Or(err, c.noteStored())
	}
	b.updateTracking(t, changes)
	return err
}

func (b *Batch) applyInTransaction(ctx context.Context, t *coord.Target, steps []Step) error {
	var tx connector.Tx
	var changes []*change
	err := t.Retry.Do(ctx, func() (err error) {
		if tx, err = t.Connector.(connector.Transactional).Begin(ctx); err != nil {
			return err
		}
		if changes, err = b.decide(ctx, t, tx, steps); err == nil {
			err = perform(ctx, tx, changes)
		}
		if err == nil {
			err = checkEvidence(ctx, t, tx, changes)
		}
		if err != nil {
			tx.Rollback()
		}
		return err
	})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, c := range changes {
		if !c.result.Done && !c.result.Unsure {
			c.doubt = nil
		}
		if err := c.noteStored(); err != nil {
			return err
		}
	}
	if err := b.intendChanges(ctx, t, changes); err != nil {
		for _, c := range changes {
			c.result = connector.Result{}
		}
		b.updateTracking(t, changes)
		return err
	}
	if err := tx.Commit(context.WithoutCancel(ctx)); err != nil {
		// Only a recovery can find out what became of it.
		b.abandoned = b.held
		return err
	}
	b.updateTracking(t, changes)
	return nil
}

// decide reads the current records where that is needed, and turns each step into a change.
func (b *Batch) decide(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) ([]*change, error) {
	changes := make([]*change, len(steps))
	for i, step := range steps {
		c, err := newChange(b.Run, t, step)
		if err != nil {
			return nil, err
		}
		if changes[i] = c; step.Action == Undo && !step.Prior.State.Held() {
			// It was given up already, and its key may be another item's by now.
			c.skip()
		}
	}
	// A record with an assigned key that is gone may still have a match to adopt.
	read := func(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
		return t.Read(ctx, records, requests)
	}
	for _, wanted := range []func(*change) bool{(*change).readsByKey, (*change).readsByMatch} {
		err := callFor(ctx, read, changes, wanted, (*change).noteCurrent)
		if err == nil && slices.ContainsFunc(changes, (*change).foundUnknownAbsence) {
			err = coord.ErrUnknownAbsence
		}
		if err != nil {
			return slices.DeleteFunc(changes, func(c *change) bool { return c.result.Failure == nil }), err
		}
	}
	noteRevealedFields(t, changes)
	noteCommonAlterations(changes)
	for _, c := range changes {
		if c.op == undecided {
			c.decide()
		}
	}
	return changes, nil
}

// intendChanges puts the records about to change in doubt, and stores that as the intent.
func (b *Batch) intendChanges(ctx context.Context, t *coord.Target, changes []*change) error {
	announced := false
	for _, c := range changes {
		if c.doubt != nil {
			announced = true
			b.markPending(c.step.Item)
			c.step.Item.Tracking.Replace(c.step.Prior, c.doubt)
			c.tracked = c.doubt
		}
	}
	if !announced {
		return nil
	}
	return b.intend(ctx, t)
}

func perform(ctx context.Context, records connector.Records, changes []*change) error {
	keep := func(c *change, result connector.Result) { c.result = result }
	if err := callFor(ctx, records.Write, changes, func(c *change) bool { return c.op == write }, keep); err != nil {
		return err
	}
	return callFor(ctx, records.Delete, changes, func(c *change) bool { return c.op == remove }, keep)
}

// callFor makes one call for the changes that want it, and hands each its result.
func callFor(ctx context.Context, call func(context.Context, []connector.Request) ([]connector.Result, error),
	changes []*change, wanted func(*change) bool, got func(*change, connector.Result),
) error {
	var asking []*change
	for _, c := range changes {
		if wanted(c) {
			asking = append(asking, c)
		}
	}
	if len(asking) == 0 {
		return nil
	}
	requests := make([]connector.Request, len(asking))
	for i, c := range asking {
		requests[i] = c.request
	}
	results, err := call(ctx, requests)
	if err != nil && len(results) != len(requests) {
		results = slices.Repeat([]connector.Result{{Unsure: true}}, len(requests))
	}
	for i, c := range asking {
		got(c, results[i])
	}
	return err
}

// updateTracking updates tracking with what became of each change.
func (b *Batch) updateTracking(t *coord.Target, changes []*change) {
	for _, c := range changes {
		it, result, next := c.step.Item, c.result, c.step.Prior
		switch {
		case result.Done && c.unshown != nil:
			// A record that ignored some fields is as it was last read. Any other request is to be made again.
			if next, result.Failure = c.doubt, c.unshown; c.step.Action == Write {
				next = c.confirmed()
			}
			c.noteFindings(next)
		case result.Done:
			next = c.confirmed()
			it.Restored = it.Restored || c.restores
			c.noteFindings(next)
			b.markPending(it)
		case result.Unsure && c.doubt != nil:
			next = c.doubt
		case result.Failure != nil && c.step.Prior != nil:
			// So that the next run looks at the record again, even if the output is as before.
			unsent := *c.step.Prior
			unsent.Sent, next = item.Hash{}, &unsent
		case c.step.Prior == nil && result.Failure == nil && it.Tracking.New && len(it.Tracking.Records) <= 1 && c.tracked != nil && it.earlierError == nil:
			// Nothing was sent for a new item, so it needs no tracking.
			it.Tracking.State = ""
		}
		it.Tracking.Replace(c.tracked, next)
		b.noteResult(t, it, result)
	}
}

// noteResult passes a result's failure on to its item.
func (b *Batch) noteResult(t *coord.Target, it *Item, result connector.Result) {
	if result.Interrupted {
		b.writeTimeout = max(b.writeTimeout, t.Traits.WriteTimeout)
	}
	it.postponed = it.postponed || result.Unfinished()
	// An item may have several steps in one call, and its first failure stands.
	if it.Failure == nil {
		it.Failure = t.WrapFailure(result.Failure)
	}
}
