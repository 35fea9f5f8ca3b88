package batch

import (
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// beginDoubt starts the record in doubt from the tracked one.
func (c *change) beginDoubt(event tracking.Event) {
	doubt := *c.step.Prior
	doubt.Fields = slices.Clone(doubt.Fields)
	c.doubt = &doubt
	if c.wasFound() {
		// Under --force, what is there now must not become a conflict after a crash.
		doubt.CatchUp(c.request.Current)
	}
	if c.revealed != nil {
		doubt.AcceptFilled(c.revealed)
	}
	doubt.State, doubt.Sent, doubt.Ignored = doubt.State.After(event), item.Hash{}, nil
}

// describeRequest adds to the record in doubt what a later run needs to recognise the request's outcome.
func (c *change) describeRequest() (err error) {
	d, t := c.doubt, c.target
	if d == nil {
		return nil
	}
	d.Sending, d.Absence = nil, ""
	if t.Traits.Literal || !c.reads() {
		return nil
	}
	d.View, d.Absence = t.View, coord.AbsenceSignature(c.found.Absence)
	if c.op == write {
		d.NoteOpaque(t.Opaque.Names()...)
	}
	if c.op == write && d.Create == nil {
		sending := maps.Clone(c.fields)
		maps.DeleteFunc(sending, func(name string, _ any) bool { return coord.IsPassword(name) })
		d.Sending, err = item.Encode(sending)
	}
	return err
}

// maxRuns bounds the runs that a record remembers.
const maxRuns = 100

// addRun adds this run to the record's runs, with the values that it is about to replace.
// Where it completes the unconfirmed write of an earlier run, the two count as one change.
func (c *change) addRun(written item.Object) (err error) {
	d := c.doubt
	switch {
	case len(d.Runs) == 0:
		d.Since, d.Previous = 0, nil
	case d.LastRun() == c.run.Number, c.step.Prior.State.InDoubt() && !c.step.Prior.State.Undoing():
		d.Since = d.ChangedSince()
	case c.request.Current == nil:
		d.Since, d.Previous = 0, nil
	default:
		d.Since, d.Previous = 0, &tracking.Image{}
	}
	if d.Previous != nil {
		d.Previous, err = d.Previous.With(c.request.Current, written)
	}
	if slices.Contains(d.Runs, c.run.Number) {
		return err
	}
	d.Runs = append(slices.Clip(d.Runs), c.run.Number)
	if len(d.Runs) > maxRuns {
		d.Runs = append([]int{0}, d.Runs[2:]...)
	}
	return err
}
