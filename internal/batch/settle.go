package batch

import (
	"context"
	"log/slog"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/metrics"
	"github.com/jetferry/jetferry/internal/tracking"
)

// countOutcomes gives each failed item its outcome, and counts all that have one. It also
// lists the items whose failure tracking is to record.
func (b *Batch) countOutcomes() (counts kv.Counts, failed []*Item) {
	counters := map[Outcome]*int{
		Created: &counts.Created, Updated: &counts.Updated, Unchanged: &counts.Unchanged,
		Deleted: &counts.Deleted, Restored: &counts.Restored, Pruned: &counts.Pruned,
	}
	for _, it := range b.Items {
		if it.Failure != nil {
			if record := b.countFailure(it, &counts); record {
				failed = append(failed, it)
			}
		}
		if counter := counters[it.Outcome]; counter != nil {
			*counter++
		}
		if it.Outcome == Linked {
			counts.Unchanged, counts.Linked = counts.Unchanged+1, counts.Linked+1
		}
		if it.Outcome == Updated && it.overwrote {
			counts.Overwritten++
		}
		if it.Outcome == Pruned && it.returned {
			counts.Returned++
		}
		if it.Outcome != "" && it.Outcome != Cleared {
			counts.Altered = counts.Altered.With(it.altered...)
		}
	}
	return counts, failed
}

// countFailure gives a failed item its outcome and counts it. It reports whether tracking is to record the failure.
func (b *Batch) countFailure(it *Item, counts *kv.Counts) (record bool) {
	failure := *it.Failure
	failure.NoReplay = it.Entry.Row > 0 || it.Entry.Partial
	if it.Entry.Prune {
		failure.Prune, failure.Message = true, item.Fail(failure.Category, "not pruned: %s", failure.Message).Message
	}
	it.Failure, it.Outcome = &failure, Cleared
	keepsEarlier := b.staysAsItWas(it)
	switch {
	case it.Entry.Draft || it.Entry.Unlink || it.Entry.GiveWay:
		return false
	case it.Entry.Vacate:
		// The leader reads the cause from tracking, for the items that wanted the key.
		failure.Blocked = false
	case it.existing != nil && b.Run.Adopts && !it.Entry.Again:
		counts.Deferred++
	case failure.Blocked && b.Run.Retries && !keepsEarlier:
		counts.Deferred++
		recordedAlready := it.Entry.Again && !it.dirty && it.earlierError != nil && it.earlierError.Failure == failure
		return !recordedAlready
	default:
		it.Outcome, it.existing = Failed, nil
		counts.Fail(it.name(), it.Failure)
		if it.Entry.Prune {
			counts.Read++
		}
	}
	return !keepsEarlier
}

// staysAsItWas reports whether `rollback --run` has failed before it changed anything of an item, which is then as well migrated as it was.
func (b *Batch) staysAsItWas(it *Item) bool {
	if b.Run.UndoRun == 0 || it.dirty {
		return false
	}
	replayable := it.earlierError != nil && !it.earlierError.Undo
	// The leader learns of these from their failures in tracking.
	followedUp := it.Failure.Blocked && b.Run.Retries || it.Entry.Again || it.Entry.Vacate
	return replayable || !followedUp
}

// publishFailures stores the items' failures in the failed stream, and points their tracking to them.
func (b *Batch) publishFailures(ctx context.Context, failed []*Item) error {
	failures := make([]*events.Failure, len(failed))
	for i, it := range failed {
		failures[i] = &events.Failure{
			Run: b.Run.Number, Identity: it.Entry.Identity, Row: it.Entry.Row, Token: it.Tracking.Token(),
			Error: *it.Failure, Payload: it.Entry.Payload, Types: it.Entry.Types,
		}
	}
	seqs, err := b.Migration.Failed.Publish(ctx, failures)
	if err != nil {
		return err
	}
	for i, it := range failed {
		it.Finish(it.Outcome, tracking.Failed)
		it.Tracking.Version = it.Entry.Version
		it.Tracking.Error = &tracking.Error{
			Failure: *it.Failure, Seq: seqs[i], Existing: it.existing,
			Undo: b.Run.Kind == kv.Rollback || it.Entry.Prune, Partial: it.Entry.Partial,
		}
	}
	return nil
}

// settle commits the claim, the items' tracking and the counts together.
func (b *Batch) settle(ctx context.Context, counts kv.Counts) error {
	claim := b.claim
	for _, it := range b.Items {
		if it.Outcome != "" {
			claim.Finished = append(claim.Finished, it.index)
		}
	}
	claim.Complete = len(claim.Finished) == claim.Size
	if claim.Complete {
		claim.Finished = nil
	}
	claim.Holder, claim.WriteTimeoutMS = nil, b.writeTimeout.Milliseconds()
	claim.Counts.Add(counts)
	b.countStates()
	if err := b.store.Save(ctx, b.Run, claim, b.trackingToSave()); err != nil {
		return err
	}
	b.afterSettle(ctx)
	b.Migration.NoteSettled()
	return nil
}

// afterSettle updates the metrics, and removes the failures that tracking no longer points to.
func (b *Batch) afterSettle(ctx context.Context) {
	outcomes, outdated := map[Outcome]int{}, map[uint64]string{}
	for _, it := range b.Items {
		outcomes[it.Outcome]++
		if now := it.Tracking.Error; it.earlierError != nil && (now == nil || now.Seq != it.earlierError.Seq) {
			outdated[it.earlierError.Seq] = b.Migration.Failed.Subject(it.earlierError.Category, it.Tracking.Token())
		}
	}
	for outcome, n := range outcomes {
		if outcome != "" && outcome != Cleared {
			metrics.Items.WithLabelValues(b.Migration.Name, string(outcome)).Add(float64(n))
		}
	}
	if err := b.Migration.Failed.Remove(ctx, outdated); err != nil {
		slog.Warn("outdated failure messages stay until the next run", "migration", b.Migration.Name, "error", err)
	}
}
