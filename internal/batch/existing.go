package batch

import (
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// staysLinked reports whether the step's record is one that its item only links to, and may not write.
func (s Step) staysLinked(t *coord.Target) bool {
	return s.Prior != nil && s.Prior.Linked && t.Def.Existing == definition.Keep
}

// foundOthers reports whether a write has found a record that its item did not make or write before.
func (c *change) foundOthers() bool {
	return c.step.Action == Write && c.request.Current != nil && (c.step.Prior == nil || c.gone())
}

// checkExisting refuses a write that `existing` rules out.
func (c *change) checkExisting() error {
	foundLinked := c.step.Action == Write && c.request.Current != nil && c.step.Prior != nil && c.step.Prior.Linked
	switch {
	case (c.foundOthers() || foundLinked) && c.target.Def.Existing == definition.Fail:
		named := c.request.Key
		if named == nil {
			named = c.request.Match
		}
		return item.Fail(item.Conflict, "record %s is there already, and `existing` is fail; remove it, or set `existing` to keep or update", item.Preview(named))
	case c.step.Action == Write && c.request.Current == nil && slices.Contains(c.step.Item.Entry.Joins, c.target.Name):
		return item.Fail(item.Conflict, "the record that it shares with other items is not there: its create has failed or is in doubt, or it was deleted. "+
			"See to the failures of those items; --force makes a deleted record again")
	}
	return nil
}

// links reports whether the change is about a link, and so makes no request.
func (c *change) links() bool {
	if c.step.Action != Write {
		return c.step.Prior.Linked
	}
	keeps := c.target.Def.Existing == definition.Keep
	return keeps && c.foundOthers() || c.request.Current != nil && c.step.staysLinked(c.target)
}

// decideLink gives the change the link that tracking is to have after it, if any.
func (c *change) decideLink() error {
	c.skip()
	c.restores = c.undoes()
	if c.step.Action == Write {
		return c.linkToCurrent()
	}
	link := *c.step.Prior
	switch {
	case c.step.Action == Release:
		link.State, link.Previous = link.State.After(tracking.Return).After(tracking.Shown), &tracking.Image{}
		link.Runs = slices.Compact(append(slices.Clip(link.Runs), c.run.Number))
	case c.step.Action == Revert && c.wasFound():
		link.State, link.Previous = link.State.After(tracking.Revert).After(tracking.Shown), nil
		link.Runs, link.Sent, c.restores = link.Runs[:1], item.Hash{}, true
	case c.step.Action == Undo || c.step.Action == Revert:
		return nil
	}
	c.link = &link
	return nil
}

func (c *change) linkToCurrent() (err error) {
	if c.request.Key == nil {
		c.request.Key, err = c.keyIn(c.request.Current)
	}
	if err != nil {
		return err
	}
	c.link, err = tracking.NewLink(c.target.Name, c.request.Key, c.run.Number)
	if err != nil {
		return err
	}
	if prior := c.step.Prior; prior != nil && c.wasFound() {
		c.link.Runs, c.link.Remembered, c.link.Revised = prior.Runs, prior.Remembered, prior.Revised
	}
	c.link.Sent, c.link.View, c.link.Matches = c.step.Sent, c.target.View, c.matchOf(c.step.Record)
	c.remember(c.link, c.request.Current)
	return nil
}

// noteExisting keeps the key of a record that the destination has named in refusing a create, for the leader to adopt.
func (b *Batch) noteExisting(t *coord.Target, it *Item, result connector.Result) {
	if result.Existing == nil || result.Unsure || it.Failure != nil || t.Def.Owned || t.Def.Existing == definition.Fail {
		return
	}
	if key, err := item.Encode(result.Existing); err == nil {
		it.existing = &tracking.Existing{Destination: t.Name, Key: key, Run: b.Run.Number}
	}
}
