package batch

import (
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// decideUndo prepares to delete a record that jetferry made, or to restore one that was there before.
func (c *change) decideUndo() error {
	current, before := c.request.Current, c.step.Prior.Before
	// A create in doubt is deleted even if GET misses it, since GET may be at fault.
	mayBeHidden := c.step.Prior.State.InDoubt() && before == nil && !c.target.Generates()
	restoredAlready := c.step.Action == Undo && before.ShownBy(current)
	if restoredAlready || c.gone() && !mayBeHidden {
		c.skip()
		c.restores = current != nil
		return nil
	}
	switch {
	case before != nil && c.step.Action == Undo:
		return c.putBack(tracking.Restore, before)
	case c.step.Action == Undo:
		c.op = remove
		c.beginDoubt(tracking.Delete)
		return nil
	case before == nil:
		c.op = remove
		c.beginDoubt(tracking.Remove)
		// What is never compared may still be needed to make the record again, such as the order of its fields.
		saved := maps.Clone(current)
		maps.DeleteFunc(saved, func(name string, _ any) bool { return slices.Contains(c.target.Def.WriteOnly, name) })
		err := c.addRun(saved)
		if c.step.Upload {
			// Its bytes are gone from the source, so it cannot be made again.
			c.doubt.Previous = nil
		}
		return err
	}
	if err := c.putBack(tracking.Return, before); err != nil {
		return err
	}
	written := item.Object{}
	for _, field := range c.doubt.Fields {
		written[field.Name] = nil
	}
	return c.addRun(written)
}

// decideRevert prepares to put back the values from before the record's latest change.
func (c *change) decideRevert() error {
	if c.gone() || !c.reads() && c.step.Prior.State.MayBeAbsent() {
		if err := c.putBack(tracking.Recreate, c.step.Prior.Previous); err != nil {
			return err
		}
		c.doubt.Remade = c.run.Number
		return c.prepareRecreate()
	}
	return c.putBack(tracking.Revert, c.step.Prior.Previous)
}

// decideUnlink prepares to clear the record's late references. An undo of a prune puts them back.
func (c *change) decideUnlink() error {
	if err := c.putBack(tracking.Revert, c.step.Prior.Unlinked); err != nil || c.run.Kind == kv.Rollback {
		return err
	}
	return c.addRun(c.fields)
}

// decideGiveWay prepares to write spare values. An undo of the run puts the real ones back.
func (c *change) decideGiveWay() error {
	spare, err := new(tracking.Image).With(c.step.Record, c.step.Record)
	if err == nil {
		err = c.putBack(tracking.Revert, spare)
	}
	if err != nil {
		return err
	}
	return c.addRun(c.fields)
}

// putBack prepares a write of saved values.
func (c *change) putBack(event tracking.Event, image *tracking.Image) (err error) {
	c.beginDoubt(event)
	c.op, c.restores = write, c.step.Action != Release && c.step.Action != Retract
	c.request.Restore, c.request.Record = true, item.Object{}
	// Clearing a password that was never seen would not restore it.
	c.request.Unset = slices.DeleteFunc(slices.Clone(image.Absent), func(name string) bool { return c.target.Hides(c.request.Current, name) })
	for name, stored := range image.Values {
		c.request.Record[name], err = item.Decode(stored)
		if err != nil {
			return err
		}
	}
	touched := maps.Clone(c.request.Record)
	for _, name := range c.request.Unset {
		touched[name] = nil
	}
	c.fields = c.target.Readable(touched)
	state := c.step.Prior.State
	wasDeleted := state == tracking.Removed || state == tracking.Recreating || state == tracking.Removing && c.step.Action == Revert
	if wasDeleted {
		// The image of a deleted record has all its fields, and only some of them were ours.
		c.fields = maps.Clone(c.fields)
		maps.DeleteFunc(c.fields, func(name string, _ any) bool { return !c.step.Prior.Fields.Has(name) })
	}
	if state == tracking.Removed && c.request.Current != nil {
		// Someone has made another record under the key, and --force writes over it.
		c.doubt.Before, err = c.doubt.Before.With(c.request.Current, touched)
	} else if c.request.Current != nil && !c.gone() {
		err = c.doubt.Save(c.request.Current, c.fields)
	}
	for name := range c.fields {
		// A PATCH can only clear a field by setting it to null.
		c.doubt.Accept(name, tracking.FieldHash(c.request.Record, name), tracking.FieldHash(c.fields, name))
		if c.request.Current != nil {
			c.doubt.Accept(name, tracking.FieldHash(c.request.Current, name))
		}
	}
	return err
}
