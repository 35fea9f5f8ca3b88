package batch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
)

const pollEvery = 250 * time.Millisecond

// A worker takes the batches of one queue, on several goroutines.
type worker struct {
	migration *coord.Migration
	store     kv.Worker
	queue     *events.Queue
	work      Work
	// refused and stopped are the IDs of the last runs that were reported as not matching, and as being stopped.
	refused, stopped atomic.Value

	mu      sync.Mutex
	monitor *kv.Monitor
}

// Serve takes batches from a queue until ctx ends, and then settles what is in flight.
// The returned function waits for that.
func Serve(ctx context.Context, m *coord.Migration, queue *events.Queue, work Work) (wait func()) {
	w := &worker{migration: m, store: m.Store, queue: queue, work: work}
	done := m.Heartbeat.Serve(queue.Subject, m.Fingerprint)
	var workers sync.WaitGroup
	for range m.Workers() {
		workers.Go(func() {
			for ctx.Err() == nil {
				if err := w.pull(ctx); err != nil && ctx.Err() == nil {
					slog.Warn("trying again", "migration", m.Name, "error", err)
					_ = retry.Sleep(ctx, time.Second)
				}
			}
		})
	}
	return func() {
		workers.Wait()
		done()
	}
}

func (w *worker) pull(ctx context.Context) error {
	consumer, err := w.consumer(ctx)
	for err == nil && ctx.Err() == nil {
		err = w.next(ctx, consumer)
	}
	return err
}

func (w *worker) consumer(ctx context.Context) (jetstream.Consumer, error) {
	return w.queue.Consumer(ctx, w.migration.Heartbeat.TTL, w.migration.Serial(), false)
}

func (w *worker) mayWork(run *kv.Run) bool {
	return run.Fingerprint == w.migration.Fingerprint && !run.Paused
}

// warnOfMismatch logs, once for each run, that it has another fingerprint.
func (w *worker) warnOfMismatch(run *kv.Run) {
	if run.Fingerprint != w.migration.Fingerprint && w.refused.Swap(run.ID) != run.ID {
		slog.Warn("taking no work: the run has another definition, or other schema files, vars or destination settings",
			"migration", w.migration.Name, "run", run.Number, "opened_by", run.Owner.String(),
			"its_fingerprint", run.Fingerprint.String(), "ours", w.migration.Fingerprint.String())
	}
}

// next handles one batch, if one comes within a few seconds. It takes none while the queue's live run is not for this replica.
func (w *worker) next(ctx context.Context, consumer jetstream.Consumer) error {
	run, err := w.store.Run(ctx)
	if err != nil {
		return err
	}
	usesQueue := run.Live() && run.Kind.Batched() && w.migration.Queue(run.Kind) == w.queue
	if usesQueue && !w.mayWork(run) {
		w.warnOfMismatch(run)
		return retry.Sleep(ctx, pollEvery)
	}
	message, err := events.Next(ctx, consumer)
	if message == nil {
		// After an election or a reconnect it is enough to pull again, but a missing consumer must be made anew.
		if err != nil {
			_, err = w.consumer(ctx)
			_ = retry.Sleep(ctx, pollEvery)
		}
		return err
	}
	delivery := w.queue.Delivery(message)
	stop := events.KeepAlive(message, w.migration.Heartbeat.TTL)
	done, err := w.handle(ctx, delivery)
	stop()
	if done {
		delivery.Done(context.WithoutCancel(ctx))
	} else {
		_ = delivery.Nak()
	}
	if lostClaim(err) {
		return nil
	}
	return err
}

// lostClaim reports whether an error only says that the batch is not this replica's any more.
func lostClaim(err error) bool {
	return errors.Is(err, kv.ErrConflict) || errors.Is(err, kv.ErrEnded) || errors.Is(err, lease.ErrLapsed)
}

// handle processes a batch if it is still wanted, and reports whether it needs no further delivery.
func (w *worker) handle(ctx context.Context, delivery *events.Delivery) (done bool, err error) {
	run, err := w.store.Run(ctx)
	switch {
	case err != nil:
		return false, err
	case run.ID != delivery.RunID || !run.Live():
		// That read may have come from a deposed NATS leader, so confirm it before the batch is dropped.
		err := w.store.Confirm(ctx, run)
		return err == nil, err
	case !run.Ready():
		return false, nil
	case !w.mayWork(run):
		w.warnOfMismatch(run)
		return false, nil
	}
	defer w.migration.Heartbeat.Doing(fmt.Sprintf("batch %d of %s run %d", delivery.Number, w.migration.Name, run.Number))()
	ctx, cancel := w.cancelOnStop(ctx, run)
	defer cancel()

	var claim *kv.Claim
	err = w.store.Reserve(ctx, run, delivery.Number)
	if err == nil {
		claim, err = w.migration.AwaitClaim(ctx, run, run.SlotOf(delivery.Number))
	}
	if err == nil && claim.Closed {
		return true, nil
	}
	if err == nil && !claim.Complete {
		b := &Batch{Migration: w.migration, Run: run, store: w.store, claim: claim, claimState: claimFree}
		err = b.process(ctx, delivery, w.work)
	}
	if wasCancelled(ctx, err) {
		return false, nil
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil && !lostClaim(err) {
		if w.stopped.Swap(run.ID) != run.ID {
			slog.Error("stopping the run", "migration", w.migration.Name, "run", run.Number, "error", err)
		}
		return false, w.migration.StopForError(ctx, run, err)
	}
	if err != nil {
		return false, err
	}
	err = w.endRunIfDone(ctx, run, claim)
	return claim.Complete && err == nil, err
}

// cancelOnStop cancels the context once the run is paused or ended.
func (w *worker) cancelOnStop(ctx context.Context, run *kv.Run) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for retry.Sleep(ctx, pollEvery) == nil {
			latest, err := w.store.Run(ctx)
			if err == nil && (latest.ID != run.ID || !latest.Live() || latest.Paused) {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// endRunIfDone ends the run if this batch was its last or had too many failures, so that no run needs its leader to finish.
func (w *worker) endRunIfDone(ctx context.Context, run *kv.Run, claim *kv.Claim) error {
	if w.migration.Heartbeat.Leads(run.ID) && run.MaxFailures == nil {
		return nil
	}
	latest, err := w.store.Run(ctx)
	if err != nil || latest.Phase == kv.Discovering && latest.MaxFailures == nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.monitor == nil || w.monitor.Run.ID != run.ID {
		w.monitor = w.store.Monitor(run)
	}
	if err := w.monitor.Refresh(ctx, claim.Revision()); err != nil {
		return err
	}
	return w.migration.EndIfDone(ctx, w.monitor)
}
