package batch

import (
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// noteEdits finds the fields of a tracked record that someone else has changed.
func (c *change) noteEdits() {
	prior := c.step.Prior
	if prior == nil || !c.wasFound() {
		return
	}
	c.asLeft = prior.View == c.target.View && isAsLeft(prior, c.request.Current)
	if c.asLeft {
		return
	}
	if c.opaque != nil {
		prior = new(*prior)
		prior.NoteOpaque(c.opaque...)
	}
	c.edited = c.target.Edited(prior, c.found)
	if len(c.edited) > 0 {
		former := c.step.Item.Entry.FormerKeys()
		c.edited = slices.DeleteFunc(c.edited, func(name string) bool { return prior.LostReference(name, c.request.Current, former) })
	}
}

// isAsLeft reports whether a settled record has the values that were last seen in its tracked fields, and
// nothing in any other but what the destination filled. Most records are, and need no further comparing.
func isAsLeft(r *tracking.Record, current item.Object) bool {
	if r.State != tracking.Written || r.Sending != nil || r.Filled == nil || r.Displaced != nil {
		return false
	}
	for _, field := range r.Fields {
		if field.Hash == tracking.Absent || field.Hash != tracking.FieldHash(current, field.Name) {
			return false
		}
	}
	if len(current) == len(r.Fields) {
		return true
	}
	for name, value := range current {
		if !tracking.Empty(value) && !slices.Contains(r.Filled, name) && !r.Fields.Has(name) {
			return false
		}
	}
	return true
}

// checkConflict refuses to change what someone else has changed.
func (c *change) checkConflict() error {
	switch {
	case c.step.Prior == nil:
		return c.checkUntracked()
	case !c.reads(), c.step.Prior.Linked && c.step.Action != Write:
		return nil
	case c.gone():
		return c.checkAbsence()
	case c.run.Force:
		return nil
	case c.step.Action == Write || c.step.Action == Retract:
		// A field that is no longer written is left to whoever edited it.
		return c.checkEdits(slices.DeleteFunc(slices.Clone(c.edited), c.drops))
	case c.step.Action == Revert:
		return c.checkEdits(c.edited)
	case c.step.Prior.Before.ShownBy(c.request.Current):
		// The record is as it was before jetferry.
		return nil
	}
	// What is left are Undo and Release, and Unlink and GiveWay, which prepare for those.
	if err := c.checkEdits(c.edited); err != nil || c.step.Prior.Before != nil {
		return err
	}
	return c.checkFilledIn()
}

func (c *change) checkUntracked() error {
	// A record that it shares is known to be another item's.
	shares := slices.Contains(c.step.Item.Entry.Joins, c.target.Name)
	if c.step.Key == nil || c.request.Current == nil || c.run.Force || shares || !c.target.MadeSince(c.run, c.request.Current) {
		return nil
	}
	return item.Fail(item.Conflict, "record %s was made by someone else after the migration began, as when an application takes the next id; "+
		"map the item to a free key, or let the destination assign keys. --force writes over the record", c.keyText())
}

func (c *change) checkEdits(edited []string) error {
	if len(edited) == 0 {
		return nil
	}
	doubt := ""
	if c.step.Prior.State.InDoubt() {
		doubt = ", or is our own unconfirmed write, normalised"
	}
	if c.step.Prior.State == tracking.Creating {
		doubt += ", or was made by someone else after our create failed"
	}
	return item.Fail(item.Conflict, "record %s was edited at the destination (%s)%s; --force overrides that", c.keyText(), listNames(edited), doubt)
}

// checkFilledIn refuses to delete a record in which someone else has filled in a field.
func (c *change) checkFilledIn() error {
	if c.asLeft {
		return nil
	}
	onlyRevealed := func(name string) bool { return c.revealed[name] != nil && !c.step.Prior.Fields.Has(name) }
	filled := slices.DeleteFunc(c.target.FilledIn(c.step.Prior, c.request.Current), onlyRevealed)
	if len(filled) == 0 {
		return nil
	}
	failure := item.Fail(item.Conflict, "record %s was filled in at the destination (%s), and deleting it would lose that; "+
		"--force overrides that, and `self_filled` names fields that the destination fills by itself", c.keyText(), listNames(filled))
	// A dependent migration may be about to take its own fields back.
	failure.Blocked = c.step.Action == Release && c.target.HasDependents()
	return failure
}

// checkAbsence decides whether a tracked record that was not found may be treated as gone.
func (c *change) checkAbsence() error {
	switch {
	case c.undoes() && c.step.Prior.Before != nil && c.found.Absence != "":
		return item.Fail(item.Unavailable, "record %s was there before jetferry and is not found, and no other record shows that the destination is up, "+
			"so its saved values are kept; if all records were deleted on purpose, `jetferry forget` drops them", c.keyText())
	case c.run.Force:
		return nil
	case c.mayHaveAnotherKey():
		return item.Fail(item.Conflict, "a create with the key %s got no answer, and the API may have given the record another key; "+
			"look for it at the destination and delete it, then add --force", c.keyText())
	case c.step.Prior.State.MayBeAbsent():
		return nil
	case c.step.Action == Write || c.step.Action == Revert || c.step.Action == Retract:
		return item.Fail(item.Conflict, "record %s was deleted at the destination; --force writes it again", c.keyText())
	case c.step.Prior.Before != nil && !slices.Contains(c.run.UnderParent, c.target.Name):
		return item.Fail(item.Conflict, "record %s was there before jetferry and is not found now, so its saved values are kept; "+
			"if it was deleted on purpose, --force drops them", c.keyText())
	case c.found.Absence != "":
		return c.unwitnessed()
	}
	return nil
}

// mayHaveAnotherKey reports whether the create in doubt brought a key that `map` now leaves to the destination.
func (c *change) mayHaveAnotherKey() bool {
	prior := c.step.Prior
	unsent := func(name string) bool { return !prior.Fields.Has(name) }
	broughtKey := prior.State == tracking.Creating && !slices.ContainsFunc(c.target.Traits.Key, unsent)
	leavesKey := c.step.Action == Write && c.step.Key == nil
	return broughtKey && leavesKey && c.request.Current == nil && !c.target.Traits.Literal
}

func (c *change) unwitnessed() *item.Failure {
	return item.Fail(item.Unavailable, "record %s is not found, and no other record shows that the destination is up; "+
		"try again once it is, or add --force if the record was deleted on purpose", c.keyText())
}
