package kv

import (
	"context"

	"github.com/jetferry/jetferry/internal/tracking"
)

// A follower runs for days, and a compaction holds it up. So it compacts seldom, and keeps only the latest of the items that it has pruned.
const (
	windowsGrowth    = 4
	windowsFragments = 8
	keptPruned       = 100_000
)

// tracked counts the items that are not pruned, once the run is done.
func (r *Run) tracked() int {
	counts := r.Counts
	counts.Add(*r.ClaimCounts)
	return counts.States.Total()
}

func (r *Run) windowsAreWasteful() bool {
	l := &r.Ledger
	return r.ClaimCounts != nil && (l.fragmented(windowsFragments) || l.Entries >= windowsGrowth*max(l.Compacted, r.tracked(), MaxItems))
}

func (b *bucket) compactWindows(ctx context.Context, run *Run) (*Run, error) {
	l := &run.Ledger
	excess := l.Live - run.tracked() - keptPruned
	return b.Replace(ctx, run, func(add func(tracking.Entry) error) error {
		return live(ctx, b, span{l, Position{}, l.Settled, false}, func(entry tracking.Entry) error {
			if excess > 0 && prunedSince(entry, run.Series) {
				excess--
				return nil
			}
			return add(entry)
		})
	})
}

// prunedSince reports whether an item has no record left, and that run or later ones gave them all up.
func prunedSince(entry tracking.Entry, run int) bool {
	if entry.State() != tracking.Pruned {
		return false
	}
	t, err := entry.Skim()
	if err != nil {
		return false
	}
	for _, r := range t.Records {
		if r.State.Held() || r.LastRun() < run {
			return false
		}
	}
	return true
}
