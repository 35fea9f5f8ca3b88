package batch

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// creates reports whether the change asks for a record whose key is not known beforehand.
func (c *change) creates() bool { return c.doubt != nil && c.doubt.Create != nil }

// prepareCreate gives a write that may create its token, and keeps what would find the record again.
func (c *change) prepareCreate() (err error) {
	if _, creator := c.target.Connector.(connector.Creator); !creator || !c.target.Traits.AssignsKeys || c.request.Current != nil {
		return nil
	}
	// A token made of the record would get a cached reply after a rollback.
	c.request.Token, c.request.Sent = rand.Text(), time.Now().UTC()
	if c.request.Key == nil {
		c.request.Match, c.doubt.Create = c.Match, &tracking.OpenCreate{Token: c.request.Token, Sent: c.request.Sent, Shape: item.HashText(c.target.Traits.WriteFormat)}
		c.doubt.Create.Record, err = item.Encode(c.Record)
	}
	return err
}

// recreate turns the revert of a deleted record into a create, where its key cannot be had again.
func (c *change) recreate() (err error) {
	if _, creator := c.target.Connector.(connector.Creator); !creator || !c.target.Traits.AssignsKeys {
		return nil
	}
	for _, name := range c.target.Traits.Key {
		if !c.Prior.Fields.Has(name) {
			delete(c.request.Record, name)
			c.request.Key = nil
		}
	}
	if c.Record = c.request.Record; len(c.target.Def.Match) > 0 {
		c.Match, _ = item.Pick(c.Record, c.target.Def.Match)
	}
	return c.prepareCreate()
}

// keyIn gives the key of a stored record. Our own record supplies the parts that replies leave out.
func (c *change) keyIn(stored item.Object) (item.Object, error) {
	both := maps.Clone(c.Record)
	maps.Copy(both, stored)
	key, lacking := item.Pick(both, c.target.Traits.Key)
	if key == nil {
		return nil, item.Fail(item.Rejected, "the record that matches has no value for the key field %q; check `key` and `record`", lacking)
	}
	return key, nil
}

// learnKey tracks a record under the key that its create was given, even if the write failed later.
func (c *change) learnKey() error {
	if c.doubt == nil || c.result.Key == nil {
		if c.creates() && c.result.Done {
			c.result.Done, c.result.Unsure, c.result.Failure = false, true, item.Fail(item.Ambiguous, "the record was created, but its key is not known")
		}
		return nil
	}
	keyed, err := c.doubt.Keyed(c.result.Key)
	if err != nil {
		c.result.Done, c.result.Unsure = false, true
		return err
	}
	c.doubt, c.result.Unsure = keyed, true
	if c.result.Record != nil {
		c.doubt.AcceptAll(c.result.Record)
	}
	return nil
}

// sendSparingly announces no more creates than are in flight, since a crash leaves each one ambiguous.
func (b *Batch) sendSparingly(ctx context.Context, t *coord.Target, records connector.Records, creates []*change) error {
	select {
	case t.UntracedCreates <- struct{}{}:
		defer func() { <-t.UntracedCreates }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for round := range slices.Chunk(creates, max(t.InFlight(), 1)) {
		if err := b.send(ctx, t, records, round); err != nil {
			return err
		}
	}
	// Each intent saves the keys of the round before it.
	return b.intend(ctx, t)
}

// trace settles the earlier creates whose outcome is unknown, and gives the steps that remain.
func (b *Batch) trace(ctx context.Context, t *coord.Target, steps []Step) ([]Step, error) {
	creator, traces := t.Connector.(connector.Creator)
	var open []*Step
	var requests []connector.Request
	for i, step := range steps {
		if step.Prior == nil || step.Prior.Create == nil {
			continue
		}
		if !traces || !t.Traits.AssignsKeys {
			b.note(t, step.Item, connector.Result{Failure: item.Fail(item.Ambiguous,
				"an earlier create may have made a record, and the destination no longer has `create`; settle it with `jetferry resolve`")})
			continue
		}
		request, err := traceRequest(step.Prior)
		if err != nil {
			return nil, err
		}
		if step.Prior.Create.Shape != item.HashText(t.Traits.WriteFormat) {
			// The API may never have seen the token, as when idempotency_header was added since.
			request.Token = ""
		}
		b.touch(step.Item)
		open, requests = append(open, &steps[i]), append(requests, request)
	}
	if len(open) > 0 {
		// A create may be repeated under its token, so this too needs the claim.
		if err := b.intend(ctx, t); err != nil {
			return nil, err
		}
		results, err := creator.Trace(ctx, requests)
		for i, result := range results {
			if err := b.traced(t, open[i], result); err != nil {
				return nil, err
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(steps, func(s Step) bool { return !s.Item.Going() || s.Prior == nil && s.Action != Write }), nil
}

func traceRequest(r *tracking.Record) (request connector.Request, err error) {
	request = connector.Request{Token: r.Create.Token, Sent: r.Create.Sent, FailedBefore: true}
	if request.Record, err = coord.DecodeKey(r.Create.Record); err == nil && len(r.Matches) > 0 {
		request.Match, err = coord.DecodeKey(r.Matches[len(r.Matches)-1])
	}
	return request, err
}

func (b *Batch) traced(t *coord.Target, step *Step, result connector.Result) (err error) {
	next := step.Prior
	switch {
	case result.Key != nil:
		if next, err = next.Keyed(result.Key); err != nil {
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
	b.note(t, step.Item, result)
	return nil
}
