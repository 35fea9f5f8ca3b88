package coord

import (
	"context"
	"sync"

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
	from := l.passBegan
	l.passBegan = l.settled.Ledger.Position
	if changed == nil {
		return nil
	}
	return l.Migration.Store.Skim(ctx, from, changed)
}

// Finishing says that all items are found, though the leader has more to queue or to wait for.
func (l *Leader) Finishing(ctx context.Context) error {
	if err := l.Flush(ctx); err != nil {
		return err
	}
	l.finishing.Store(true)
	counts := l.Counts()
	counts.Add(l.backlog.claimCounts())
	if l.backlog.len() == 0 && counts.Pending() == 0 {
		return nil
	}
	// So that `status` knows how much is pending.
	return l.saveCounts(ctx)
}

// PassBegan is the position at the last EndPass, or at the start of the work.
func (l *Leader) PassBegan() kv.Position { return l.passBegan }

// awaitBatches also stores the ledger, so that the index and scans have all that is settled.
func (l *Leader) awaitBatches(ctx context.Context) error {
	err := l.Flush(ctx)
	for err == nil && l.backlog.len() > 0 {
		err = retry.Sleep(ctx, pollEvery/5)
	}
	if err != nil || l.settled.Ledger.Settled == l.Run.SlotOf(l.Batches()) {
		return err
	}
	run, err := l.update(ctx, func(run *kv.Run) { run.Advance(l.backlog.lastSettled()) })
	if err == nil {
		l.settled = run
	}
	return err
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

// A backlog is the batches of a run that are queued and not yet settled. The leader's work adds
// to it and its supervisor takes from it, each on its own goroutine.
type backlog struct {
	mu sync.Mutex
	// batches is by slot, and entries counts those of all batches so far.
	batches     map[int]queuedBatch
	entries     int
	checkpoints []checkpoint
	// counts sums the run's claims, and settled the slots that are final.
	counts  kv.Counts
	settled kv.Checkpoint
}

type queuedBatch struct {
	era   uint64
	bytes int
	// entriesBefore is the number of entries in the batches before it.
	entriesBefore int
}

// A checkpoint is a scan's progress, which holds once so many entries are settled.
type checkpoint struct {
	entries  int
	progress *kv.Progress
}

func (b *backlog) add(era uint64, slot, entries, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batches[slot] = queuedBatch{era, bytes, b.entries}
	b.entries += entries
}

func (b *backlog) len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.batches)
}

// hasRoom reports whether a batch of this size fits beside the others. The first always does.
func (b *backlog) hasRoom(bytes int, capacity int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, batch := range b.batches {
		bytes += batch.bytes
	}
	return len(b.batches) == 0 || capacity <= 0 || int64(bytes) <= capacity
}

func (b *backlog) claimCounts() kv.Counts {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counts
}

func (b *backlog) lastSettled() kv.Checkpoint {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settled
}

// update forgets the batches that are settled, and gives the last checkpoint that now holds, if any.
func (b *backlog) update(monitor *kv.Monitor) (progress *kv.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts, b.settled = monitor.Totals().Counts, monitor.Checkpoint()
	settled := b.entries
	for slot, batch := range b.batches {
		if monitor.Final(batch.era, slot) {
			delete(b.batches, slot)
		} else {
			settled = min(settled, batch.entriesBefore)
		}
	}
	for len(b.checkpoints) > 0 && b.checkpoints[0].entries <= settled {
		progress, b.checkpoints = b.checkpoints[0].progress, b.checkpoints[1:]
	}
	return progress
}

// Checkpoint has a scan's progress stored once the first so many entries of the run are settled.
func (l *Leader) Checkpoint(entries int, progress kv.Progress) {
	l.backlog.mu.Lock()
	defer l.backlog.mu.Unlock()
	l.backlog.checkpoints = append(l.backlog.checkpoints, checkpoint{entries, &progress})
}
