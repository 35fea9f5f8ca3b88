package coord

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

// MaxOrderedPasses is how many passes follow references level by level, before the rest are
// taken as one cycle. A long chain would otherwise cost a pass for each item.
const MaxOrderedPasses = 32

// A queuedBatch is a batch that is not yet settled.
type queuedBatch struct {
	bytes int
	// after is the number of entries in the batches before it.
	after int
}

// A checkpoint is a scan's progress, which holds once so many entries are settled.
type checkpoint struct {
	entries  int
	progress *kv.Progress
}

// EndPass ends a pass: it waits until all that was added is settled, and passes on the tracking
// that has changed. An identity may then be added again.
func (l *Leader) EndPass(ctx context.Context, changed func(kv.Change) error) error {
	if err := l.awaitBatches(ctx); err != nil {
		return err
	}
	run, err := l.nextPass(ctx)
	if err != nil {
		return err
	}
	from := l.passBegan
	if l.passBegan = run.Revision(); changed == nil {
		return nil
	}
	return l.Migration.Store.Skim(ctx, from, changed)
}

// PassBegan is the revision up to which Settle has passed on changes.
func (l *Leader) PassBegan() kv.Revision { return l.passBegan }

func (l *Leader) awaitBatches(ctx context.Context) error {
	err := l.Flush(ctx)
	for err == nil && l.busy() {
		err = retry.Sleep(ctx, pollEvery/5)
	}
	return err
}

// nextPass shows replicas what is settled, since they read tracking as of the run's revision.
func (l *Leader) nextPass(ctx context.Context) (*kv.Run, error) {
	return l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) { run.Passes++ })
}

func (l *Leader) batchCounts() kv.Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.settled
}

func (l *Leader) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queued) > 0
}

// Checkpoint has a scan's progress stored once the first so many entries of the run are settled.
func (l *Leader) Checkpoint(entries int, progress kv.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checkpoints = append(l.checkpoints, checkpoint{entries, &progress})
}

// SaveScanEnd records now that the source was read to its end, so that dependents may start.
// With all, every item is settled too, and the scan is finished.
func (l *Leader) SaveScanEnd(ctx context.Context, all bool) error {
	_, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) {
		if all {
			run.Reached = l.FinishedScan
			run.State.FinishScan(l.FinishedScan)
		} else {
			run.State.AllowDependents()
		}
	})
	return err
}

// saveProgress forgets the batches that are settled, and stores the last checkpoint that holds.
func (l *Leader) saveProgress(ctx context.Context, ledger *kv.Monitor) error {
	l.mu.Lock()
	l.settled = ledger.Totals().Counts
	settled := l.entries
	for number, batch := range l.queued {
		if ledger.BatchComplete(number) {
			delete(l.queued, number)
		} else {
			settled = min(settled, batch.after)
		}
	}
	var progress *kv.Progress
	for len(l.checkpoints) > 0 && l.checkpoints[0].entries <= settled {
		progress, l.checkpoints = l.checkpoints[0].progress, l.checkpoints[1:]
	}
	l.mu.Unlock()
	if progress == nil {
		return nil
	}
	_, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) {
		// Reach may have come between.
		if run.Phase == kv.Sealed || run.Reached == nil {
			run.State.SaveProgress(progress)
		}
	})
	if errors.Is(err, kv.ErrEnded) {
		return nil
	}
	return err
}
