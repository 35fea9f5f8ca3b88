package batch

import (
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

type operation int

const (
	undecided operation = iota
	none
	write
	remove
)

// A change is a step on its way: what to send, and what tracking should say before and after.
// It never alters Prior, so a transaction can be tried again.
type change struct {
	step   Step
	run    *kv.Run
	target *coord.Target

	// found is what the read before the request gave, and edited the fields that it shows edited.
	found  connector.Result
	edited []string
	// revealed holds the fields that may be new to the reading only because the view has changed.
	revealed item.Object
	// opaque lists the fields that other records of the batch show altered beyond recognition.
	opaque []string

	op      operation
	request connector.Request
	result  connector.Result
	// fields is what of the request's record is tracked.
	fields item.Object
	// doubt is the record as it stands while the request may or may not have landed.
	doubt *tracking.Record
	// tracked is the record that the item's tracking holds at present.
	tracked  *tracking.Record
	restores bool

	// unshown is the failure of a request that was accepted and that the destination does not show.
	unshown *item.Failure
	altered []kv.Alteration
}

func newChange(run *kv.Run, t *coord.Target, step Step) (c *change, err error) {
	c = &change{step: step, run: run, target: t, tracked: step.Prior}
	c.request = connector.Request{
		Item: step.Item.Entry.Identity, Key: step.Key, Tracked: step.Prior != nil, Force: run.Force,
		FailedBefore: step.Item.earlierError != nil, Final: step.Action == Undo || step.Action == Revert,
		Expected: step.Prior != nil && !step.Prior.State.MayBeAbsent(),
	}
	if step.Key == nil && step.Prior != nil {
		c.request.Key, err = t.KeyOf(step.Prior)
	}
	return c, err
}

// reads reports whether the current record matters. Under `owned` it does only for a
// record that was saved before the destination became so, or whose key was assigned.
func (c *change) reads() bool {
	return !c.target.Def.Owned || c.step.Prior != nil && (c.step.Prior.Before != nil || c.step.Prior.State.InDoubt() && c.target.Generates())
}

func (c *change) readsByKey() bool { return c.op == undecided && c.reads() && c.request.Key != nil }

func (c *change) readsByMatch() bool {
	if c.op != undecided || c.step.Key != nil || c.step.Match == nil || c.request.Current != nil || c.target.Def.Owned {
		return false
	}
	c.request.Key, c.request.Match = nil, c.step.Match
	return true
}

// noteCurrent takes in the read that comes before the request.
func (c *change) noteCurrent(read connector.Result) {
	c.found, c.request.Current = read, read.Record
	if !read.Done {
		c.op, c.result = none, connector.Result{Failure: read.Failure}
	}
	if read.Record != nil && c.step.Action == Write && c.request.Key != nil {
		c.target.NoteWitness(c.step.Item.Entry.Identity, c.request.Key)
	}
}

// foundUnknownAbsence reports whether a "not found" with no witness looks different from the destination's own.
func (c *change) foundUnknownAbsence() bool {
	return c.found.Absence != "" && c.step.Prior != nil && c.target.UnknownAbsence(c.found.Absence, c.step.Prior.Absence)
}

// gone reports whether the tracked record was looked for and is not there.
func (c *change) gone() bool {
	return c.reads() && (c.request.Current == nil || c.request.Match != nil)
}

// undoes reports whether the change takes back all that jetferry did to the record.
func (c *change) undoes() bool { return c.step.Action == Undo || c.step.Action == Release }

func (c *change) decide() {
	err := c.checkConflict()
	switch {
	case err != nil:
	case c.step.Action == Write:
		err = c.decideWrite()
	case c.step.Action == Revert:
		err = c.decideRevert()
	case c.undoes():
		err = c.decideUndo()
	case c.gone():
		c.skip()
	case c.step.Action == Unlink:
		err = c.decideUnlink()
	default:
		err = c.decideRetract()
	}
	if err == nil {
		err = c.describeRequest()
	}
	if err == nil {
		return
	}
	failure, ok := err.(*item.Failure) //nolint:errorlint // It is made in this package and never wrapped.
	if !ok {
		failure = item.Fail(item.Rejected, "the record cannot be saved for undo: %v", err)
	}
	c.op, c.doubt, c.result = none, nil, connector.Result{Failure: failure}
}

// skip ends a change that needs no request, and after which the record is not tracked.
func (c *change) skip() { c.op, c.result = none, connector.Result{Done: true} }

// keyText shows the record's key in a message.
func (c *change) keyText() string {
	if c.doubt != nil && c.doubt.Key != nil {
		return item.Shorten(string(c.doubt.Key), 100)
	}
	if c.step.Prior != nil {
		return item.Shorten(string(c.step.Prior.Key), 100)
	}
	return item.Preview(c.request.Key)
}

func listNames(names []string) string { return item.Shorten(strings.Join(names, ", "), 200) }

// beginDoubt starts the record in doubt from the tracked one.
func (c *change) beginDoubt(event tracking.Event) {
	doubt := *c.step.Prior
	doubt.Fields = slices.Clone(doubt.Fields)
	c.doubt = &doubt
	if c.reads() && !c.gone() {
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
		d.NoteOpaque(t.Opaque()...)
	}
	if c.op == write && d.Create == nil {
		d.Sending, err = item.Encode(withoutPasswords(c.fields))
	}
	return err
}

func withoutPasswords(fields item.Object) item.Object {
	for name := range fields {
		if coord.IsPassword(name) {
			rest := maps.Clone(fields)
			maps.DeleteFunc(rest, func(name string, _ any) bool { return coord.IsPassword(name) })
			return rest
		}
	}
	return fields
}

// maxRuns bounds the runs that a record remembers.
const maxRuns = 100

// addRun adds this run to the record's runs, with the values that it is about to replace.
// Where it completes the unconfirmed write of an earlier run, the two count as one change.
func (c *change) addRun(written item.Object) (err error) {
	d := c.doubt
	if len(d.Runs) > 0 && (d.LastRun() == c.run.Number || c.step.Prior.State.InDoubt() && !c.step.Prior.State.Undoing()) {
		d.Since = d.ChangedSince()
	} else if d.Since, d.Previous = 0, nil; len(d.Runs) > 0 && c.request.Current != nil {
		d.Previous = &tracking.Image{}
	}
	if d.Previous != nil {
		d.Previous, err = d.Previous.With(c.request.Current, written)
	}
	if slices.Contains(d.Runs, c.run.Number) {
		return err
	}
	if d.Runs = append(slices.Clip(d.Runs), c.run.Number); len(d.Runs) > maxRuns {
		d.Runs = append([]int{0}, d.Runs[2:]...)
	}
	return err
}
