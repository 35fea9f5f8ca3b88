package batch

import (
	"bytes"
	"cmp"
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Recheck gives the steps to write at a destination that fetches bytes: those that are not as last sent, and those whose bytes have changed.
func (b *Batch) Recheck(ctx context.Context, t *coord.Target, steps []Step, asLastSent func(Step) bool) (writes []Step, err error) {
	// An upload's receipt goes into the intent, so it is asked for before every write.
	asks := func(step Step) bool { return !step.staysLinked(t) && (t.Traits.Uploads || asLastSent(step)) }
	var requests []connector.Request
	for _, step := range filter(steps, asks) {
		request := connector.Request{Key: step.Key, Record: step.Record, FailedBefore: step.Item.earlierError != nil}
		if step.Prior != nil {
			request.Receipt = step.Prior.Receipt
		}
		requests = append(requests, request)
	}
	results, err := t.Connector.(connector.Rechecker).Recheck(ctx, requests)
	if err != nil {
		return nil, t.WrapError(err)
	}
	for _, step := range steps {
		changed := !asLastSent(step)
		if asks(step) {
			changed = b.noteRecheck(t, &step, results[0]) || changed
			results = results[1:]
		}
		if changed && step.Item.Active() {
			writes = append(writes, step)
		}
	}
	return writes, nil
}

// noteRecheck reports whether a step's bytes are to be written.
func (b *Batch) noteRecheck(t *coord.Target, step *Step, result connector.Result) (stale bool) {
	if result.Failure != nil && step.Prior != nil {
		result.Failure = item.Fail(result.Failure.Category, "%s. The file that was copied before stays; to stop asking its source, set `version`", result.Failure.Message)
	}
	switch {
	case result.Failure != nil || !result.Done:
		b.noteResult(t, step.Item, result)
		return false
	case t.Traits.Uploads:
		stale = result.Stale || step.Prior == nil
		step.Receipt, step.Upload = result.Receipt, stale
	default:
		stale = result.Record != nil && (len(step.Prior.Fields) == 0 || len(t.Edited(step.Prior, result)) > 0)
	}
	if !stale {
		step.Prior.Receipt = result.Receipt
	}
	return stale
}

// ReplacesPrior reports whether the step has new bytes for a record of jetferry's that takes none, so that it needs a new record.
func (s Step) ReplacesPrior(t *coord.Target) bool {
	return s.Upload && t.Traits.FixedContent && s.Prior != nil && s.Prior.Before == nil
}

// prepareUpload says whether a write sends its bytes, and refuses to replace those of someone else.
func (c *change) prepareUpload() error {
	creates := c.doubt.State == tracking.Creating
	c.request.Upload = c.step.Upload || creates
	switch {
	case creates:
		c.doubt.Receipt = c.step.Receipt
	case !c.step.Upload:
	case c.target.Traits.FixedContent:
		return item.Fail(item.Conflict, "record %s was there before jetferry, and its file can be neither compared nor replaced; "+
			"`existing: keep` uses it as it is", c.keyText())
	case c.doubt.Before != nil && !c.run.Force:
		return item.Fail(item.Conflict, "record %s was there before jetferry, and its file cannot be saved for an undo; "+
			"`existing: keep` uses it as it is, and --force replaces the file for good", c.keyText())
	default:
		// Until the write is shown, the record may have the old bytes or the new. The old ones are not saved.
		c.doubt.Receipt, c.doubt.Previous = "", nil
	}
	return nil
}

// receipt is that of the bytes which the record has after the change.
func (c *change) receipt() string {
	if c.target.Traits.Fetches && !c.target.Traits.Uploads {
		return c.result.Receipt
	}
	return cmp.Or(c.result.Receipt, c.step.Receipt, c.doubt.Receipt)
}

// replacedBy gives the record with old bytes that a create is to replace, if a search for the new one would find it.
func replacedBy(t *coord.Target, step Step) *tracking.Record {
	if !t.Traits.FixedContent || step.Prior != nil || step.Key != nil || step.Match == nil {
		return nil
	}
	match, _ := item.Encode(step.Match) // It has been hashed.
	for _, r := range step.Item.Tracking.Held() {
		if r.Destination == t.Name && r.Made() && r.Create == nil && len(r.Matches) > 0 && bytes.Equal(r.Matches[len(r.Matches)-1], match) {
			return r
		}
	}
	return nil
}

// noteOldInTheWay marks a create as blocked if the destination has named the record that it replaces.
func (c *change) noteOldInTheWay() {
	old, named := c.request.Replaces, c.result.Existing
	if old != nil && named != nil && c.result.Failure != nil && coord.KeyText(old) == coord.KeyText(named) {
		c.result.Existing, c.result.Failure.Blocked = nil, true
	}
}
