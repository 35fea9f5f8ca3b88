package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
)

// A Plan is a run that is about to be led.
type Plan struct {
	// Run gives the kind, the options and the least number. Retries asks for them where the destinations alone need none.
	Run    kv.Run
	Rebind bool
	// NoWait returns once every batch is queued.
	NoWait bool
	// Tracked is shown all tracking but its Fields, once nothing else can change it. A lagging NATS replica
	// may show an earlier value of a key first.
	Tracked func(context.Context, kv.Change) error
	// Work then finds what is to be done, and adds it to the run.
	Work func(context.Context, *Leader) error
	Hooks
}

// Hooks are optional calls back to whoever asked for a run.
type Hooks struct {
	// Serve starts this process's own workers, and gives the function that ends them. It is
	// called once the run is open, so that a run that is refused writes nothing.
	Serve func() (stop func())
	// Progress is called often, one call at a time.
	Progress func(Report)
}

// A Report is where a run stands.
type Report struct {
	Name   string
	Run    int
	Kind   kv.Kind
	Phase  kv.Phase
	Paused bool
	kv.Counts
	// Unmet lists the fields that the mapping reads and no item had.
	Unmet []string
	// NotLookedAt names the related sources whose changes an incremental run could not see.
	NotLookedAt []string
}

// An StoppedError error says that the run was stopped by another process or a replica.
type StoppedError struct{ Reason string }

func (e *StoppedError) Error() string { return "the run was stopped: " + e.Reason }

// A Leader is the process that opened a run.
type Leader struct {
	Migration *Migration
	// Run is the run as it was when work began.
	Run *kv.Run
	// Skipped, if Work sets it, replaces the count that `status` shows.
	Skipped *int
	// FinishedScan, if Work sets it, is the scan that the run finishes.
	FinishedScan *kv.Scan

	plan    Plan
	queue   *events.Queue
	batcher batcher
	pacer   *kv.Pacer
	// passBegan is the run's revision at the start of the current pass.
	passBegan kv.Revision
	blocked   blockedItems
	// finishing says that all items are found, though the run is not sealed.
	finishing atomic.Bool
	// afterCrash says that the previous run was cut off while it may have been writing.
	afterCrash bool

	mu sync.Mutex
	// counts are of the items that the leader has seen.
	counts kv.Counts
	queued map[int]queuedBatch
	// entries counts those of all batches so far.
	entries     int
	checkpoints []checkpoint
	// settled sums the claims of the run.
	settled kv.Counts
}

// Lead opens a run and sees it to its end. Whatever goes wrong, it leaves the run stopped
// with nothing in flight, as far as NATS allows. The report is valid beside an error.
func (m *Migration) Lead(ctx context.Context, plan Plan) (Report, error) {
	run := plan.Run
	run.ID = nuid.Next()
	defer m.Heartbeat.Lead(run.ID)()
	l := &Leader{Migration: m, Run: &run, plan: plan, queue: m.Queue(run.Kind), pacer: kv.NewPacer(), queued: map[int]queuedBatch{}}
	previous, err := m.open(ctx, &run, plan.Rebind)
	if err != nil {
		return Report{Name: m.Name, Kind: run.Kind, Phase: kv.Stopped}, err
	}
	defer m.Heartbeat.Doing(fmt.Sprintf("leading %s run %d of %s", run.Kind, run.Number, m.Name))()

	if plan.Serve != nil {
		defer plan.Serve()()
	}
	l.afterCrash = mayHaveUntrackedWrites(previous)
	opened := run
	ledger := m.Store.MonitorAfter(&opened, previous)
	err = l.lead(ctx, previous, ledger)
	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = l.abort(ctx, ledger, err)
	}
	return l.report(ledger), err
}

func (l *Leader) lead(ctx context.Context, previous *kv.Run, ledger *kv.Monitor) error {
	if err := l.takeOver(ctx, previous, ledger); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	followed := make(chan error, 1)
	sealed := make(chan kv.Revision, 1)
	go func() {
		err := l.monitor(ctx, ledger, sealed)
		cancel(err)
		followed <- err
	}()
	if err := l.fill(ctx, sealed); err != nil && !errors.Is(err, kv.ErrEnded) {
		cancel(err)
	}
	if <-followed == nil {
		return nil
	}
	return context.Cause(ctx)
}

