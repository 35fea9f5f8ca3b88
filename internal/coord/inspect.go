package coord

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// scan passes on all tracking as a crash at this moment would leave it: with the intents of
// held claims on top. It gives the ledger of the latest run.
func (m *Migration) scan(ctx context.Context, each func(kv.Change) error) (*kv.Ledger, error) {
	run, err := m.Bucket.Run(ctx)
	if err != nil {
		return nil, err
	}
	ledger := m.Bucket.Ledger(run)
	if err := ledger.Sync(ctx); err != nil {
		return nil, err
	}
	if err := m.Bucket.Scan(ctx, each); err != nil {
		return nil, err
	}
	for _, claim := range ledger.Claims {
		if claim.Holder == nil {
			continue
		}
		items, err := m.Bucket.Intent(ctx, claim)
		if err != nil && !errors.Is(err, broker.ErrConflict) {
			return nil, err
		}
		for _, t := range items {
			change := kv.Change{Key: t.Key()}
			if t.State != "" {
				change.Tracking = t
			}
			if err := each(change); err != nil {
				return nil, err
			}
		}
	}
	return ledger, nil
}

// Tracked lists the wanted items by identity, and then the wanted rows by number.
func (m *Migration) Tracked(ctx context.Context, wanted func(*kv.Tracking) bool) ([]*kv.Tracking, error) {
	found := map[string]*kv.Tracking{}
	_, err := m.scan(ctx, func(change kv.Change) error {
		if delete(found, change.Key); change.Tracking != nil && wanted(change.Tracking) {
			t := change.Tracking
			for _, r := range t.Records {
				// A listing has no use for values, which may be large.
				r.Fields = nil
				for _, image := range []*kv.Image{r.Before, r.Previous} {
					if image != nil {
						*image = kv.Image{}
					}
				}
			}
			found[change.Key] = t
		}
		return nil
	})
	return slices.SortedFunc(maps.Values(found), func(a, b *kv.Tracking) int {
		// Shorter first, which puts numbers in order.
		return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(len(a.Identity), len(b.Identity)), cmp.Compare(a.Identity, b.Identity))
	}), err
}

// HasRecords reports whether the migration may have anything at a destination.
func (m *Migration) HasRecords(ctx context.Context) (bool, error) {
	errFound := errors.New("found")
	_, err := m.scan(ctx, func(change kv.Change) error {
		if change.Tracking != nil && len(change.Tracking.Held()) > 0 {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// Status is a migration's counts by state, and its latest run.
type Status struct {
	Migrated, Skipped, Failed, Pending int
	// Run has the counts of its claims added. Its Number is 0 if there has been none.
	Run *kv.Run
}

// Status counts the tracked items.
func (m *Migration) Status(ctx context.Context) (s Status, err error) {
	states, counts := map[item.Hash]kv.State{}, map[kv.State]int{}
	ledger, err := m.scan(ctx, func(change kv.Change) error {
		key, state := item.HashText(change.Key), kv.State("")
		if change.Tracking != nil {
			state = change.Tracking.State
		}
		counts[states[key]]--
		counts[state]++
		states[key] = state
		return nil
	})
	if err != nil {
		return s, err
	}
	if s.Run = ledger.Run; ledger.Finished() {
		s.Run.Phase = kv.Done
	}
	s.Run.Counts.Add(ledger.Totals().Counts)
	s.Run.Counts.Read = max(s.Run.Counts.Read, s.Run.Counts.Settled())
	s.Migrated, s.Skipped, s.Failed = counts[kv.Migrated], s.Run.Standing.Skipped, counts[kv.Failed]
	// The items that a run has yet to settle include those that it left pending.
	if s.Pending = counts[kv.Pending]; s.Run.Live() || s.Run.Kind == kv.Migrate {
		s.Pending = max(s.Pending, s.Run.Counts.Pending())
	}
	return s, err
}
