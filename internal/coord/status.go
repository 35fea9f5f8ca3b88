package coord

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Monitor reads the latest run, and its claims unless the run has summed them up.
func (m *Migration) Monitor(ctx context.Context) (*kv.Monitor, error) {
	run, err := m.Store.Run(ctx)
	if err != nil {
		return nil, err
	}
	monitor := m.Store.Monitor(run)
	if run.ClaimCounts != nil {
		return monitor, nil
	}
	return monitor, monitor.Sync(ctx)
}

// heldIntents gives, by token, what held claims would leave if their holders died now.
func (m *Migration) heldIntents(ctx context.Context) (map[string]*tracking.Item, error) {
	monitor, err := m.Monitor(ctx)
	if err != nil {
		return nil, err
	}
	intents := map[string]*tracking.Item{}
	for _, claim := range monitor.Claims {
		if claim.Holder == nil {
			continue
		}
		items, err := m.Store.Intent(ctx, claim)
		if err != nil && !errors.Is(err, kv.ErrConflict) {
			return nil, err
		}
		for _, t := range items {
			intents[t.Token()] = t
		}
	}
	return intents, nil
}

// Each passes on the wanted tracking as a crash at this moment would leave it, each item once,
// oldest first. Beside a live run, an item may show as it was when the call began.
func (m *Migration) Each(ctx context.Context, wanted func(*tracking.Item) bool, each func(*tracking.Item) error) error {
	intents, err := m.heldIntents(ctx)
	if err != nil {
		return err
	}
	var seen compact.Table[bool]
	offer := func(t *tracking.Item) error {
		if t == nil || t.State == "" || !wanted(t) {
			return nil
		}
		again := seen.At(item.HashText(t.Token()))
		if *again {
			return nil
		}
		*again = true
		return each(t)
	}
	err = m.Store.Scan(ctx, func(change kv.Change) error {
		if intents[change.Token] != nil {
			return nil
		}
		return offer(change.Tracking)
	})
	for _, t := range intents {
		if err == nil {
			err = offer(t)
		}
	}
	return err
}

// Lookup gives the tracking of some items, without a scan. It leaves out those that have none.
func (m *Migration) Lookup(ctx context.Context, ids ...item.Identity) (list []*tracking.Item, _ error) {
	intents, err := m.heldIntents(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		t := &tracking.Item{Identity: id}
		if intent := intents[t.Token()]; intent != nil {
			t = intent
		} else if err := m.Store.Get(ctx, t); err != nil {
			return list, err
		}
		if t.State != "" {
			list = append(list, t)
		}
	}
	return list, nil
}

// Tracked lists the wanted items by identity, and then the wanted rows by number.
func (m *Migration) Tracked(ctx context.Context, wanted func(*tracking.Item) bool) (list []*tracking.Item, err error) {
	err = m.Each(ctx, wanted, func(t *tracking.Item) error {
		dropValues(t)
		list = append(list, t)
		return nil
	})
	slices.SortFunc(list, func(a, b *tracking.Item) int {
		// Shorter first, which puts numbers in order.
		return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(len(a.Identity), len(b.Identity)), cmp.Compare(a.Identity, b.Identity))
	})
	return list, err
}

// dropValues frees the values of an item's records, which may be large, before it is kept in a list.
func dropValues(t *tracking.Item) {
	for _, r := range t.Records {
		r.Fields, r.Before, r.Previous, r.Unlinked = nil, nil, nil, nil
	}
}

// HasRecords reports whether the migration may have anything at a destination.
func (m *Migration) HasRecords(ctx context.Context) (bool, error) {
	switch s, err := m.Status(ctx); {
	case err != nil || s.Migrated > 0 || s.Run.State.Importing:
		return true, err
	case s.Failed+s.Pending == 0:
		return false, nil
	}
	errFound := errors.New("found")
	err := m.Each(ctx, func(t *tracking.Item) bool { return len(t.Held()) > 0 }, func(*tracking.Item) error { return errFound })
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

// Status counts the tracked items. It needs no scan where the latest run has kept a tally.
func (m *Migration) Status(ctx context.Context) (s Status, err error) {
	monitor, err := m.Monitor(ctx)
	if err != nil {
		return s, err
	}
	s.Run = monitor.Summed()
	tally := s.Run.Counts.States
	if !s.Run.Tallied {
		tally = kv.Tally{}
		err = m.Each(ctx, func(*tracking.Item) bool { return true }, func(t *tracking.Item) error {
			tally.Move("", t.State)
			return nil
		})
	}
	s.Migrated, s.Skipped, s.Failed = tally.Migrated, s.Run.State.Skipped, tally.Failed
	s.Pending = tally.Pending
	// The items that a run has not come to include those that tracking has as pending.
	if s.Run.Live() || s.Run.Kind == kv.Migrate {
		s.Pending = max(s.Pending, s.Run.Counts.Pending())
	}
	return s, err
}

// Runs lists all runs, oldest first, each with the counts of its claims added.
func (m *Migration) Runs(ctx context.Context) ([]*kv.Run, error) {
	monitor, err := m.Monitor(ctx)
	if err != nil || monitor.Run.Number == 0 {
		return nil, err
	}
	runs, err := m.Store.History(ctx)
	runs = slices.DeleteFunc(runs, func(run *kv.Run) bool { return run.Number >= monitor.Run.Number })
	slices.SortFunc(runs, func(a, b *kv.Run) int { return a.Number - b.Number })
	return append(runs, monitor.Summed()), err
}
