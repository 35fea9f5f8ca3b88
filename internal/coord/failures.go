package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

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
