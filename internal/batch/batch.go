package batch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/metrics"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Outcome is what became of an item.
type Outcome string

// The outcomes. Cleared is that of an entry that only tidies tracking or prepares for another, and is not counted.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Deleted   Outcome = "deleted"
	Restored  Outcome = "restored"
	Pruned    Outcome = "pruned"
	Failed    Outcome = "failed"
	Cleared   Outcome = "cleared"
)

var errPaused = errors.New("the run is paused")

// An Item is an entry being worked on.
type Item struct {
	Entry events.Entry
	// Tracking is always what a crash at this moment should leave.
	Tracking *tracking.Item
	// Failure is the first failure in this attempt.
	Failure *item.Failure
	// Outcome stays empty for an item that is left for later.
	Outcome Outcome
	// Restored says that earlier values were put back, rather than a record deleted.
	Restored bool
	// Changed says that some output was not as last sent.
	Changed bool
	// Refers and Uses are as in tracking, for its output alone.
	Refers []item.Identity
	Uses   []string

	findings  findings
	index     int
	postponed bool
	dirty     bool
	// earlierError is the error that tracking had at the start.
	earlierError *tracking.Error
	// countedAs is the state under which the claim counts the item.
	countedAs tracking.State
}

// Active reports whether the item's next step should be taken.
func (it *Item) Active() bool { return it.Failure == nil && !it.postponed && it.Outcome == "" }

// Blocked reports whether the item has failed because of another record.
func (it *Item) Blocked() bool { return it.Failure != nil && it.Failure.Blocked }

// Finish gives the item its outcome, and its tracking a state. An empty state removes the tracking.
func (it *Item) Finish(outcome Outcome, state tracking.State) {
	it.Outcome, it.dirty = outcome, true
	it.Tracking.State, it.Tracking.Error = state, nil
}

// markPending marks an item as in the middle of a change.
func (b *Batch) markPending(it *Item) {
	t := it.Tracking
	// A failure stays replayable only while its payload is what is being written.
	replayable := t.Error != nil && it.Entry.Payload != nil && !t.Error.Partial && (b.Run.Kind == kv.Replay || t.Version == it.Entry.Version)
	if it.dirty = true; !replayable {
		t.State, t.Error, t.Version = tracking.Pending, nil, it.Entry.Version
	}
}

func (it *Item) name() string {
	if it.Entry.Row > 0 {
		return "row " + strconv.Itoa(it.Entry.Row)
	}
	return it.Entry.Identity.String()
}

// A Batch is the items of one claim that have no outcome yet.
type Batch struct {
	Migration *coord.Migration
	Run       *kv.Run
	Items     []*Item

	claim *kv.Claim
	lease lease.Lease
	// held says that an intent may be stored, and abandoned that only a recovery can settle it.
	held, abandoned bool
	// writeTimeout is how long requests that this claim lost sight of may still land.
	writeTimeout time.Duration
}

// process works on a batch, and settles as much as it got done.
func (s *worker) process(ctx context.Context, run *kv.Run, claim *kv.Claim, delivery *events.Delivery) (*kv.Claim, error) {
	b := &Batch{Migration: s.migration, Run: run, claim: claim}
	if err := b.load(ctx, delivery); err != nil {
		return nil, err
	}
	err := s.work(connector.WithPermit(ctx, b.lease.Check), b)
	if lapsed := b.lease.Check(); lapsed != nil && err != nil {
		// Whatever failed may have failed because this process stood still.
		err = lapsed
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) || errors.Is(err, errPaused) {
		err = nil
	}
	if !b.abandoned {
		settleErr := b.settle(context.WithoutCancel(ctx))
		b.abandoned = settleErr != nil && !errors.Is(settleErr, kv.ErrConflict)
		err = cmp.Or(err, settleErr)
	}
	if b.abandoned && b.held {
		b.lease.Break()
	}
	return b.claim, err
}

