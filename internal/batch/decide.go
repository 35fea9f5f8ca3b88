package batch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// decide reads the current records where that is needed, and turns each step into a change.
// After an error it gives only the changes that have failed.
func (b *Batch) decide(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) ([]*change, error) {
	changes, err := newChanges(b.Run, t, steps)
	if err != nil {
		return nil, err
	}
	if err := readCurrent(ctx, t, records, changes); err != nil {
		return slices.DeleteFunc(changes, func(c *change) bool { return c.result.Failure == nil }), err
	}
	decideAll(t, changes)
	return changes, nil
}

// decideAll goes by the current records, which have been read.
func decideAll(t *coord.Target, changes []*change) {
	noteRevealedFields(t, changes)
	noteCommonAlterations(changes)
	for _, c := range changes {
		if c.op == undecided {
			c.decide()
		}
	}
}

// readCurrent looks for each record by its key, and then by its `match` fields.
func readCurrent(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) error {
	call := func(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
		return t.Read(ctx, records, requests)
	}
	read := func(wanted func(*change) bool) error {
		err := callFor(ctx, call, changes, wanted, (*change).noteCurrent)
		if err == nil && slices.ContainsFunc(changes, (*change).foundUnknownAbsence) {
			return coord.ErrUnknownAbsence
		}
		return err
	}
	if err := read((*change).readsByKey); err != nil {
		return err
	}
	// A record with an assigned key that is gone may still have a match to adopt.
	for _, c := range changes {
		if c.readsByMatch() {
			c.request.Key, c.request.Match = nil, c.step.Match
		}
	}
	return read((*change).readsByMatch)
}

func (c *change) readsByKey() bool { return c.op == undecided && c.reads() && c.request.Key != nil }

func (c *change) readsByMatch() bool {
	byMatch := c.step.Key == nil && c.step.Match != nil && !c.target.Def.Owned && c.request.Replaces == nil
	return byMatch && c.op == undecided && c.request.Current == nil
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

// decide prepares the request and the record in doubt, or fails the change.
func (c *change) decide() {
	c.noteEdits()
	err := cmp.Or(c.checkConflict(), c.checkExisting())
	if err == nil {
		err = c.decideAction()
	}
	if err == nil {
		err = c.describeRequest()
	}
	if err == nil {
		return
	}
	failure, ok := errors.AsType[*item.Failure](err)
	if !ok {
		failure = item.Fail(item.Rejected, "the record cannot be saved for undo: %v", err)
	}
	c.op, c.doubt, c.link, c.result = none, nil, nil, connector.Result{Failure: failure}
}

func (c *change) decideAction() error {
	switch {
	case c.links():
		return c.decideLink()
	case c.step.Action == Write:
		return c.decideWrite()
	case c.step.Action == Revert:
		return c.decideRevert()
	case c.undoes():
		return c.decideUndo()
	case c.gone():
		c.skip()
		return nil
	case c.step.Action == Unlink:
		return c.decideUnlink()
	case c.step.Action == GiveWay:
		return c.decideGiveWay()
	}
	return c.decideRetract()
}

// noteRevealedFields finds the fields that a new `record` or `read` may have made visible: those that all
// the records of the batch have. Nobody has filled those in.
func noteRevealedFields(t *coord.Target, changes []*change) {
	var common item.Object
	underNewView := filter(changes, func(c *change) bool {
		prior := c.step.Prior
		return prior != nil && prior.View != t.View && prior.Filled != nil && c.wasFound()
	})
	for i, c := range underNewView {
		if i == 0 {
			common = maps.Clone(c.request.Current)
		}
		maps.DeleteFunc(common, func(name string, _ any) bool { return tracking.Empty(c.request.Current[name]) })
		c.revealed = common
	}
}

// minAltered is how many writes in doubt must show a field altered for that to be the destination's doing.
const minAltered = 3

// noteCommonAlterations finds the fields that the destination altered in the writes of a killed run, which had no
// time to record that. They have many values, where one edit of many records would give them all the same.
func noteCommonAlterations(changes []*change) {
	values := map[string]map[uint64]bool{}
	inDoubt := filter(changes, func(c *change) bool { return c.step.Prior != nil && c.step.Prior.Sending != nil && c.wasFound() })
	for i, c := range inDoubt {
		for _, name := range c.step.Prior.Unexplained(c.request.Current) {
			value := tracking.FieldHash(c.request.Current, name)
			if c.step.Prior.SentEmpty(name) {
				// A default is the same in every record.
				value = uint64(i)
			}
			if values[name] == nil {
				values[name] = map[uint64]bool{}
			}
			values[name][value] = true
		}
	}
	for name, seen := range values {
		for _, c := range inDoubt {
			if len(seen) >= minAltered {
				c.opaque = append(c.opaque, name)
			}
		}
	}
}
