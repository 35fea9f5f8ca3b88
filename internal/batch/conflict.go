package batch

import (
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// checkConflict refuses to change what someone else has changed.
func (c *change) checkConflict() error {
	if c.step.Prior == nil && c.step.Key != nil && c.request.Current != nil && !c.run.Force && c.target.MadeSince(c.run, c.request.Current) {
		return item.Fail(item.Conflict, "record %s was made by someone else after the migration began, as when an application takes the next id; "+
			"map the item to a free key, or let the destination assign keys. --force writes over the record", c.keyText())
	}
	if c.step.Prior == nil || !c.reads() {
		return nil
	}
	if c.gone() {
		return c.checkAbsence()
	}
	current := c.request.Current
	prior := c.step.Prior
	if c.opaque != nil {
		prior = new(*prior)
		prior.NoteOpaque(c.opaque...)
	}
	c.edited = c.target.Edited(prior, c.found)
	if c.run.Force {
		return nil
	}
	edited := c.edited
	switch {
	case c.step.Action == Write || c.step.Action == Retract:
		// A field that is no longer written is left to whoever edited it.
		edited = slices.DeleteFunc(slices.Clone(edited), c.drops)
	case c.step.Action != Revert && c.step.Prior.Before.ShownBy(current):
		return nil
	}
	doubt := ""
	if c.step.Prior.State.InDoubt() {
		doubt = ", or is our own unconfirmed write, normalised"
	}
	if c.step.Prior.State == tracking.Creating {
		doubt += ", or was made by someone else after our create failed"
	}
	if len(edited) > 0 {
		return item.Fail(item.Conflict, "record %s was edited at the destination (%s)%s; --force overrides that", c.keyText(), listNames(edited), doubt)
	}
	// An Unlink only prepares for a delete.
	if !c.undoes() && c.step.Action != Unlink || c.step.Prior.Before != nil {
		return nil
	}
	filled := slices.DeleteFunc(c.target.FilledIn(c.step.Prior, current), func(name string) bool { return c.revealed[name] != nil && !c.step.Prior.Fields.Has(name) })
	if len(filled) > 0 {
		failure := item.Fail(item.Conflict, "record %s was filled in at the destination (%s), and deleting it would lose that; "+
			"--force overrides that, and `self_filled` names fields that the destination fills by itself", c.keyText(), listNames(filled))
		// A dependent may be about to take its own fields back.
		failure.Blocked = c.step.Action == Release && c.target.HasDependents()
		return failure
	}
	return nil
}

// checkAbsence decides whether a tracked record may be taken for gone.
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
	mapped := c.step.Prior.State == tracking.Creating && !slices.ContainsFunc(c.target.Traits.Key, func(name string) bool { return !c.step.Prior.Fields.Has(name) })
	return mapped && c.step.Action == Write && c.step.Key == nil && c.request.Current == nil && !c.target.Traits.Literal
}

func (c *change) unwitnessed() *item.Failure {
	return item.Fail(item.Unavailable, "record %s is not found, and no other record shows that the destination is up; "+
		"try again once it is, or add --force if the record was deleted on purpose", c.keyText())
}
