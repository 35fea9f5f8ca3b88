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

// supervise runs beside the leader's work. It keeps the backlog up to date and reports progress until the
// run is done, or until it is sealed if the plan does not wait. sealed gives the revision of the sealed run.
func (l *Leader) supervise(ctx context.Context, monitor *kv.Monitor, sealed <-chan kv.Revision) error {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	dog := watchdog{leader: l, monitor: monitor, next: time.Now().Add(watchdogEvery)}
	var sealedAt kv.Revision
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case sealedAt = <-sealed:
		case <-l.Migration.settled:
		case <-ticker.C:
		}
		if err := l.refresh(ctx, monitor, sealedAt, dog.replicas); err != nil {
			return err
		}
		switch phase := monitor.Run.Phase; {
		case phase == kv.Stopped:
			return errors.New("the run was stopped: " + monitor.Run.Reason)
		case phase == kv.Done, l.plan.NoWait && phase == kv.Sealed:
			return nil
		case !l.plan.NoWait:
			if err := dog.check(ctx); err != nil {
				return err
			}
		}
	}
}

// refresh reads what the replicas have settled, and stores what follows from it: a checkpoint, or the end of the run.
func (l *Leader) refresh(ctx context.Context, monitor *kv.Monitor, atLeast kv.Revision, replicas []*lease.Replica) error {
	if cause, ok := l.Migration.unstoppedErrors.LoadAndDelete(monitor.Run.ID); ok {
		return cause.(error)
	}
	if err := monitor.Refresh(ctx, atLeast); err != nil {
		return err
	}
	if progress := l.backlog.update(monitor); progress != nil {
		_, err := l.update(ctx, func(run *kv.Run) {
			// SaveScanEnd may have finished the scan since.
			if run.Phase == kv.Sealed || run.Reached == nil {
				run.State.SaveProgress(progress)
			}
		})
		if err != nil && !errors.Is(err, kv.ErrEnded) {
			return err
		}
	}
	if l.plan.Progress != nil {
		report := l.report(monitor)
		report.Unsettled = Unsettled(monitor, append(replicas, l.Migration.Heartbeat.Self()))
		l.plan.Progress(report)
	}
	return l.Migration.EndIfDone(ctx, monitor)
}

// countServing counts the processes that can take the run's batches, and gives one whose definition differs.
func (l *Leader) countServing(replicas []*lease.Replica) (matching int, other *lease.Replica) {
	if l.plan.ServeBatches != nil || l.Migration.Heartbeat.Serves(l.queue.Subject) {
		matching++
	}
	for _, r := range replicas {
		if fingerprint, serves := r.Serves[l.queue.Subject]; fingerprint == l.Migration.Fingerprint {
			matching++
		} else if serves || r.Program == "processor" && len(r.Serves) > 0 {
			other = r
		}
	}
	return matching, other
}

// A watchdog looks now and then for a reason why the backlog would never be settled.
type watchdog struct {
	leader  *Leader
	monitor *kv.Monitor
	next    time.Time
	// replicas are the other processes, as of the last check.
	replicas []*lease.Replica
	// mismatched is the first heartbeat seen of a replica that differs, while none matches.
	mismatched *lease.Replica
	// emptyChecks counts the checks in a row that found the queue empty.
	emptyChecks   int
	loggedWaiting bool
}

func (w *watchdog) check(ctx context.Context) error {
	if w.leader.backlog.len() == 0 || time.Now().Before(w.next) {
		return nil
	}
	w.next = time.Now().Add(watchdogEvery)
	if err := w.checkReplicas(ctx); err != nil {
		return err
	}
	return w.checkQueue(ctx)
}

// checkReplicas fails if the only replicas have another definition, and one of them has shown that it is alive.
func (w *watchdog) checkReplicas(ctx context.Context) (err error) {
	w.replicas, err = w.leader.Migration.Heartbeat.Replicas(ctx)
	matching, other := w.leader.countServing(w.replicas)
	switch {
	case err != nil:
		return err
	case matching > 0:
		w.mismatched = nil
	case other == nil && !w.loggedWaiting:
		w.loggedWaiting = true
		slog.Info("waiting for a processor; start one with the same definition and namespace", "migration", w.leader.Migration.Name)
	case other == nil:
	case w.mismatched == nil || w.mismatched.ID != other.ID || w.mismatched.Epoch != other.Epoch:
		// A new epoch follows an outage, after which those that match may not be back yet.
		w.mismatched = other
	case other.LastBeat.Sub(w.mismatched.LastBeat) > 2*watchdogEvery:
		return fmt.Errorf("no replica has this definition: %s differs in the migration, its schema files, vars or destination settings. "+
			"Restart the processors with the same ones", other.Holder)
	}
	return nil
}

// checkQueue fails if the queue of a sealed run stays empty while batches are not settled.
func (w *watchdog) checkQueue(ctx context.Context) error {
	last, err := w.leader.queue.Last(ctx)
	if err != nil || last > 0 || w.monitor.Run.Phase != kv.Sealed {
		w.emptyChecks = 0
		return err
	}
	w.emptyChecks++
	if w.emptyChecks <= 3 {
		return nil
	}
	if err := w.monitor.Sync(ctx); err != nil || w.monitor.Finished() || !w.monitor.Run.Live() {
		return err
	}
	return errors.New("batches were removed from the queue before they were processed; run again")
}
