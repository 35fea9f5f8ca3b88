package batch

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// An operation is the request that a change makes.
type operation int

const (
	undecided operation = iota
	none
	write
	remove
)

// A change carries out one step: it holds what to send, and what tracking should say before and after.
// It never alters the step's Prior, so a transaction can be tried again.
type change struct {
	step   Step
	run    *kv.Run
	target *coord.Target

	// found is what the read before the request gave, and edited the fields that it shows edited.
	found  connector.Result
	edited []string
	// asLeft says that it shows nothing that tracking does not know already.
	asLeft bool
	// revealed holds the fields that may look new only because the settings for reading have changed.
	revealed item.Object
	// opaque lists the fields that other records of the batch show altered beyond recognition.
	opaque []string

	op      operation
	request connector.Request
	result  connector.Result
	// fields is the part of the request's record that can be read back, and so is tracked.
	fields item.Object
	// storedHashes has the hash of each of those fields as the destination showed it afterwards.
	storedHashes tracking.Fields
	// doubt is the record as it stands while the request may or may not have landed.
	doubt *tracking.Record
	// link is the record after a change that only links or unlinks, and so is never in doubt.
	link *tracking.Record
	// tracked is the record that the item's tracking holds at present.
	tracked *tracking.Record
	// restores says that the item counts as restored, and not as deleted.
	restores bool

	// unshown is the failure of a request that was accepted and that the destination does not show.
	unshown *item.Failure
	// failedWithOthers says that its task has failed, perhaps for another record of the same request.
	failedWithOthers bool
	// altered lists the fields that were stored as something else than was sent.
	altered []kv.Alteration
}

func newChanges(run *kv.Run, t *coord.Target, steps []Step) ([]*change, error) {
	all, changes := make([]change, len(steps)), make([]*change, len(steps))
	for i, step := range steps {
		c := &all[i]
		c.step, c.run, c.target, c.tracked = step, run, t, step.Prior
		if err := c.beginRequest(); err != nil {
			return nil, err
		}
		if step.Action == Undo && !step.Prior.State.Held() {
			// It was given up already, and its key may be another item's by now.
			c.skip()
		} else if c.undoes() && step.Prior.Linked {
			// Whatever has become of the record, the link can go.
			c.decide()
		}
		changes[i] = c
	}
	return changes, nil
}

func (c *change) beginRequest() (err error) {
	step := &c.step
	c.request = connector.Request{
		Item: step.Item.Entry.Identity, Key: step.Key, Tracked: step.Prior != nil, Force: c.run.Force,
		FailedBefore: step.Item.earlierError != nil, Final: step.Action == Undo || step.Action == Revert,
		Expected: step.Prior != nil && !step.Prior.State.MayBeAbsent(),
	}
	if step.Key == nil && step.Prior != nil {
		c.request.Key, err = c.target.KeyOf(step.Prior)
	}
	if old := replacedBy(c.target, *step); old != nil {
		c.request.Replaces, err = c.target.KeyOf(old)
	}
	return err
}

// reads reports whether the current record matters. Under `owned` it does only for a
// record that was saved before the destination became so, or one in doubt whose key was assigned.
func (c *change) reads() bool {
	if !c.target.Def.Owned {
		return true
	}
	prior := c.step.Prior
	return prior != nil && (prior.Before != nil || prior.State.InDoubt() && c.target.Generates())
}

// gone reports whether the tracked record was looked for and is not there.
func (c *change) gone() bool {
	return c.reads() && (c.request.Current == nil || c.request.Match != nil)
}

// wasFound reports whether the tracked record was looked for and is there.
func (c *change) wasFound() bool { return c.reads() && !c.gone() }

// undoes reports whether the change takes back all that jetferry did to the record.
func (c *change) undoes() bool { return c.step.Action == Undo || c.step.Action == Release }

// skip ends a change that needs no request, and after which the record is not tracked.
func (c *change) skip() { c.op, c.result = none, connector.Result{Done: true} }

// storedKey is the key that the destination gave the record, or else the one that was sent.
func (c *change) storedKey() item.Object {
	if c.result.Key != nil {
		return c.result.Key
	}
	return c.request.Key
}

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

// filter gives the wanted elements in a new list.
func filter[T any](list []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !wanted(v) })
}

// beginDoubt starts the record in doubt from the tracked one.
func (c *change) beginDoubt(event tracking.Event) {
	doubt := *c.step.Prior
	doubt.Fields = slices.Clone(doubt.Fields)
	c.doubt = &doubt
	if c.wasFound() && !c.asLeft {
		// Under --force, what is there now must not become a conflict after a crash.
		doubt.CatchUp(c.request.Current)
	}
	if c.revealed != nil {
		doubt.AcceptFilled(c.revealed)
	}
	doubt.Linked, doubt.Task, c.request.Receipt = false, "", doubt.Receipt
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
		d.Sending, err = item.Encode(withoutPasswords(c.fields))
	}
	return err
}

func withoutPasswords(record item.Object) item.Object {
	rest := maps.Clone(record)
	maps.DeleteFunc(rest, func(name string, _ any) bool { return coord.IsPassword(name) })
	return rest
}

// maxRuns bounds the runs that a record remembers.
const maxRuns = 100

// addRun adds this run to the record's runs, with the values that it is about to replace.
// Where it completes the unconfirmed write of an earlier run, the two count as one change.
func (c *change) addRun(written item.Object) (err error) {
	d := c.doubt
	earlier := d.Referred
	d.Referred = c.step.Item.formerReferences()
	switch {
	case len(d.Runs) == 0:
		d.Since, d.Previous = 0, nil
	case d.LastRun() == c.run.Number, c.step.Prior.State.InDoubt() && !c.step.Prior.State.Undoing():
		d.Since, d.Referred = d.ChangedSince(), cmp.Or(earlier, d.Referred)
	case c.request.Current == nil:
		d.Since, d.Previous = 0, nil
	default:
		d.Since, d.Previous = 0, &tracking.Image{}
	}
	if d.Previous == nil {
		d.Referred = nil
	} else {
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
