package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// decide reads the current records where that is needed, and turns each step into a change.
// After an error it gives only the changes that have failed.
func (b *Batch) decide(ctx context.Context, t *coord.Target, records connector.Records, steps []Step) ([]*change, error) {
	changes := make([]*change, len(steps))
	for i, step := range steps {
		c, err := newChange(b.Run, t, step)
		if err != nil {
			return nil, err
		}
		if step.Action == Undo && !step.Prior.State.Held() {
			// It was given up already, and its key may be another item's by now.
			c.skip()
		}
		changes[i] = c
	}
	if err := readCurrent(ctx, t, records, changes); err != nil {
		return slices.DeleteFunc(changes, func(c *change) bool { return c.result.Failure == nil }), err
	}
	noteRevealedFields(t, changes)
	noteCommonAlterations(changes)
	for _, c := range changes {
		if c.op == undecided {
			c.decide()
		}
	}
	return changes, nil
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
	byMatch := c.step.Key == nil && c.step.Match != nil && !c.target.Def.Owned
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
	err := c.checkConflict()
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
	c.op, c.doubt, c.result = none, nil, connector.Result{Failure: failure}
}

func (c *change) decideAction() error {
	switch {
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
	}
	return c.decideRetract()
}
