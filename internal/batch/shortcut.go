package batch

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/tracking"
)

// decideAndPerform takes the steps in a transaction, by a shortcut if one fits them all.
func (b *Batch) decideAndPerform(ctx context.Context, t *coord.Target, tx connector.Tx, steps []Step) ([]*change, error) {
	shortcut := b.removeOurs
	if steps[0].Action == Write {
		shortcut = b.insertNew
	}
	changes, err := shortcut(ctx, t, tx, steps)
	if err != nil || changes != nil {
		return changes, err
	}
	changes, err = b.decide(ctx, t, tx, steps)
	if err != nil {
		return changes, err
	}
	return changes, perform(ctx, tx, changes)
}

// insertNew is decide and perform for steps that all write an untracked record, on the assumption that none exists.
// It gives no changes, and has changed nothing, where the records must be read first.
func (b *Batch) insertNew(ctx context.Context, t *coord.Target, tx connector.Tx, steps []Step) ([]*change, error) {
	inserter, ok := tx.(connector.Inserter)
	needsRead := func(s Step) bool {
		return s.Action != Write || s.Prior != nil || s.Key == nil || s.Item.Entry.Joins != nil
	}
	// An insert does not give back what the destination has filled in.
	if !ok || len(t.Def.Remember) > 0 || !inserter.CanInsert() || slices.ContainsFunc(steps, needsRead) {
		return nil, nil
	}
	changes, err := newChanges(b.Run, t, steps)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		c.decide()
		if c.op != write {
			return nil, nil
		}
	}
	results, err := inserter.Insert(ctx, requestsOf(changes))
	if err != nil || results == nil {
		return nil, err
	}
	for i, c := range changes {
		c.result = results[i]
		if c.result.AsSent {
			// Beside its hashes, it matters only which of its fields have a value.
			c.result.Record = c.request.Record
		}
	}
	return changes, nil
}

// removeOurs is the same for steps that all undo a record that jetferry made, on the assumption that none is in conflict.
func (b *Batch) removeOurs(ctx context.Context, t *coord.Target, tx connector.Tx, steps []Step) ([]*change, error) {
	remover, ok := tx.(connector.Remover)
	needsRead := func(s Step) bool {
		return s.Action != Undo && s.Action != Release || s.Prior.State != tracking.Written || s.Prior.Before != nil
	}
	if !ok || t.Def.Owned || !remover.CanRemove() || slices.ContainsFunc(steps, needsRead) {
		return nil, nil
	}
	changes, err := newChanges(b.Run, t, steps)
	if err != nil {
		return nil, err
	}
	removed, err := remover.Remove(ctx, requestsOf(changes), func(found []connector.Result) bool {
		for i, c := range changes {
			c.noteCurrent(found[i])
		}
		decideAll(t, changes)
		return !slices.ContainsFunc(changes, func(c *change) bool { return c.op != remove })
	})
	if err != nil || !removed {
		return nil, err
	}
	for _, c := range changes {
		c.result.Done = true
	}
	return changes, nil
}
