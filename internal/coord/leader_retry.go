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

// maxRetries bounds the passes of one Retry. A chain of unique values in random order frees only a few in each.
const maxRetries = 200

// blockedItems is the items that another record has blocked. Their failures are stored, and counted only at the end of the run.
type blockedItems struct {
	items map[string]*tracking.Item
	// revision is how far tracking has been read for them, and seen the batches' counts at that time.
	revision kv.Revision
	seen     kv.Counts
	// triedAt is how many records had changed when they were last tried, if tried.
	triedAt int
	tried   bool
	// batches is how many they then took, and queued says that they are being tried now.
	batches int
	queued  bool
}

// mayBlock reports whether a run's records can be in each other's way, which takes constraints and earlier records.
func (l *Leader) mayBlock(tracked bool) bool {
	constrained := slices.ContainsFunc(l.Migration.Targets, func(t *Target) bool { return t.Transacts || t.Def.Info.ChecksReferrers })
	return (constrained || l.plan.Run.Retries) && tracked && l.Run.Kind.Batched() && !l.plan.NoWait
}

// changes counts the outcomes that may have got a record out of another's way.
func changes(c kv.Counts) int { return c.Updated + c.Pruned + c.Deleted + c.Restored }

// RetryBlocked waits for all work, and has the blocked items added again for as long as that frees any.
// Every run that has Retries must end with it.
func (l *Leader) RetryBlocked(ctx context.Context, add func(context.Context, []*tracking.Item) error) error {
	if !l.Run.Retries {
		return nil
	}
	// The destination can swap values only within one batch.
	whole := func(items []*tracking.Item) error {
		shares, before := l.batcher.shares, l.Batches()
		defer func() { l.batcher.shares, l.blocked.batches = shares, l.Batches()-before }()
		l.batcher.shares = 1
		if err := add(ctx, items); err != nil {
			return err
		}
		return l.Flush(ctx)
	}
	d := &l.blocked
	for pass, shuffled := 0, false; ; pass++ {
		if err := l.findBlocked(ctx); err != nil || len(d.items) == 0 || pass == maxRetries {
			return err
		}
		items := l.Blocked()
		// Items that have records may be in each other's way, though nothing else has changed.
		mutual := haveRecords(items)
		switch {
		case changes(d.seen) > d.triedAt, mutual && !d.tried:
			shuffled = false
		case mutual && d.batches > 1 && pass > 0 && !shuffled:
			// Another order brings some pairs into one batch.
			shuffled = true
			rand.New(rand.NewPCG(uint64(pass), 0)).Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		default:
			return nil
		}
		d.triedAt, d.tried, d.queued = changes(d.seen), true, true
		if _, err := l.nextPass(ctx); err != nil {
			return err
		}
		if err := whole(items); err != nil {
			return err
		}
	}
}

func haveRecords(items []*tracking.Item) bool {
	return slices.ContainsFunc(items, func(t *tracking.Item) bool { return len(t.Records) > 0 })
}

// ResetRetries has the next Retry try again, since other migrations may have changed their records.
func (l *Leader) ResetRetries() { l.blocked.tried = false }

// Blocked lists the items that the last Retry left blocked, in the order in which they failed.
func (l *Leader) Blocked() []*tracking.Item {
	return slices.SortedFunc(maps.Values(l.blocked.items), func(a, b *tracking.Item) int { return cmp.Compare(a.Error.Seq, b.Error.Seq) })
}

// findBlocked waits until all is settled, and brings the list of blocked items up to date.
func (l *Leader) findBlocked(ctx context.Context) error {
	if err := l.Flush(ctx); err != nil {
		return err
	}
	if l.busy() {
		// So that `status` knows how much is pending.
		if _, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) { run.Counts = l.Counts() }); err != nil {
			return err
		}
	}
	l.finishing.Store(true)
	if err := l.awaitBatches(ctx); err != nil {
		return err
	}
	d := &l.blocked
	d.seen, d.queued = l.batchCounts(), false
	if d.seen.Deferred == 0 {
		return nil
	}
	if d.items == nil {
		d.items, d.revision = map[string]*tracking.Item{}, l.Run.Revision()
	}
	return l.Migration.Store.Skim(ctx, d.revision, func(change kv.Change) error {
		d.revision = d.revision.Max(change.Revision)
		delete(d.items, change.Token)
		if t := change.Tracking; t != nil && t.Error != nil && t.Error.Blocked {
			for _, r := range t.Records {
				// Values may be large, and the item is read again.
				r.Fields, r.Before, r.Previous, r.Unlinked = nil, nil, nil, nil
			}
			d.items[change.Token] = t
		}
		return nil
	})
}

// countBlocked counts the items that stay blocked as failed.
func (l *Leader) countBlocked() error {
	if l.blocked.queued {
		return nil
	}
	blocked := l.Blocked()
	if l.blocked.batches > 1 && haveRecords(blocked) {
		slog.Warn("if the blocked items pass unique values on in one ring, it is too long for one transaction; give one of them a spare value for a run",
			"migration", l.Migration.Name, "items", len(blocked), "most_in_a_transaction", l.batcher.most)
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
	if most := l.Run.MaxFailures; most != nil && len(blocked) > 0 && l.batchCounts().Failed+len(blocked) > *most {
		return fmt.Errorf("%d items failed, more than the ceiling of %d that max_failures sets", l.batchCounts().Failed+len(blocked), *most)
	}
	return nil
}

// RetryEntry is the entry that tries a blocked item once more. A write needs its payload too.
func (l *Leader) RetryEntry(t *tracking.Item) events.Entry {
	return events.Entry{Identity: t.Identity, Version: t.Version, Known: true, Again: true, Prune: t.Error.Undo && l.Run.Kind != kv.Rollback}
}
