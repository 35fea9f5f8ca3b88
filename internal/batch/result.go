package batch

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// perform sends the writes, and then the deletes.
func perform(ctx context.Context, records connector.Records, changes []*change) error {
	keep := func(c *change, result connector.Result) { c.result = result }
	if err := callFor(ctx, records.Write, changes, func(c *change) bool { return c.op == write }, keep); err != nil {
		return err
	}
	return callFor(ctx, records.Delete, changes, func(c *change) bool { return c.op == remove }, keep)
}

// callFor makes one call with the requests of the wanted changes, and hands each its result.
func callFor(ctx context.Context, call func(context.Context, []connector.Request) ([]connector.Result, error),
	changes []*change, wanted func(*change) bool, got func(*change, connector.Result),
) error {
	selected := filter(changes, wanted)
	if len(selected) == 0 {
		return nil
	}
	requests := make([]connector.Request, len(selected))
	for i, c := range selected {
		requests[i] = c.request
	}
	results, err := call(ctx, requests)
	if err != nil && len(results) != len(requests) {
		results = slices.Repeat([]connector.Result{{Unsure: true}}, len(requests))
	}
	for i, c := range selected {
		got(c, results[i])
	}
	return err
}

// updateTracking gives each item the record that its change has left.
func (b *Batch) updateTracking(t *coord.Target, changes []*change) {
	for _, c := range changes {
		it, result, next := c.step.Item, c.result, c.step.Prior
		switch {
		case result.Done && c.unshown != nil:
			// A write with ignored fields leaves the record as it was read back. Any other request stays in doubt.
			next, result.Failure = c.doubt, c.unshown
			if c.step.Action == Write {
				next = c.confirm()
			}
			c.noteFindings(next)
		case result.Done:
			next = c.confirm()
			it.Restored = it.Restored || c.restores
			c.noteFindings(next)
			b.markPending(it)
		case result.Unsure && c.doubt != nil:
			next = c.doubt
		case result.Failure != nil && c.step.Prior != nil:
			// So that the next run looks at the record again, even if the output is as before.
			unsent := *c.step.Prior
			unsent.Sent, next = item.Hash{}, &unsent
		case result.Failure == nil && c.isAllThatIsTracked():
			// Nothing was sent for a new item, so it needs no tracking.
			it.Tracking.State = ""
		}
		it.Tracking.Replace(c.tracked, next)
		b.noteResult(t, it, result)
	}
}

// isAllThatIsTracked reports whether the item is new, and has tracking only for the intent of this change.
func (c *change) isAllThatIsTracked() bool {
	it := c.step.Item
	firstAttempt := it.Tracking.New && it.earlierError == nil
	return firstAttempt && c.step.Prior == nil && c.tracked != nil && len(it.Tracking.Records) <= 1
}

// noteResult passes a result's failure on to its item.
func (b *Batch) noteResult(t *coord.Target, it *Item, result connector.Result) {
	if result.Interrupted {
		b.writeTimeout = max(b.writeTimeout, t.Traits.WriteTimeout)
	}
	it.postponed = it.postponed || result.Unfinished()
	// An item may have several steps in one call, and its first failure stands.
	if it.Failure == nil {
		it.Failure = t.WrapFailure(result.Failure)
	}
}
