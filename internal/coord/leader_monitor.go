package coord

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
)

const watchdogEvery = time.Second

// monitor reports progress until the run is done, or until it is sealed if the plan does not wait.
func (l *Leader) monitor(ctx context.Context, ledger *kv.Monitor, sealed <-chan kv.Revision) error {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	inspector := watchdog{m: l.Migration, leader: l, next: time.Now().Add(watchdogEvery)}
	var witness kv.Revision
	earlierFailures, err := l.Migration.Failed.Last(ctx)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case witness = <-sealed:
		case <-ticker.C:
		}
		if cause, ok := l.Migration.unstoppedErrors.LoadAndDelete(ledger.Run.ID); ok {
			return cause.(error)
		}
		if err := ledger.Refresh(ctx, witness); err != nil {
			return err
		}
		if err := l.saveProgress(ctx, ledger); err != nil {
			return err
		}
		if l.plan.Progress != nil {
			l.plan.Progress(l.report(ledger))
		}
		if err := l.Migration.EndIfDone(ctx, ledger); err != nil {
			return err
		}
		switch phase := ledger.Run.Phase; {
		case phase == kv.Stopped:
			return &StoppedError{ledger.Run.Reason}
		case phase == kv.Done:
			if err := l.Migration.sweepFailures(ctx, ledger.Run, earlierFailures); err != nil {
				slog.Warn("outdated failure messages stay until the next run", "migration", l.Migration.Name, "error", err)
			}
			return nil
		case l.plan.NoWait && phase == kv.Sealed:
			return nil
		case !l.plan.NoWait:
			if err := inspector.inspect(ctx, ledger); err != nil {
				return err
			}
		}
	}
}

// StopForError stops a run for a worker's error. Where NATS cannot store even that, a leader in
// this process still hears of it, and does not wait for ever.
func (m *Migration) StopForError(ctx context.Context, run *kv.Run, cause error) error {
	err := m.Store.Stop(ctx, run.ID, cause.Error())
	if err != nil && m.Heartbeat.Leads(run.ID) {
		m.unstoppedErrors.LoadOrStore(run.ID, cause)
	}
	return err
}

// EndIfDone ends the ledger's run if all of it is settled, or too much of it has failed.
// Whoever notices first does so.
func (m *Migration) EndIfDone(ctx context.Context, ledger *kv.Monitor) (err error) {
	switch run := ledger.Run; {
	case !run.Live():
		return nil
	case run.MaxFailures != nil && ledger.Totals().Failed > *run.MaxFailures:
		err = m.Store.Stop(ctx, run.ID, fmt.Sprintf("more than %d items failed, the ceiling that max_failures sets", *run.MaxFailures))
	case ledger.Finished():
		err = m.Store.Finish(ctx, run.ID, ledger.Totals().Counts)
	default:
		return nil
	}
	return errors.Join(err, ledger.Sync(ctx))
}

// replicas counts the processes that can take the run's batches, and gives one that cannot.
func (l *Leader) replicas(ctx context.Context) (matching int, other *lease.Replica, err error) {
	if l.Migration.Heartbeat.Serves(l.queue.Subject) {
		matching++
	}
	replicas, err := l.Migration.Heartbeat.Replicas(ctx)
	for _, r := range replicas {
		if fingerprint, serves := r.Serves[l.queue.Subject]; fingerprint == l.Migration.Fingerprint {
			matching++
		} else if serves || r.Program == "processor" && len(r.Serves) > 0 {
			other = r
		}
	}
	return matching, other, err
}

// An watchdog looks now and then for the reasons why a run would never end.
type watchdog struct {
	m      *Migration
	leader *Leader
	next   time.Time
	// mismatched is the first heartbeat seen of a replica that differs, while none matches.
	mismatched *lease.Replica
	empty      int
	told       bool
}

func (in *watchdog) inspect(ctx context.Context, ledger *kv.Monitor) error {
	if !in.leader.busy() || time.Now().Before(in.next) {
		return nil
	}
	in.next = time.Now().Add(watchdogEvery)

	matching, other, err := in.leader.replicas(ctx)
	switch {
	case err != nil:
		return err
	case matching > 0:
		in.mismatched = nil
	case other == nil && !in.told:
		in.told = true
		slog.Info("waiting for a processor; start one with the same definition and namespace", "migration", in.m.Name)
	case other == nil:
	case in.mismatched == nil || in.mismatched.ID != other.ID:
		in.mismatched = other
	case other.LastBeat.Sub(in.mismatched.LastBeat) > 2*watchdogEvery && other.Epoch == in.mismatched.Epoch:
		return fmt.Errorf("no replica has this definition: %s differs in the migration, its schema files, vars or destination settings. "+
			"Restart the processors with the same ones", other.Holder)
	case other.Epoch != in.mismatched.Epoch:
		// After an outage, those that match may not be back yet.
		in.mismatched = other
	}

	if last, err := in.leader.queue.Last(ctx); err != nil || last > 0 || ledger.Run.Phase != kv.Sealed {
		in.empty = 0
		return err
	}
	if in.empty++; in.empty > 3 {
		if err := ledger.Sync(ctx); err != nil || ledger.Finished() || !ledger.Run.Live() {
			return err
		}
		return errors.New("batches were removed from the queue before they were processed; run again")
	}
	return nil
}
