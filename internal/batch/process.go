// Package batch works through one batch, in the seven steps of "Processing" in docs/architecture.md.
//
// Start with Batch.process in this file. The processor and the rollbacker differ only in the [Work] that
// they give it, which plans a [Step] for each record. Within Apply, each step becomes a change:
//
//	decide.go, conflict.go            read the record, and refuse to change what others have changed
//	write.go, restore.go, retract.go  prepare the request, and the record in doubt
//	existing.go                        link to a record that is there, in place of writing it
//	content.go                         find out whether a record's bytes are to be sent
//	shortcut.go                       in a transaction, create or delete records with no read before
//	lines.go                           keep the order of an `ordered` migration
//	intent.go                         store that before the request leaves
//	task.go                            wait for a request that the destination finishes later
//	evidence.go, compare.go           check that the destination shows the request
//	result.go                         update tracking with what it showed
//
// worker.go takes batches from the queue.
package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
)

// process works on a batch, and settles as much as it got done.
func (b *Batch) process(ctx context.Context, delivery *events.Delivery, work Work) error {
	// 1. Read the tracking. Mapping is the first thing that work does.
	if err := b.load(ctx, delivery); err != nil {
		return err
	}

	destinations := len(b.Migration.Targets)
	defer b.Migration.ShowProgress(b.Run, b.claim.Slot(), func() int { return b.progress.items(destinations) })()
	// 2 to 5. Read, store the intent, write and compare, once for each call of Apply.
	workErr := b.runWork(ctx, work)
	b.closeLines()
	if b.claimState == claimInDoubt {
		// With the lease broken, whoever gets the batch next recovers it from the intent.
		b.lease.Break()
		return workErr
	}

	// 6. Publish the failures. What was written must be recorded, even if the run is stopping.
	ctx = context.WithoutCancel(ctx)
	counts, failed := b.countOutcomes()
	err := b.publishFailures(ctx, failed)

	// 7. Settle. The worker then acknowledges the batch.
	if err == nil {
		err = b.settle(ctx, counts)
	}
	if err != nil && !errors.Is(err, kv.ErrConflict) && b.claimState == claimHeld {
		b.lease.Break()
	}
	return cmp.Or(workErr, err)
}

// runWork lets work write for as long as the lease lasts. To be paused or cancelled is no error.
func (b *Batch) runWork(ctx context.Context, work Work) error {
	if len(b.Items) > 0 && b.Items[0].Entry.Store {
		work = storeTracking
	}
	workCtx, err := b.Migration.WithVault(connector.WithPermit(ctx, b.lease.Check))
	if err == nil {
		err = work(workCtx, b)
	}
	if err == nil {
		return nil
	}
	if lapsed := b.lease.Check(); lapsed != nil {
		// Whatever failed may have failed because this process stood still.
		return lapsed
	}
	if wasCancelled(ctx, err) || errors.Is(err, errHalted) {
		return nil
	}
	return err
}

func wasCancelled(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, context.Canceled)
}

// Apply takes the steps of the items that are still active, all at one destination.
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
	b.HoldBack()
	return b.Apply(ctx, t, retractions(t, steps))
}

// applyDirect is Apply without transactions. It first clears up what would make a read misleading.
func (b *Batch) applyDirect(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) error {
	if err := b.awaitEarlierTasks(ctx, t, steps); err != nil {
		return err
	}
	steps, err := b.traceCreates(ctx, t, steps)
	if err != nil {
		return err
	}
	mayCreateAgain := func(s Step) bool { return s.Key != nil && s.Prior != nil && s.Prior.State.MayBeAbsent() }
	if slices.ContainsFunc(steps, mayCreateAgain) {
		if err := t.ShowKeptKeys(ctx); err != nil {
			return err
		}
	}
	steps, err = b.writeUntilWitness(ctx, t, records, steps)
	if err != nil {
		return err
	}
	_, err = b.applyGroup(ctx, t, records, steps)
	return err
}

func (b *Batch) applyGroup(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) ([]*change, error) {
	// 2. Read the current records.
	changes, err := b.decide(ctx, t, records, steps)
	if err != nil {
		b.updateTracking(t, changes)
		return changes, err
	}
	for _, group := range groupsToSend(t, changes) {
		send := b.send
		if group[0].isUntraceable() {
			send = b.sendInRounds
		}
		if err := send(ctx, t, records, group); err != nil {
			return changes, err
		}
	}
	return changes, nil
}

func (b *Batch) send(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) error {
	// 3. Commit the claim with the intent.
	err := b.intendChanges(ctx, t, changes)

	// 4. Write.
	if err == nil {
		err = perform(b.progress.watch(ctx, t), records, changes)
	}
	if err == nil {
		err = b.awaitTasks(ctx, t, changes)
	}
	for _, c := range changes {
		c.noteOpenTask()
		c.noteOldInTheWay()
		err = cmp.Or(err, c.noteKey())
	}

	// 5. Compare. What was accepted before an error needs its evidence too.
	err = cmp.Or(err, checkEvidence(ctx, t, records, changes))
	err = cmp.Or(err, noteStored(changes))
	again := failedTogether(changes)
	if err != nil || len(again) == 0 {
		b.updateTracking(t, changes)
		return err
	}
	b.updateTracking(t, filter(changes, func(c *change) bool { return !c.failedWithOthers }))
	return b.applyHalves(ctx, t, records, again)
}

// applyInTransaction is Apply for a database. Nothing shows before the commit, so the intent
// can come after the write, and hold the keys that the database has generated.
func (b *Batch) applyInTransaction(ctx context.Context, t *coord.Target, steps []Step) error {
	// 2, 4 and 5. Read, write and compare.
	var tx connector.Tx
	var changes []*change
	err := t.Retry.Do(ctx, func() (err error) {
		tx, err = t.Connector.(connector.Transactional).Begin(ctx)
		if err != nil {
			return err
		}
		changes, err = b.performInOrder(ctx, t, tx, steps)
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
	}
	if err := noteStored(changes); err != nil {
		return err
	}

	// 3. Commit the claim with the intent, and only then the transaction.
	if err := b.intendChanges(ctx, t, changes); err != nil {
		for _, c := range changes {
			c.result = connector.Result{}
		}
		b.updateTracking(t, changes)
		return err
	}
	if err := tx.Commit(context.WithoutCancel(ctx)); err != nil {
		if b.claimState == claimHeld {
			b.claimState = claimInDoubt
		}
		return err
	}
	b.updateTracking(t, changes)
	return nil
}
