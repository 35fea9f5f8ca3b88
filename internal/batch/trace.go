package batch

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// traceCreates finds out what became of earlier creates that got no answer, and gives the steps that remain.
func (b *Batch) traceCreates(ctx context.Context, t *coord.Target, steps []Step) ([]Step, error) {
	var open []*Step
	var requests []connector.Request
	for i, step := range steps {
		if step.Prior == nil || step.Prior.Create == nil {
			continue
		}
		if !createsKeys(t) {
			b.noteResult(t, step.Item, connector.Result{Failure: item.Fail(item.Ambiguous,
				"an earlier create may have made a record, and the destination no longer has `create`; settle it with `jetferry resolve`")})
			continue
		}
		request, err := traceRequest(step.Prior)
		if err != nil {
			return nil, err
		}
		if step.Prior.Create.WriteFormat != item.HashText(t.Traits.WriteFormat) {
			// The API may never have seen the token, as when idempotency_header was added since.
			request.Token = ""
		}
		b.markPending(step.Item)
		open, requests = append(open, &steps[i]), append(requests, request)
	}
	if len(open) > 0 {
		// A create may be repeated under its token, so this too needs the claim.
		if err := b.intend(ctx, t); err != nil {
			return nil, err
		}
		results, err := t.Connector.(connector.Creator).Trace(ctx, requests)
		for i, result := range results {
			if err := b.noteTrace(t, open[i], result); err != nil {
				return nil, err
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(steps, func(s Step) bool { return !s.Item.Active() || s.Prior == nil && s.Action != Write }), nil
}

func traceRequest(r *tracking.Record) (request connector.Request, err error) {
	request = connector.Request{Token: r.Create.Token, Sent: r.Create.Sent, FailedBefore: true}
	request.Record, err = coord.DecodeKey(r.Create.Record)
	if err == nil && len(r.Matches) > 0 {
		request.Match, err = coord.DecodeKey(r.Matches[len(r.Matches)-1])
	}
	return request, err
}

// noteTrace replaces a step's open create by the record that it made, or by what was tracked before if it made none.
func (b *Batch) noteTrace(t *coord.Target, step *Step, result connector.Result) (err error) {
	next := step.Prior
	switch {
	case result.Key != nil:
		next, err = next.Keyed(result.Key)
		if err != nil {
			return err
		}
		if result.Record != nil {
			next.AcceptAll(result.Record)
		}
	case !result.Done:
	case result.Record == nil && next.Key == nil:
		next = nil
	case result.Record == nil:
		absent := *next
		absent.Create, next = nil, &absent
	default:
		result.Done, result.Failure = false, item.Fail(item.Ambiguous, "the record was found, but its key is not known")
	}
	step.Item.Tracking.Replace(step.Prior, next)
	step.Prior = next
	b.noteResult(t, step.Item, result)
	return nil
}
