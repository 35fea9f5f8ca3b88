package batch

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// Recheck gives the steps to write at a destination that fetches bytes: those that are not as last sent, and those whose bytes have changed.
func (b *Batch) Recheck(ctx context.Context, t *coord.Target, steps []Step, asLastSent func(Step) bool) (writes []Step, err error) {
	var asked []Step
	var requests []connector.Request
	for _, step := range steps {
		if !asLastSent(step) {
			writes = append(writes, step)
			continue
		}
		asked = append(asked, step)
		requests = append(requests, connector.Request{Key: step.Key, Record: step.Record, Receipt: step.Prior.Receipt, FailedBefore: step.Item.earlierError != nil})
	}
	results, err := t.Connector.(connector.Rechecker).Recheck(ctx, requests)
	if err != nil {
		return nil, t.WrapError(err)
	}
	for i, result := range results {
		step := asked[i]
		if result.Failure != nil {
			result.Failure = item.Fail(result.Failure.Category, "%s. The file that was copied before stays; to stop asking its source, set `version`", result.Failure.Message)
		}
		switch {
		case result.Failure != nil || !result.Done:
			b.noteResult(t, step.Item, result)
		case result.Record == nil || len(step.Prior.Fields) > 0 && len(t.Edited(step.Prior, result)) == 0:
			step.Prior.Receipt = result.Receipt
		default:
			writes = append(writes, step)
		}
	}
	return writes, nil
}
