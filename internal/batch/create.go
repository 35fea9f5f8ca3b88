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
		c.doubt.Create.Record, err = item.Encode(c.step.Record)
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
