package coord

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/kv"
)

// leftovers is what earlier runs may have left in the streams, and what of it is still in use.
type leftovers struct {
	// These are the last sequences of the streams.
	items, undos, failed uint64
	// failures gives, by token, the sequence of the failure that an item points to.
	failures map[string]uint64
}

func (left *leftovers) note(change kv.Change) {
	if t := change.Tracking; t != nil && t.Error != nil {
		left.failures[change.Token] = t.Error.Seq
	} else if len(left.failures) > 0 {
		delete(left.failures, change.Token)
	}
}

func (left *leftovers) failuresInUse() map[uint64]bool {
	inUse := map[uint64]bool{}
	for _, seq := range left.failures {
		if seq <= left.failed {
			inUse[seq] = true
		}
	}
	return inUse
}

// findLeftovers notes where the streams end. Sweep them only once the run is known to be the latest after this.
func (m *Migration) findLeftovers(ctx context.Context) (*leftovers, error) {
	items, itemsErr := m.Items.Last(ctx)
	undos, undosErr := m.Undos.Last(ctx)
	failed, failedErr := m.Failed.Last(ctx)
	return &leftovers{items, undos, failed, map[string]uint64{}}, errors.Join(itemsErr, undosErr, failedErr)
}

func (m *Migration) sweep(ctx context.Context, left *leftovers, beforeRun int) error {
	if err := errors.Join(m.Items.Clear(ctx, left.items), m.Undos.Clear(ctx, left.undos)); err != nil {
		return err
	}
	objectsInUse := map[string]bool{}
	if err := m.Failed.Sweep(ctx, left.failed, left.failuresInUse(), objectsInUse); err != nil {
		return err
	}
	return m.large.Sweep(ctx, beforeRun, objectsInUse)
}

// sweepFailures removes the messages of earlier runs that a finished run has outdated.
func (l *Leader) sweepFailures(ctx context.Context) error {
	m, left := l.Migration, l.summary.leftovers
	if len(left.failures) == 0 || l.Batches() == 0 {
		return nil
	}
	err := m.Store.Skim(ctx, l.Run.Ledger.Position, func(change kv.Change) error {
		left.note(change)
		return nil
	})
	if err != nil {
		return err
	}
	return m.Failed.Sweep(ctx, left.failed, left.failuresInUse(), map[string]bool{})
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
	if errors.Is(err, kv.ErrEnded) {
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
