package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// readBackDelays are the waits for a destination that shows a change only after a moment.
var readBackDelays = []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, time.Second}

// checkEvidence finds out whether the destination shows the requests that it accepted.
func checkEvidence(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) error {
	// What was seen before an error is compared too, or it would count as shown.
	err := readBack(ctx, t, records, filter(changes, (*change).needsReadBack))
	for _, c := range changes {
		c.compare()
	}
	if err != nil || t.Traits.Literal || !slices.ContainsFunc(changes, (*change).mayShowLater) || !t.MayLag() {
		return err
	}
	return awaitEvidence(ctx, t, records, changes)
}

// mayShowLater reports whether an accepted request does not show yet in a record that was there before it.
func (c *change) mayShowLater() bool {
	return c.unshown != nil && c.result.Done && c.request.Current != nil
}

// awaitEvidence reads such records a few more times, since the destination may lag.
func awaitEvidence(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) (err error) {
	helped := false
	for _, wait := range readBackDelays {
		waiting := filter(changes, (*change).mayShowLater)
		if err != nil || len(waiting) == 0 || retry.Sleep(ctx, wait) != nil {
			break
		}
		err = readBack(ctx, t, records, waiting)
		for _, c := range waiting {
			c.compare()
			helped = helped || c.result.Done && c.unshown == nil
		}
	}
	t.NoteLag(helped)
	return err
}

// needsReadBack reports whether only a read can show what became of an accepted request.
func (c *change) needsReadBack() bool {
	switch {
	case !c.result.Done || c.op == none:
		return false
	case c.op == write:
		return c.reads() && c.result.Record == nil
	case c.target.Traits.Literal:
		return false
	}
	// Under `owned`, only a "not found" that nothing of ours explains is checked.
	return c.reads() || c.unexpectedlyAbsent()
}

// unexpectedlyAbsent reports whether a delete was answered with "not found" for a record that should have been there.
func (c *change) unexpectedlyAbsent() bool {
	expected := c.step.Prior.State.MayBeAbsent() && c.request.Current == nil
	return c.result.Absence != "" && !c.result.Unsure && !expected && !c.run.Force
}

// readBack reads the records of some changes, and gives each change what its read shows.
func readBack(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) error {
	if len(changes) == 0 {
		return nil
	}
	requests := make([]connector.Request, len(changes))
	for i, c := range changes {
		requests[i] = connector.Request{Item: c.request.Item, Key: c.storedKey(), FailedBefore: c.request.FailedBefore}
	}
	results, err := t.Read(ctx, records, requests)
	if len(results) != len(requests) {
		results = make([]connector.Result, len(requests))
	}
	if t.Def.Owned && !errors.Is(err, coord.ErrOutage) && ctx.Err() == nil && !t.Transacts {
		// An owned destination need not be readable.
		for i, c := range changes {
			if !results[i].Done && !c.reads() {
				results[i].Failure, err = c.unwitnessed(), nil
			}
		}
	}
	for i, c := range changes {
		c.noteReadBack(results[i])
	}
	return err
}

// noteReadBack takes in a read that followed the request.
func (c *change) noteReadBack(read connector.Result) {
	// A delete that was answered with "not found" changed nothing. Any other request may have.
	mayHaveLanded := c.result.Unsure || c.op == write || c.result.Absence == ""
	fail := func(failure *item.Failure) {
		c.unshown, c.result.Done, c.result.Unsure, c.result.Failure = nil, false, mayHaveLanded, failure
	}
	switch {
	case read.Failure != nil && mayHaveLanded:
		fail(item.Fail(read.Failure.Category, "accepted, but not read back: %v", read.Failure))
	case !read.Done:
		fail(read.Failure)
	case c.op == write && read.Record == nil:
		fail(item.Fail(item.Unavailable, "record %s was written, and then not found; run again", c.keyText()))
	case c.op == remove && read.Absence != "" && (c.unexpectedlyAbsent() || c.isUnknownAbsence(read.Absence)):
		fail(c.unwitnessed())
	case c.op == remove && c.isReplacement(read):
		c.result.Record = nil
	default:
		c.result.Record = read.Record
	}
}

// isUnknownAbsence reports whether a "not found" after a delete, with no witness, may be a gateway's.
func (c *change) isUnknownAbsence(absence string) bool {
	if c.result.Absence != "" && !c.result.Unsure {
		return c.target.UnknownAbsence(absence, c.step.Prior.Absence)
	}
	return c.target.UnknownAbsenceAfterDelete(absence)
}

// isReplacement reports whether a record was made under the key of the deleted one, with which it has no field in common.
func (c *change) isReplacement(read connector.Result) bool {
	fields := len(c.doubt.Fields)
	return read.Record != nil && c.target.Traits.AssignsKeys && fields > 1 && len(c.target.Edited(c.doubt, read)) == fields
}
