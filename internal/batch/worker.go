// Package batch works through one batch: claim, intent, write or undo, settle.
// The processor and the rollbacker differ only in the steps that they plan.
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

const lookEvery = 250 * time.Millisecond

// Work plans and applies the steps of a batch, and gives each item that it finishes an outcome.
// An error stops the run.
type Work func(context.Context, *Batch) error

type worker struct {
	migration *coord.Migration
	queue     *events.Queue
	work      Work
	// refused and stopped are the IDs of the last runs that were reported as not matching, and as being stopped.
	refused, stopped atomic.Value

	mu     sync.Mutex
	ledger *kv.Monitor
}

// Serve takes batches from a queue until ctx ends, and then settles what is in flight.
// The returned function waits for that.
func Serve(ctx context.Context, m *coord.Migration, queue *events.Queue, work Work) (wait func()) {
	s := &worker{migration: m, queue: queue, work: func(ctx context.Context, b *Batch) error {
		ctx, err := m.WithVault(ctx)
		if err != nil {
			return err
		}
		return work(ctx, b)
	}}
	done := m.Heartbeat.Serve(queue.Subject, m.Fingerprint)
	var workers sync.WaitGroup
	for range m.Workers() {
		workers.Go(func() {
			for ctx.Err() == nil {
				if err := s.pull(ctx); err != nil && ctx.Err() == nil {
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

func (s *worker) pull(ctx context.Context) error {
	consumer, err := s.queue.Consumer(ctx, s.migration.Heartbeat.TTL, s.migration.Serial(), false)
	for err == nil && ctx.Err() == nil {
		if err = s.standBy(ctx); err == nil {
			err = s.next(ctx, consumer)
		}
	}
	return err
}

// standBy waits while the live run is not for this replica to work on.
func (s *worker) standBy(ctx context.Context) error {
	for {
		run, err := s.migration.Store.Run(ctx)
		if err != nil || !run.Live() || s.migration.Queue(run.Kind) != s.queue || !run.Kind.Batched() || s.mayWork(run) {
			return err
		}
		if err := retry.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}

func (s *worker) mayWork(run *kv.Run) bool {
	if run.Fingerprint != s.migration.Fingerprint && s.refused.Swap(run.ID) != run.ID {
		slog.Warn("taking no work: the run has another definition, or other schema files, vars or destination settings",
			"migration", s.migration.Name, "run", run.Number, "opened_by", run.Owner.String(), "its_fingerprint", run.Fingerprint.String(), "ours", s.migration.Fingerprint.String())
	}
	return run.Fingerprint == s.migration.Fingerprint && !run.Paused
}

func (s *worker) next(ctx context.Context, consumer jetstream.Consumer) error {
	message, err := events.Next(ctx, consumer)
	if message == nil {
		// An election or a reconnect ends a pull. Only a missing consumer needs more than another.
		if err != nil {
			_, err = s.queue.Consumer(ctx, s.migration.Heartbeat.TTL, s.migration.Serial(), false)
			_ = retry.Sleep(ctx, lookEvery)
		}
		return err
	}
	delivery := s.queue.Delivery(message)
	stop := events.KeepAlive(message, s.migration.Heartbeat.TTL)
	done, err := s.handle(ctx, delivery)
	stop()
	if done {
		delivery.Done(context.WithoutCancel(ctx))
	} else {
		_ = delivery.Nak()
	}
	if errors.Is(err, kv.ErrConflict) || errors.Is(err, lease.ErrLapsed) {
		return nil
	}
	return err
}

// handle reports whether the batch needs no further delivery.
func (s *worker) handle(ctx context.Context, delivery *events.Delivery) (done bool, err error) {
	run, err := s.migration.Store.Run(ctx)
	switch {
	case err != nil:
		return false, err
	case run.ID != delivery.RunID || !run.Live():
		// A deposed leader might deny a run that is live. A write through the log proves it over.
		err := s.migration.Store.Confirm(ctx, run)
		return err == nil, err
	case !run.Ready() || !s.mayWork(run):
		return false, nil
	}
	defer s.migration.Heartbeat.Doing(fmt.Sprintf("batch %d of %s run %d", delivery.Number, s.migration.Name, run.Number))()
	ctx, leave := s.watch(ctx, run)
	defer leave()

	claim, err := s.migration.AwaitClaim(ctx, run, delivery.Number)
	if err == nil && claim.Run > run.Number {
		return true, nil
	}
	if err == nil && (claim.Run < run.Number || !claim.Complete) {
		claim, err = s.process(ctx, run, claim, delivery)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return false, nil
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil && !errors.Is(err, kv.ErrConflict) && !errors.Is(err, lease.ErrLapsed) {
		if s.stopped.Swap(run.ID) != run.ID {
			slog.Error("stopping the run", "migration", s.migration.Name, "run", run.Number, "error", err)
		}
		return false, s.migration.StopForError(ctx, run, err)
	}
	if err != nil {
		return false, err
	}
	err = s.conclude(ctx, run, claim)
	return claim.Complete && err == nil, err
}

// watch cancels the context once the run is paused or ended.
func (s *worker) watch(ctx context.Context, run *kv.Run) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for retry.Sleep(ctx, lookEvery) == nil {
			if latest, err := s.migration.Store.Run(ctx); err == nil && (latest.ID != run.ID || !latest.Live() || latest.Paused) {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// conclude ends the run if this batch was its last, so that no run needs its leader to finish.
func (s *worker) conclude(ctx context.Context, run *kv.Run, claim *kv.Claim) error {
	if s.migration.Heartbeat.Leads(run.ID) && run.MaxFailures == nil {
		return nil
	}
	if latest, err := s.migration.Store.Run(ctx); err != nil || latest.Phase == kv.Discovering && latest.MaxFailures == nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledger == nil || s.ledger.Run.ID != run.ID {
		s.ledger = s.migration.Store.Monitor(run)
	}
	if err := s.ledger.Refresh(ctx, claim.Revision()); err != nil {
		return err
	}
	return s.migration.EndIfDone(ctx, s.ledger)
}
