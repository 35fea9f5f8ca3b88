package coord

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxRetryPasses bounds RetryBlocked. A chain of unique values in random order frees only a few in each pass.
const maxRetryPasses = 200

// blockedItems is the items that failed because another record was in their way, as with a unique value or a
// foreign key. Their failures are stored at once, but counted only at the end of the run.
type blockedItems struct {
	// items is by token.
	items map[string]*tracking.Item
	// position is how far tracking has been read for them, and changes how many records had changed by then.
	position kv.Position
	changes  int
	// tried says that they have been retried, and changesAtTry what changes was then.
	tried        bool
	changesAtTry int
	// batches is how many the last retry took, and inFlight says that it is not settled yet.
	batches  int
	inFlight bool
}

// retriesBlocked reports whether the run tries blocked items again, given that it began with records.
func (l *Leader) retriesBlocked() bool {
	constrained := slices.ContainsFunc(l.Migration.Targets, func(t *Target) bool { return t.Transacts || t.Def.Info.ChecksReferrers })
	return (constrained || l.plan.Run.Retries) && l.Run.Kind.Batched() && !l.plan.NoWait
}

// RetryBlocked waits for all work, and calls add with the blocked items for as long as that frees any.
// It also queues the undos that have waited for those. Every run that has Retries must end with it.
func (l *Leader) RetryBlocked(ctx context.Context, add func(context.Context, []*tracking.Item) error) error {
	if !l.Run.Retries {
		return nil
	}
	for {
		if err := l.retryWhileFreed(ctx, add); err != nil {
			return err
		}
		if added, err := l.addPostponed(ctx); err != nil || !added {
			return err
		}
	}
}

func (l *Leader) retryWhileFreed(ctx context.Context, add func(context.Context, []*tracking.Item) error) error {
	b, shuffled := &l.blocked, false
	for pass := 0; ; pass++ {
		if err := l.findBlocked(ctx); err != nil || len(b.items) == 0 || pass == maxRetryPasses {
			return err
		}
		items := l.retriable()
		// Items that have records may be in each other's way, though nothing else has changed.
		mutual := haveRecords(items)
		switch {
		case b.changes > b.changesAtTry, mutual && !b.tried:
			shuffled = false
		case mutual && b.batches > 1 && pass > 0 && !shuffled:
			// Another order brings some pairs into one batch.
			shuffled = true
			rand.New(rand.NewPCG(uint64(pass), 0)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		default:
			return nil
		}
		b.changesAtTry, b.tried, b.inFlight = b.changes, true, true
		if err := l.retryInFullBatches(ctx, items, add); err != nil {
			return err
		}
	}
}

// retryInFullBatches uses as few batches as it can, since a destination can swap values only within one.
func (l *Leader) retryInFullBatches(ctx context.Context, items []*tracking.Item, add func(context.Context, []*tracking.Item) error) error {
	shares, before := l.batcher.shares, l.Batches()
	defer func() { l.batcher.shares, l.blocked.batches = shares, l.Batches()-before }()
	l.batcher.shares = 1
	if err := add(ctx, items); err != nil {
		return err
	}
	return l.Flush(ctx)
}

func haveRecords(items []*tracking.Item) bool {
	return slices.ContainsFunc(items, func(t *tracking.Item) bool { return len(t.Records) > 0 })
}

// ResetRetries has the next RetryBlocked try again, since other migrations may have changed their records.
func (l *Leader) ResetRetries() { l.blocked.tried = false }

// Blocked lists the items that the last RetryBlocked left blocked, in the order in which they failed.
func (l *Leader) Blocked() []*tracking.Item {
	return slices.SortedFunc(maps.Values(l.blocked.items), func(a, b *tracking.Item) int { return cmp.Compare(a.Error.Seq, b.Error.Seq) })
}

// findBlocked waits until all is settled, and brings the list of blocked items up to date.
func (l *Leader) findBlocked(ctx context.Context) error {
	if err := l.Finishing(ctx); err != nil {
		return err
	}
	if err := l.awaitBatches(ctx); err != nil {
		return err
	}
	b, counts := &l.blocked, l.backlog.claimCounts()
	// These are the outcomes that may have got a record out of another's way.
	b.changes = counts.Updated + counts.Pruned + counts.Deleted + counts.Restored
	b.inFlight = false
	if counts.Deferred == 0 {
		return nil
	}
	if b.items == nil {
		b.items, b.position = map[string]*tracking.Item{}, l.Run.Ledger.Position
	}
	from := b.position
	b.position = l.settled.Ledger.Position
	return l.Migration.Store.Skim(ctx, from, func(change kv.Change) error {
		l.noteRetried(change)
		delete(b.items, change.Token)
		if t := change.Tracking; t != nil && t.Error != nil && t.Error.Blocked {
			dropValues(t)
			b.items[change.Token] = t
		}
		return nil
	})
}

// countBlocked counts the items that stay blocked as failed.
func (l *Leader) countBlocked() error {
	if l.blocked.inFlight {
		return nil
	}
	blocked := l.Blocked()
	if l.blocked.batches > 1 && haveRecords(blocked) {
		slog.Warn("if the blocked items pass unique values on in one ring, it is too long for one transaction; give one of them a spare value for a run",
			"migration", l.Migration.Name, "items", len(blocked), "most_in_a_transaction", l.batcher.maxSize)
	}
	l.Count(func(c *kv.Counts) {
		for _, t := range blocked {
			// An orphan counts as read only if it fails.
			if t.Error.Undo && l.Run.Kind != kv.Rollback {
				c.Read++
			}
			c.Fail(t.Identity.String(), &t.Error.Failure)
		}
	})
	failed := l.backlog.claimCounts().Failed + len(blocked)
	if most := l.Run.MaxFailures; most != nil && len(blocked) > 0 && failed > *most {
		return fmt.Errorf("%d items failed, more than the ceiling of %d that max_failures sets", failed, *most)
	}
	return nil
}

// RetryEntry is the entry that tries a blocked item once more. A write needs its payload too.
func (l *Leader) RetryEntry(t *tracking.Item) events.Entry {
	return events.Entry{Identity: t.Identity, Version: t.Version, Known: true, Again: true, Prune: t.Error.Undo && l.Run.Kind != kv.Rollback}
}