// takeOver makes sure that nothing of earlier runs can still reach the destinations.
func (l *Leader) takeOver(ctx context.Context, previous *kv.Run, ledger *kv.Monitor) error {
	if err := l.Migration.awaitClaims(ctx, ledger); err != nil {
		return err
	}
	if err := l.Migration.awaitLateWrites(ctx, ledger); err != nil || previous.Number == 0 {
		return err
	}
	totals := ledger.TotalsOf(previous.Number)
	if previous.ClaimCounts != nil {
		totals.Counts = *previous.ClaimCounts
	}
	if previous.Counts.Add(totals.Counts); previous.Phase == kv.Sealed && totals.Complete == previous.Batches {
		previous.Phase = kv.Done
	} else if previous.Live() {
		previous.Phase, previous.Reason = kv.Stopped, fmt.Sprintf("run %d took over", l.Run.Number)
	}
	previous.Counts.Read = max(previous.Counts.Read, previous.Counts.Processed())
	return l.Migration.Store.Archive(ctx, previous)
}

// fill scans tracking, has the plan queue its work, and seals the run.
func (l *Leader) fill(ctx context.Context, sealed chan<- kv.Revision) (err error) {
	if err := l.prepare(ctx); err != nil {
		return err
	}
	if err := l.startBatcher(ctx); err != nil {
		return err
	}
	err = l.plan.Work(ctx, l)
	if err := cmp.Or(err, l.countBlocked()); err != nil {
		return err
	}
	if err := l.Flush(ctx); err != nil {
		return err
	}
	run, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) {
		run.Phase, run.Batches, run.Counts, run.Reached = kv.Sealed, l.batcher.batches, l.Counts(), l.FinishedScan
		if l.Skipped != nil {
			run.State.SetSkipped(*l.Skipped)
		}
	})
	if err == nil {
		sealed <- run.Revision()
	}
	return err
}

// abort stops the run, waits for what is in flight, and gives the error to report.
func (l *Leader) abort(ctx context.Context, ledger *kv.Monitor, cause error) error {
	reason := cause.Error()
	if ctx.Err() != nil {
		reason = "interrupted"
	}
	// Whatever is still held after this, the next run takes over.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	last, _ := l.queue.Last(ctx)
	_, _ = l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) { run.Counts = l.Counts() })
	if l.Migration.Store.Stop(ctx, l.Run.ID, reason) != nil {
		return cause
	}
	if l.Migration.awaitClaims(ctx, ledger) == nil {
		// Only while this is still the latest run are the batches up to there its own.
		if latest, err := l.Migration.Store.Run(ctx); err == nil && latest.ID == l.Run.ID {
			_ = l.queue.Clear(ctx, last)
		}
	}
	return cause
}

// ChangeState stores a change to the migration's state, or gives kv.ErrEnded. It leaves l.Run as it is.
func (l *Leader) ChangeState(ctx context.Context, change func(*kv.MigrationState)) error {
	_, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) { change(&run.State) })
	return err
}

// NoteKeysChanged must come before the run deletes or changes keys, so that referrers are mapped again even if it dies half way.
func (l *Leader) NoteKeysChanged(ctx context.Context) error {
	return l.ChangeState(ctx, func(s *kv.MigrationState) { s.NoteKeysChanged(l.Run.Number) })
}

// Count changes the leader's own counts.
func (l *Leader) Count(change func(*kv.Counts)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.counts)
}

// Counts gives the leader's own counts.
func (l *Leader) Counts() kv.Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

func (l *Leader) report(ledger *kv.Monitor) Report {
	r := Report{Name: l.Migration.Name, Run: ledger.Run.Number, Kind: ledger.Run.Kind, Phase: ledger.Run.Phase, Paused: ledger.Run.Paused, Counts: l.Counts()}
	r.Add(ledger.Totals().Counts)
	if r.Phase == kv.Discovering && l.finishing.Load() {
		r.Phase = kv.Sealed
	}
	return r
}
