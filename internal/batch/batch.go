package batch

import (
	"cmp"
	"context"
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
	// saved is the tracking that earlier attempts at the batch have stored, by token.
	saved map[string]*tracking.Item
	// writeTimeout is how long requests that were cut off may still land.
	writeTimeout time.Duration
	progress     progress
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
		if latest, _ := b.store.Claim(ctx, b.Run, b.claim.Slot()); latest != nil && latest.Revision() != b.claim.Revision() {
			return kv.ErrConflict
		}
		return err
	}
	resumed := b.claim.Run == b.Run.Number
	if resumed {
		b.writeTimeout = b.claim.WriteTimeout()
	} else {
		b.claim.Run, b.claim.Batch, b.claim.Size = b.Run.Number, delivery.Number, len(entries)
	}
	finished := make([]bool, len(entries))
	for _, i := range b.claim.Finished {
		finished[i] = true
	}
	items := make([]Item, len(entries))
	for i, entry := range entries {
		if !finished[i] {
			items[i] = Item{Entry: entry, index: i}
			b.Items = append(b.Items, &items[i])
		}
	}
	if err := b.loadTracking(ctx); err != nil {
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

// loadSaved reads the tracking that earlier attempts have stored, by token.
func (b *Batch) loadSaved(ctx context.Context) (map[string]*tracking.Item, error) {
	items, err := b.store.Tracking(ctx, b.claim)
	saved := make(map[string]*tracking.Item, len(items))
	for _, t := range items {
		saved[t.Token()] = t
	}
	return saved, err
}

// loadTracking gives each item the tracking that came with it, or what an earlier attempt has made of that.
func (b *Batch) loadTracking(ctx context.Context) error {
	// The items work on a second copy, since not all that they change is to be stored.
	saved, savedErr := b.loadSaved(ctx)
	changed, err := b.loadSaved(ctx)
	if err := cmp.Or(savedErr, err); err != nil {
		return err
	}
	b.saved = saved
	for _, it := range b.Items {
		if it.Entry.Tracking == nil {
			it.Tracking = &tracking.Item{Identity: it.Entry.Identity, Row: it.Entry.Row}
		} else {
			it.Tracking, err = tracking.Entry(it.Entry.Tracking).Decode()
		}
		if err != nil {
			return err
		}
		if len(changed) > 0 {
			it.Tracking = cmp.Or(changed[it.Tracking.Token()], it.Tracking)
		}
		t := it.Tracking
		t.Identity, it.earlierError, it.countedAs = it.Entry.Identity, t.Error, t.State
		it.referred = tracking.References{Refers: t.Refers, Uses: t.Uses}
		untracked := t.State == "" && it.Entry.Row == 0
		backAfterPrune := t.State == tracking.Pruned && it.Entry.Payload != nil
		t.New = t.New || untracked || backAfterPrune
	}
	return nil
}
