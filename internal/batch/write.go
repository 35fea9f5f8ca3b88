package batch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// decideWrite prepares the write of an item's output.
func (c *change) decideWrite() (err error) {
	current := c.request.Current
	c.op, c.request.Record, c.fields = write, c.step.Record, c.target.Readable(c.step.Record)
	if err := c.beginWrite(); err != nil {
		return err
	}
	// The update that follows a create is a part of it.
	finishesCreate := c.target.Traits.ThenUpdates && c.wasFound() && c.step.Prior != nil && c.step.Prior.State == tracking.Creating
	if current != nil && !finishesCreate {
		c.withholdCreateOnly()
	}
	c.doubt.Unlinked = cmp.Or(c.step.Unlinked, c.doubt.Unlinked)
	if err := c.prepareCreate(); err != nil {
		return err
	}
	if c.request.Key != nil {
		c.doubt.Key, err = item.Encode(c.request.Key)
		if err != nil {
			return err
		}
	}
	if c.step.Match != nil {
		match, err := item.Encode(c.step.Match)
		if err != nil {
			return err
		}
		c.doubt.Matches = append(slices.Clip(c.doubt.Matches), match)
	}

	written := c.fields
	if c.target.Traits.ReplacesRecord {
		written = current
	}
	// If so, there is nothing more to save and no other value to accept.
	allKnown := c.asLeft && c.doubt.Before == nil && hasNamesOf(written, c.doubt.Fields)
	if current != nil && !allKnown {
		if err := cmp.Or(c.checkRestorable(), c.doubt.Save(current, written)); err != nil {
			return err
		}
	}
	err = c.addRun(written)
	if err == nil && c.target.Traits.Uploads {
		err = c.prepareUpload()
	}
	if err != nil || !c.reads() {
		return err
	}
	// In a transaction the intent comes after the write, and noteStored adds what was stored.
	if c.target.Transacts && (current == nil || allKnown) {
		return nil
	}
	c.doubt.Fields = slices.Grow(c.doubt.Fields, max(len(written)-len(c.doubt.Fields), 0))
	for name := range written {
		if current != nil {
			c.doubt.Accept(name, tracking.FieldHash(current, name))
		}
		if !c.target.Transacts {
			c.doubt.Accept(name, tracking.FieldHash(written, name), tracking.Absent)
		}
	}
	return nil
}

// withholdCreateOnly takes out of an update the fields that only a create sends.
func (c *change) withholdCreateOnly() {
	c.request.Record = c.target.Updatable(c.step.Record)
	for _, name := range c.target.Def.CreateOnly {
		if c.step.Record[name] != nil && !slices.Contains(c.target.Def.WriteOnly, name) {
			c.request.Withheld = append(c.request.Withheld, name)
		}
	}
}

// beginWrite starts the record in doubt: from the tracked one, from nothing, or from a record of someone else.
func (c *change) beginWrite() (err error) {
	current := c.request.Current
	switch {
	case c.step.Prior != nil && !c.reads() && c.step.Prior.State.MayBeAbsent():
		c.beginDoubt(tracking.Create)
	case c.step.Prior != nil && !c.gone():
		c.beginDoubt(tracking.Update)
		// Only the first release left a write in doubt without its fields.
		undescribed := c.step.Prior.Sending == nil && (c.step.Prior.State == tracking.Creating || c.step.Prior.State == tracking.Updating)
		if !c.target.Traits.Literal && (c.step.Prior.State == tracking.Written || undescribed) {
			c.doubt.NoteUnrecordedAlterations(current, c.fields, slices.Concat(c.edited, c.step.Prior.Ignored))
		}
		c.leaveEdited()
		c.request.Shrunk = c.shrunk()
	case current == nil:
		c.doubt = &tracking.Record{Destination: c.target.Name, State: tracking.Untracked.After(tracking.Create)}
		c.request.Key, c.doubt.Filled = c.step.Key, c.target.UsuallyFilled()
	default:
		c.doubt = &tracking.Record{Destination: c.target.Name, State: tracking.Untracked.After(tracking.Update), Before: &tracking.Image{}}
		c.request.Key = c.step.Key
		if c.step.Key == nil {
			c.request.Key, err = c.keyIn(current)
		}
	}
	return err
}

// checkRestorable refuses to write over a value of someone else that could not be written back.
func (c *change) checkRestorable() error {
	if c.target.Traits.Literal || c.doubt.Before == nil || c.run.Force {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.fields)) {
		if c.doubt.Before.Has(name) {
			continue
		}
		if why := tracking.Unrestorable(name, c.fields[name], c.request.Current, c.found.Raw); why != "" {
			return item.Fail(item.Rejected, "record %s is left as it is, since an undo could not put back %s: %s; set `read` and `record` to give "+
				"each field as it is written (docs/http-destinations.md, Fields that read in another shape)", c.keyText(), name, why)
		}
	}
	return nil
}
