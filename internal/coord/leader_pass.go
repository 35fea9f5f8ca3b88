package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

// MaxOrderedPasses is how many passes follow references level by level, before the rest are
// taken as one cycle. A long chain would otherwise cost a pass for each item.
const MaxOrderedPasses = 32

// EndPass waits until all that was added is settled. An identity may then be added again.
// changed, unless it is nil, is given the tracking that the pass has changed.
func (l *Leader) EndPass(ctx context.Context, changed func(kv.Change) error) error {
	if err := l.awaitBatches(ctx); err != nil {
		return err
	}
	run, err := l.nextPass(ctx)
	if err != nil {
		return err
	}
	from := l.passBegan
	l.passBegan = run.Revision()
	if changed == nil {
		return nil
	}
	return l.Migration.Store.Skim(ctx, from, changed)
}

// PassBegan is the revision of the last EndPass, or of the start of the work.
func (l *Leader) PassBegan() kv.Revision { return l.passBegan }

func (l *Leader) awaitBatches(ctx context.Context) error {
	err := l.Flush(ctx)
	for err == nil && l.backlog.len() > 0 {
		err = retry.Sleep(ctx, pollEvery/5)
	}
	return err
}

// nextPass gives the run a new revision, since replicas read tracking as of that, and must see what is settled.
func (l *Leader) nextPass(ctx context.Context) (*kv.Run, error) {
	return l.update(ctx, func(run *kv.Run) { run.Passes++ })
}

// SaveScanEnd records now that the source was read to its end, so that dependents may start.
// With allSettled, FinishedScan is stored too.
func (l *Leader) SaveScanEnd(ctx context.Context, allSettled bool) error {
	_, err := l.update(ctx, func(run *kv.Run) {
		if allSettled {
			run.Reached = l.FinishedScan
			run.State.FinishScan(l.FinishedScan)
		} else {
			run.State.AllowDependents()
		}
	})
	return err
}
