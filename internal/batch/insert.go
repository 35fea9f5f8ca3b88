package batch

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
)

// insertNew is decide and perform for steps that all write an untracked record, on the assumption that none exists.
// It gives no changes, and has changed nothing, where the records must be read first.
func (b *Batch) insertNew(ctx context.Context, t *coord.Target, tx connector.Tx, steps []Step) ([]*change, error) {
	inserter, ok := tx.(connector.Inserter)
	needsRead := func(s Step) bool { return s.Action != Write || s.Prior != nil || s.Key == nil }
	if !ok || !inserter.CanInsert() || slices.ContainsFunc(steps, needsRead) {
		return nil, nil
	}
	changes, err := newChanges(b.Run, t, steps)
	if err != nil {
		return nil, err
	}
	requests := make([]connector.Request, len(changes))
	for i, c := range changes {
		c.decide()
		if c.op != write {
			return nil, nil
		}
		requests[i] = c.request
	}
	results, err := inserter.Insert(ctx, requests)
	if err != nil || results == nil {
		return nil, err
	}
	for i, c := range changes {
		c.result = results[i]
	}
	return changes, nil
}
