package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/index"

	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
)

// A Plan is a run that is about to be led.
type Plan struct {
	// Run gives the kind, the options and the lowest number. Its Retries has blocked items tried
	// again even if no destination has constraints.
	Run    kv.Run
	Rebind bool
	// NoWait returns once every batch is queued.
	NoWait bool
	// Window says that the run is one of the many that a follower opens. They share one entry in the history.
	Window bool
	// Discards says that the work replaces all tracking, which may therefore be damaged.
	Discards bool
	// Partial, if set, reports whether the work is about few items, and needs to be shown only the unfinished ones.
	Partial func(kv.MigrationState) bool
	// Tracked is called for all tracking as by Store.Glance, once nothing else can change it. An unfinished item may come twice, and so
	// may any if Repaired says so.
	Tracked func(kv.Change) error
	// Work then finds what is to be done, and adds it to the run.
	Work func(context.Context, *Leader) error
	// Done, if set, is called once the run is done.
	Done func(context.Context, *Leader) error
	Hooks
}

// Hooks are optional calls back to whoever asked for a run.
type Hooks struct {
	// Serve starts this process's own roles, and gives the function that ends them. It is
	// called once the run is open, so that a run that is refused writes nothing.
	Serve func() (stop func())
	// ServeBatches is Serve for the workers that take the run's batches. It is called before the first is queued.
	ServeBatches func() (stop func())
	// Progress is called often, one call at a time.
	Progress func(Report)
}

// A Report is the progress or the result of a run.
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
	// Unsettled is set only in a report of progress. See [Unsettled].
	Unsettled int
	// Unmatched lists the identities or subjects that were asked for, and that no item has.
	Unmatched []string
}

// Advanced is how far a progress bar has come.
func (r Report) Advanced() int { return r.Processed() + r.Unsettled }

// A Leader queues the work of the run that this process opened. Only the goroutine of Plan.Work may use it.
type Leader struct {
	Migration *Migration
	// Run is the run as it was when work began. Read its options and state here, and its ledger in settled.
	Run *kv.Run
	// SawAll says that Plan.Tracked was shown all tracking, and Repaired that lost records were then taken out of it.
	SawAll, Repaired bool
	// Skipped, if Work sets it, replaces the count that `status` shows.
	Skipped *int
	// FinishedScan, if Work sets it, is the scan that the run finishes.
	FinishedScan *kv.Scan

	plan    Plan
	queue   *events.Queue
	batcher batcher
	// stopWorkers ends those that Plan.ServeBatches has started.
	stopWorkers func()
	summary     *trackingSummary
	// index is nil until it is needed.
	index   *index.Index
	blocked blockedItems
	// postponing lists those that have made undos wait for blocked items.
	postponing []*InUse
	// settled is the run as it was stored when no batch was last out, and passBegan its position at the start of the current pass.
	settled   *kv.Run
	passBegan kv.Position
	// afterCrash says that the previous run was cut off while it may have been writing.
	afterCrash bool

	// The rest is shared with supervise.
	backlog backlog
	// finishing says that all items are found, though the run is not sealed.
	finishing atomic.Bool
	mu        sync.Mutex
	// counts are of the items that the leader has seen. The claims count what became of those that it queued.
	counts kv.Counts
}

// Lead opens a run and sees it to its end. Whatever goes wrong, it leaves the run stopped
// with nothing in flight, as far as NATS allows. The report is valid beside an error.
func (m *Migration) Lead(ctx context.Context, plan Plan) (Report, error) {
	run := plan.Run
	run.ID = nuid.Next()
	defer m.Heartbeat.Lead(run.ID)()
	previous, err := m.open(ctx, &run, plan)
	if err != nil {
		return Report{Name: m.Name, Kind: run.Kind, Phase: kv.Stopped}, err
	}
	defer m.Heartbeat.Doing(fmt.Sprintf("leading %s run %d of %s", run.Kind, run.Number, m.Name))()
	if plan.Serve != nil {
		defer plan.Serve()()
	}

	l := &Leader{
		Migration: m, Run: &run, plan: plan, queue: m.Queue(run.Kind), settled: new(run), stopWorkers: func() {},
		afterCrash: mayHaveUntrackedWrites(previous), backlog: backlog{batches: map[int]queuedBatch{}},
	}
	defer func() { l.stopWorkers() }()
	defer l.PutIndexAside()
	// The monitor gets a copy, since it changes on another goroutine.
	monitor := m.Store.Monitor(new(run))
	monitor.SkipsDamage = plan.Discards
	err = l.workAndSupervise(ctx, monitor, previous)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		l.abort(ctx, monitor, err)
	} else if monitor.Run.Phase == kv.Done {
		l.settled = monitor.Run
		err = l.afterDone(ctx)
	}
	report := l.report(monitor)
	m.publishResult(ctx, monitor.Run, report.Counts)
	return report, err
}

