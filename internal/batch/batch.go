package batch

import (
	"context"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Batch is the items of one claim that have no outcome yet.
type Batch struct {
	Migration *coord.Migration
	Run       *kv.Run
	Items     []*Item

	store      kv.Worker
	claim      *kv.Claim
	claimState claimState
	lease      lease.Lease
	// writeTimeout is how long requests that were cut off may still land.
	writeTimeout time.Duration
}

// A claimState is what this process knows of its claim in the store.
type claimState int

const (
	// claimFree: no intent is stored, and so nothing was written.
	claimFree claimState = iota
	// claimHeld: an intent is stored, and this process is to settle it.
	claimHeld
	// claimInDoubt: an intent or a transaction may or may not have committed. Only a recovery can settle it.
	claimInDoubt
)

// load reads the batch and its items' tracking, and takes a lease.
func (b *Batch) load(ctx context.Context, delivery *events.Delivery) error {
	entries, err := delivery.Entries(ctx)
	if err != nil {
		// The replica that settled it may just have removed a large batch.
		if latest, _ := b.store.Claim(ctx, b.claim.Batch); latest.Revision() != b.claim.Revision() {
			return kv.ErrConflict
		}
		return err
	}
	resumed := b.claim.Run == b.Run.Number
	if resumed {
		b.writeTimeout = b.claim.WriteTimeout()
	} else {
		old := b.claim
		b.claim = &kv.Claim{Run: b.Run.Number, Batch: old.Batch, Size: len(entries)}
		b.claim.InPlaceOf(old)
	}
	for i, entry := range entries {
		if !slices.Contains(b.claim.Finished, i) {
			b.Items = append(b.Items, &Item{Entry: entry, index: i, Tracking: &tracking.Item{Identity: entry.Identity, Row: entry.Row}})
		}
	}
	if err := b.loadTracking(ctx, resumed); err != nil {
		return err
	}
	for _, t := range b.Migration.Targets {
		if err := t.RateLimiter.Sync(ctx); err != nil {
			return err
		}
	}
	b.lease, err = b.Migration.Heartbeat.Acquire(ctx)
	return err
}

// loadTracking fills in each item's tracking. In a resumed batch, an earlier attempt may have changed
// any of it, so all is read again, and at least as new as the claim.
func (b *Batch) loadTracking(ctx context.Context, resumed bool) error {
	var unread []*tracking.Item
	for _, it := range b.Items {
		if it.Entry.Tracking != nil && !resumed {
			if err := b.store.Unpack(ctx, it.Entry.Tracking, it.Tracking); err != nil {
				return err
			}
		} else if it.Entry.Known || resumed {
			unread = append(unread, it.Tracking)
		}
	}
	var seen kv.Stored = b.Run
	if resumed {
		seen = b.claim
	}
	if err := b.store.Load(ctx, unread, seen); err != nil {
		return err
	}
	for _, it := range b.Items {
		t := it.Tracking
		t.Identity, it.earlierError, it.countedAs = it.Entry.Identity, t.Error, t.State
		untracked := t.State == "" && it.Entry.Row == 0
		backAfterPrune := t.State == tracking.Pruned && it.Entry.Payload != nil
		t.New = t.New || untracked || backAfterPrune
	}
	return nil
}
