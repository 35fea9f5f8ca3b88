package batch

import (
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Retracts reports whether the step's record still has fields of jetferry's that its output lacks.
func (s Step) Retracts(t *coord.Target) bool {
	if s.Prior == nil || t.Def.KeepDropped {
		return false
	}
	if replacesAll := t.Traits.ReplacesRecord || t.Def.Owned && s.Prior.Before == nil; replacesAll {
		return false
	}
	return slices.ContainsFunc(s.Prior.Fields, func(field tracking.Field) bool { return s.lacks(t, field.Name) })
}

// lacks reports whether the output no longer has a field that could be retracted.
func (s Step) lacks(t *coord.Target, name string) bool {
	_, written := s.Record[name]
	// A draft may leave out the references that it waits for.
	return !written && !s.Item.Entry.Draft && !t.Traits.ReplacesRecord && !slices.Contains(t.Traits.Key, name) && t.Compares(name)
}

// retractions gives the steps that follow some writes, to undo the fields that those no longer have.
func retractions(t *coord.Target, writes []Step) (steps []Step) {
	for _, step := range writes {
		if step.Action != Write || !step.Item.Active() || !step.Retracts(t) {
			continue
		}
		for _, r := range step.Item.Tracking.Held() {
			step.Action, step.Prior = Retract, r
			if r.Destination == t.Name && r.Sent == step.Sent && step.Retracts(t) {
				step.Match = nil
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// drops reports whether a tracked field is not in the output.
func (c *change) drops(name string) bool { return c.step.lacks(c.target, name) }

// dropped lists the fields of a record that are not in the output.
func (c *change) dropped(r *tracking.Record) (names []string) {
	for _, field := range r.Fields {
		if c.drops(field.Name) {
			names = append(names, field.Name)
		}
	}
	return names
}

// leaveEdited stops tracking the dropped fields that someone else has edited.
func (c *change) leaveEdited() {
	for _, name := range c.edited {
		if c.drops(name) {
			c.doubt.Untrack(name)
			c.doubt.Filled = slices.DeleteFunc(slices.Clone(c.doubt.Filled), func(filled string) bool { return filled == name })
		}
	}
}

// decideRetract prepares to give the dropped fields the values that they had before jetferry wrote them.
func (c *change) decideRetract() error {
	names := slices.DeleteFunc(c.dropped(c.step.Prior), func(name string) bool { return slices.Contains(c.edited, name) })
	if err := c.putBack(tracking.Update, c.step.Prior.Original(names)); err != nil {
		return err
	}
	c.leaveEdited()
	if len(c.fields) == 0 {
		// Only tracking changes.
		c.op, c.result = none, connector.Result{Done: true, Record: c.request.Current}
	}
	return c.addRun(c.fields)
}

// finishRetract makes a record track only the fields of the output.
func (c *change) finishRetract(r *tracking.Record) {
	r.Untrack(c.dropped(r)...)
	for name := range c.step.Record {
		if r.Fields.Has(name) && !c.target.Transacts {
			r.Accept(name, tracking.FieldHash(c.step.Record, name))
		}
	}
	if r.Before == nil {
		// What an unset field holds now is its default.
		defaults := item.Object{}
		for _, name := range c.request.Unset {
			defaults[name] = c.result.Record[name]
		}
		r.AcceptFilled(defaults)
	}
}

// shrunk lists the fields in which the output has dropped a nested member.
func (c *change) shrunk() (names []string) {
	if c.target.Def.KeepDropped || c.step.Item.Entry.Draft {
		return nil
	}
	for name, sent := range c.fields {
		if tracking.KeepsMore(sent, c.request.Current[name]) && c.step.Prior.AllOurs(name) && !slices.Contains(c.edited, name) {
			names = append(names, name)
		}
	}
	return names
}