func (b *Batch) load(ctx context.Context, delivery *events.Delivery) error {
	entries, err := delivery.Entries(ctx)
	if err != nil {
		// The replica that settled it may just have removed a large batch.
		if latest, _ := b.Migration.Store.Claim(ctx, b.claim.Batch); latest.Revision() != b.claim.Revision() {
			return kv.ErrConflict
		}
		return err
	}
	witness, resumed := kv.Stored(b.Run), b.claim.Run == b.Run.Number
	if resumed {
		witness, b.writeTimeout = b.claim, b.claim.WriteTimeout()
	} else {
		old := b.claim
		b.claim = &kv.Claim{Run: b.Run.Number, Batch: old.Batch, Size: len(entries)}
		b.claim.InPlaceOf(old)
	}
	var known []*tracking.Item
	for i, entry := range entries {
		if slices.Contains(b.claim.Finished, i) {
			continue
		}
		it := &Item{Entry: entry, index: i, Tracking: &tracking.Item{Identity: entry.Identity, Row: entry.Row}}
		// An earlier attempt at this batch may have changed what the entry carries.
		if b.Items = append(b.Items, it); entry.Tracking != nil && !resumed {
			if err := b.Migration.Store.Unpack(ctx, entry.Tracking, it.Tracking); err != nil {
				return err
			}
		} else if entry.Known || resumed {
			known = append(known, it.Tracking)
		}
	}
	if err := b.Migration.Store.Load(ctx, known, witness); err != nil {
		return err
	}
	for _, it := range b.Items {
		it.earlierError, it.Tracking.Identity = it.Tracking.Error, it.Entry.Identity
		state := it.Tracking.State
		it.countedAs = state
		it.Tracking.New = it.Tracking.New || state == "" && it.Entry.Row == 0 || state == tracking.Pruned && it.Entry.Payload != nil
	}
	for _, t := range b.Migration.Targets {
		if err := t.RateLimiter.Sync(ctx); err != nil {
			return err
		}
	}
	b.lease, err = b.Migration.Heartbeat.Acquire(ctx)
	return err
}

// touched gives the tracking to store, and brings the claim's tally in line with it.
func (b *Batch) touched() (list []*tracking.Item) {
	for _, it := range b.Items {
		if it.dirty {
			b.claim.Counts.States.Move(it.countedAs, it.Tracking.State)
			it.countedAs = it.Tracking.State
			list = append(list, it.Tracking)
		}
	}
	return list
}

// intend takes or renews the claim, with the tracking that a crash should leave.
func (b *Batch) intend(ctx context.Context, t *coord.Target) error {
	if err := cmp.Or(ctx.Err(), b.lease.Check()); err != nil {
		return err
	}
	b.claim.Holder = &b.lease.Holder
	b.claim.WriteTimeoutMS = max(b.claim.WriteTimeout(), t.Traits.WriteTimeout).Milliseconds()
	err := b.Migration.Store.Intend(context.WithoutCancel(ctx), b.Run, b.claim, b.touched())
	if !errors.Is(err, kv.ErrConflict) {
		b.held, b.abandoned = true, err != nil
	}
	if err != nil {
		return err
	}
	// Either `pause` sees the claim and waits for it, or this sees the pause.
	if run, err := b.Migration.Store.Run(ctx); err != nil || !run.Paused {
		return err
	}
	return errPaused
}

func (b *Batch) settle(ctx context.Context) error {
	var failures []*events.Failure
	var failed []*Item
	var counts kv.Counts
	for _, it := range b.Items {
		if it.Failure != nil && b.fail(it, &counts) {
			failed = append(failed, it)
			failures = append(failures, &events.Failure{
				Run: b.Run.Number, Identity: it.Entry.Identity, Row: it.Entry.Row, Error: *it.Failure, Payload: it.Entry.Payload, Types: it.Entry.Types, Token: it.Tracking.Token(),
			})
		}
		if it.Outcome != "" {
			b.claim.Finished = append(b.claim.Finished, it.index)
			count(&counts, it.Outcome)
			it.countFindings(&counts)
		}
	}
	first, err := b.Migration.Failed.Publish(ctx, failures)
	if err != nil {
		return err
	}
	for i, it := range failed {
		it.Finish(it.Outcome, tracking.Failed)
		it.Tracking.Version = it.Entry.Version
		it.Tracking.Error = &tracking.Error{Failure: *it.Failure, Seq: first + uint64(i), Undo: b.Run.Kind == kv.Rollback || it.Entry.Prune, Partial: it.Entry.Partial}
	}

	b.claim.Counts.Add(counts)
	b.claim.WriteTimeoutMS = b.writeTimeout.Milliseconds()
	if b.claim.Complete = len(b.claim.Finished) == b.claim.Size; b.claim.Complete {
		b.claim.Finished = nil
	}
	if err := b.Migration.Store.Settle(ctx, b.Run, b.claim, b.touched()); err != nil {
		return err
	}
	b.afterSettle(ctx)
	return nil
}

func count(counts *kv.Counts, outcome Outcome) {
	switch outcome {
	case Created:
		counts.Created++
	case Updated:
		counts.Updated++
	case Unchanged:
		counts.Unchanged++
	case Deleted:
		counts.Deleted++
	case Restored:
		counts.Restored++
	case Pruned:
		counts.Pruned++
	case Failed, Cleared:
	}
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
