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

// createsKeys reports whether a destination has creates to which it assigns the key.
func createsKeys(t *coord.Target) bool {
	_, isCreator := t.Connector.(connector.Creator)
	return isCreator && t.Traits.AssignsKeys
}

// creates reports whether the change asks for a record whose key is not known beforehand.
func (c *change) creates() bool { return c.doubt != nil && c.doubt.Create != nil }

// prepareCreate adds a token to a write that may create, and keeps what is needed to find the record again.
func (c *change) prepareCreate() (err error) {
	if !createsKeys(c.target) || c.request.Current != nil {
		return nil
	}
	// A token made of the record would get a cached reply after a rollback.
	c.request.Token, c.request.Sent = rand.Text(), time.Now().UTC()
	if c.request.Key == nil {
		c.request.Match = c.step.Match
		c.doubt.Create = &tracking.OpenCreate{Token: c.request.Token, Sent: c.request.Sent, WriteFormat: item.HashText(c.target.Traits.WriteFormat)}
		record := c.step.Record
		if c.target.Traits.OnlySearches {
			record = withoutPasswords(record)
		}
		c.doubt.Create.Record, err = item.Encode(record)
	}
	if err == nil && c.request.Replaces != nil {
		c.doubt.Create.Replaces, err = item.Encode(c.request.Replaces)
	}
	return err
}

// prepareRecreate turns the revert of a deleted record into a create, where its key cannot be had again.
func (c *change) prepareRecreate() error {
	if !createsKeys(c.target) {
		return nil
	}
	for _, name := range c.target.Traits.Key {
		if !c.step.Prior.Fields.Has(name) {
			delete(c.request.Record, name)
			c.request.Key = nil
		}
	}
	c.step.Record = c.request.Record
	if len(c.target.Def.Match) > 0 {
		c.step.Match, _ = item.Pick(c.step.Record, c.target.Def.Match)
	}
	return c.prepareCreate()
}

// keyIn gives the key of a stored record. Our own record supplies the parts that replies leave out.
func (c *change) keyIn(stored item.Object) (item.Object, error) {
	both := maps.Clone(c.step.Record)
	maps.Copy(both, stored)
	key, lacking := item.Pick(both, c.target.Traits.Key)
	if key == nil {
		return nil, item.Fail(item.Rejected, "the record that matches has no value for the key field %q; check `key` and `record`", lacking)
	}
	return key, nil
}

// noteKey tracks a record under the key that its create was given, even if the write failed later.
func (c *change) noteKey() error {
	if c.doubt == nil || c.result.Key == nil {
		if c.creates() && c.result.Done {
			c.result.Done, c.result.Unsure = false, true
			c.result.Failure = item.Fail(item.Ambiguous, "the record was created, but its key is not known")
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

// isUntraceable reports whether the change is a create that could not be found again after a crash.
func (c *change) isUntraceable() bool {
	return c.creates() && (!c.target.Traits.Traceable || c.request.Replaces != nil)
}

// groupsToSend parts the untraceable creates from the other changes. They go last, unless the order is to be kept.
func groupsToSend(t *coord.Target, changes []*change) (groups [][]*change) {
	if !t.OneAtATime() {
		changes = slices.Concat(filter(changes, func(c *change) bool { return !c.isUntraceable() }), filter(changes, (*change).isUntraceable))
	}
	for i, c := range changes {
		if i == 0 || c.isUntraceable() != changes[i-1].isUntraceable() {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c)
	}
	return groups
}

// sendInRounds puts no more creates in doubt than are in flight, since a crash leaves each one ambiguous.
func (b *Batch) sendInRounds(ctx context.Context, t *coord.Target, records connector.Records, creates []*change) error {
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

// traceCreates finds out what became of earlier creates that got no answer, and gives the steps that remain.
func (b *Batch) traceCreates(ctx context.Context, t *coord.Target, steps []Step) ([]Step, error) {
	var open []*Step
	var requests []connector.Request
	for i, step := range steps {
		if step.Prior == nil || step.Prior.Create == nil || !step.Item.Active() {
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
	if err == nil && r.Create.Replaces != nil {
		request.Replaces, err = coord.DecodeKey(r.Create.Replaces)
	}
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
