package rollback

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// MayDelete reports whether a command may delete a record, which includes giving an item its old key back.
func MayDelete(ctx context.Context, m *coord.Migration, command events.Command) (bool, error) {
	latest, err := m.Store.Run(ctx)
	if err != nil {
		return false, err
	}
	if latest.Live() && latest.Kind != kv.Rollback && (command.Run == 0 || command.Run == latest.Number) {
		return true, nil
	}
	p := newPlanner(m, Options{Command: command})
	err = m.Store.Glance(ctx, func(change kv.Change) error {
		if undo, _, wanted := p.undoOf(change); wanted && !undo.Stays {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// findInUse finds the items that have to stay, since records that remain refer to theirs. It gives nil if none can.
func (p *planner) findInUse(ctx context.Context, l *coord.Leader) (*coord.InUse, error) {
	if p.ignoresUse {
		return nil, nil
	}
	dependents, err := p.m.DependentsWithRecords(ctx)
	if err != nil || len(dependents) == 0 && !p.someRefer && !p.othersRefer {
		return nil, err
	}
	inUse := l.InUse("--ignore-dependents")
	err = p.m.Store.Glance(ctx, func(change kv.Change) error {
		undo, steps, wanted := p.undoOf(change)
		if !wanted || undo.Error != nil {
			inUse.Remains(change.Tracking)
			return nil
		}
		// What is reverted gets references from before the run, so it keeps none of that run's records.
		var records []*tracking.Record
		for _, step := range steps {
			if step.Action == batch.Undo && step.Prior.State.Held() {
				records = append(records, step.Prior)
			}
		}
		if undo.Drop || records == nil && undo.Refers == nil {
			return nil
		}
		return inUse.Undoes(change.Tracking, records)
	})
	if err != nil {
		return nil, err
	}
	defs := make([]*definition.Migration, len(dependents))
	for i, d := range dependents {
		defs[i] = d.Def
	}
	leavesNext, err := p.leavesNext(ctx, dependents)
	if err != nil {
		return nil, err
	}
	return inUse, inUse.Find(ctx, defs, leavesNext)
}

// isLinked reports whether an item has late references that Unlink can clear.
func isLinked(t *tracking.Item) bool {
	return slices.ContainsFunc(t.Held(), func(r *tracking.Record) bool { return r.Unlinked != nil })
}