// afterDone frees the room of what the run has outdated. What it cannot free, the next run does.
func (l *Leader) afterDone(ctx context.Context) error {
	if l.plan.Done != nil {
		// After a conflict, a later run has opened, and sees to whatever this one has left.
		if err := l.plan.Done(ctx, l); err != nil && !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
	err := errors.Join(l.sweepFailures(ctx), l.unlessDiscarded(l.compact(ctx)))
	if errors.Is(err, kv.ErrDamaged) {
		return err
	}
	if err != nil && !errors.Is(err, kv.ErrEnded) && ctx.Err() == nil {
		slog.Warn("outdated tracking and failures take up room until the next run", "migration", l.Migration.Name, "error", err)
	}
	return nil
}

// workAndSupervise runs both side by side. An error of either ends the other.
func (l *Leader) workAndSupervise(ctx context.Context, monitor *kv.Monitor, previous *kv.Run) error {
	ctx, cancel := context.WithCancelCause(ctx)
	supervised := make(chan error, 1)
	sealed := make(chan kv.Revision, 1)
	go func() {
		err := l.supervise(ctx, monitor, sealed)
		cancel(err)
		supervised <- err
	}()
	run, err := l.work(ctx, previous)
	switch {
	case err == nil:
		sealed <- run.Revision()
	case !errors.Is(err, kv.ErrEnded):
		cancel(err)
	default:
		// Why a run has ended is left for supervise to find, which would wait for ever if it has not.
		if err := l.Migration.Store.Stop(ctx, l.Run.ID, "another process got in its way; run it again"); err != nil {
			cancel(err)
		}
	}
	if <-supervised == nil {
		return nil
	}
	return context.Cause(ctx)
}

// work queues all that the plan finds to do, and gives the sealed run.
func (l *Leader) work(ctx context.Context, previous *kv.Run) (*kv.Run, error) {
	if err := l.unlessDiscarded(l.takeOver(ctx, previous)); err != nil {
		return nil, err
	}
	if err := l.prepare(ctx); err != nil {
		return nil, err
	}
	if err := l.haltFollower(ctx); err != nil {
		return nil, err
	}
	if l.Run.Kind.Batched() {
		if err := l.ensureVault(ctx); err != nil {
			return nil, err
		}
		if err := l.startBatcher(ctx); err != nil {
			return nil, err
		}
	}
	workErr := l.plan.Work(ctx, l)
	// Blocked items count as failed even if the work has failed.
	countErr := l.countBlocked()
	if err := cmp.Or(workErr, countErr); err != nil {
		return nil, err
	}
	if err := l.Flush(ctx); err != nil {
		return nil, err
	}
	return l.update(ctx, l.seal)
}

// unlessDiscarded gives err, unless that is about damage to tracking which the run replaces.
func (l *Leader) unlessDiscarded(err error) error {
	if l.plan.Discards && errors.Is(err, kv.ErrDamaged) {
		return nil
	}
	return err
}

// seal says that every batch is in the queue. Whoever sees the last one settled then ends the run.
func (l *Leader) seal(run *kv.Run) {
	run.Phase, run.Batches = kv.Sealed, l.Batches()
	run.Counts, run.Reached = l.Counts(), l.FinishedScan
	if l.Skipped != nil {
		run.State.SetSkipped(*l.Skipped)
	}
}

// abort stops the run, and waits for what is in flight. It ignores errors, since the next run takes over whatever is left.
func (l *Leader) abort(ctx context.Context, monitor *kv.Monitor, cause error) {
	m, reason := l.Migration, cause.Error()
	if ctx.Err() != nil {
		reason = "interrupted"
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	last, _ := l.queue.Last(ctx)
	_ = l.saveCounts(ctx)
	if m.Store.Stop(ctx, l.Run.ID, reason) != nil || m.awaitClaims(ctx, monitor) != nil {
		return
	}
	_ = m.Store.Account(ctx, monitor)
	// The batches up to last are this run's only if it is still the latest.
	if latest, err := m.Store.Run(ctx); err == nil && latest.ID == l.Run.ID {
		_ = l.queue.Clear(ctx, last)
	}
}

// update changes the stored run, or gives kv.ErrEnded. It leaves l.Run as it is.
func (l *Leader) update(ctx context.Context, change func(*kv.Run)) (*kv.Run, error) {
	return l.Migration.Store.Update(ctx, l.Run.ID, change)
}

// ChangeState stores a change to the migration's state, or gives kv.ErrEnded. It leaves l.Run as it is.
func (l *Leader) ChangeState(ctx context.Context, change func(*kv.MigrationState)) error {
	_, err := l.update(ctx, func(run *kv.Run) { change(&run.State) })
	return err
}

func (l *Leader) saveCounts(ctx context.Context) error {
	_, err := l.update(ctx, func(run *kv.Run) { run.Counts = l.Counts() })
	return err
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
	counts := l.counts
	// Counting a failure changes them in place.
	counts.Causes = slices.Clone(counts.Causes)
	return counts
}

func (l *Leader) report(monitor *kv.Monitor) Report {
	run := monitor.Run
	r := Report{Name: l.Migration.Name, Run: run.Number, Kind: run.Kind, Phase: run.Phase, Paused: run.Paused, Counts: l.Counts()}
	r.Add(monitor.Totals().Counts)
	if r.Phase == kv.Discovering && l.finishing.Load() {
		r.Phase = kv.Sealed
	}
	return r
}
