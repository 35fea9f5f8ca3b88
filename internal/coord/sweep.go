package coord

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// leftovers is what earlier runs may have left in the streams, and what of it is still in use.
type leftovers struct {
	// These are the last sequences of the streams.
	items, undos, failed uint64
	failuresInUse        map[uint64]bool
	objectsInUse         map[string]bool
}

// findLeftovers notes where the streams end. Sweep them only once the run is known to be the latest after this.
func (m *Migration) findLeftovers(ctx context.Context) (*leftovers, error) {
	items, itemsErr := m.Items.Last(ctx)
	undos, undosErr := m.Undos.Last(ctx)
	failed, failedErr := m.Failed.Last(ctx)
	return &leftovers{items, undos, failed, map[uint64]bool{}, map[string]bool{}}, errors.Join(itemsErr, undosErr, failedErr)
}

func (m *Migration) sweep(ctx context.Context, left *leftovers, beforeRun int) error {
	if err := errors.Join(m.Items.Clear(ctx, left.items), m.Undos.Clear(ctx, left.undos)); err != nil {
		return err
	}
	if err := m.Failed.Sweep(ctx, left.failed, left.failuresInUse, left.objectsInUse); err != nil {
		return err
	}
	return m.large.Sweep(ctx, beforeRun, left.objectsInUse)
}

// sweepFailures removes the messages of earlier runs, up to a sequence, that a finished run has outdated.
func (m *Migration) sweepFailures(ctx context.Context, run *kv.Run, through uint64) error {
	if through == 0 || run.Batches == 0 {
		return nil
	}
	inUse := map[uint64]bool{}
	var items []*tracking.Item
	lookUp := func() error {
		err := m.Store.Load(ctx, items, run)
		for _, t := range items {
			if t.Error != nil && t.Error.Seq <= through {
				inUse[t.Error.Seq] = true
			}
		}
		items = nil
		return err
	}
	err := m.Failed.Each(ctx, through, func(seq uint64, failure *events.Failure) error {
		// A later run may have published this, and not settled yet.
		if failure.Run >= run.Number {
			inUse[seq] = true
			return nil
		}
		items = append(items, &tracking.Item{Identity: failure.Identity, Row: failure.Row})
		if len(items) < events.MaxBatch {
			return nil
		}
		return lookUp()
	})
	if err == nil {
		err = lookUp()
	}
	if err != nil {
		return err
	}
	return m.Failed.Sweep(ctx, through, inUse, map[string]bool{})
}

// Clean clears away all that was kept for undo, after a run that left no tracking.
func (m *Migration) Clean(ctx context.Context, run int) error {
	left, err := m.findLeftovers(ctx)
	if err != nil {
		return err
	}
	latest, err := m.Store.Run(ctx)
	if err != nil || latest.Number != run {
		return err
	}
	// `forget` does not connect the destinations.
	if m.Targets == nil && m.Def.DestinationsReady() == nil {
		if err := m.Connect(); err != nil {
			return err
		}
	}
	retired, err := m.retireVault(ctx, latest)
	if errors.Is(err, kv.ErrConflict) {
		// A later run has opened, and may count on what is there.
		return nil
	}
	if err != nil {
		return err
	}
	for _, t := range m.Targets {
		// Where this tracking never migrated to, what is kept belongs to another --state or --namespace.
		ours := latest.State.Identity != "" && t.SharesWith(latest.State, t.Name)
		if cleaner, ok := t.Connector.(connector.Cleaner); ok && ours {
			if err := cleaner.Clean(connector.WithVault(ctx, retired)); err != nil {
				return t.WrapError(err)
			}
		}
	}
	return m.sweep(ctx, left, run+1)
}
