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

// Each passes on the wanted tracking as a crash at this moment would leave it, each item once,
// oldest first. Beside a live run, an item may show as it was when the call began.
func (m *Migration) Each(ctx context.Context, wanted func(*tracking.Item) bool, each func(*tracking.Item) error) error {
	var seen compact.Table[bool]
	return m.Store.Scan(ctx, func(change kv.Change) error {
		if !wanted(change.Tracking) {
			return nil
		}
		again := seen.At(item.HashText(change.Token))
		if *again {
			return nil
		}
		*again = true
		return each(change.Tracking)
	})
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
		r.Fields, r.Before, r.Previous, r.Unlinked, r.Matches, r.Sending = nil, nil, nil, nil, nil, nil
		// The key would keep its whole segment in memory.
		r.Key = slices.Clone(r.Key)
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
	return m.StatusAt(ctx, monitor)
}

// StatusAt is Status for a run that the caller monitors. It reads nothing if that run is Tallied.
func (m *Migration) StatusAt(ctx context.Context, monitor *kv.Monitor) (s Status, err error) {
	s.Run = monitor.Summed()
	if monitor.Run.Live() && monitor.Finished() && s.Run.Reached != nil {
		// Whoever settled the last batch has yet to store this.
		s.Run.State.FinishScan(s.Run.Reached)
	}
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
	latest := monitor.Summed()
	if n := len(runs); n > 0 && latest.IsWindow() && runs[n-1].Series == latest.Series {
		latest.AddEarlierWindows(runs[n-1])
		runs = runs[:n-1]
	}
	return append(runs, latest), err
}
