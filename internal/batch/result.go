package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// perform sends the writes, and then the deletes.
func perform(ctx context.Context, records connector.Records, changes []*change) error {
	keep := func(c *change, result connector.Result) { c.result = result }
	if err := callFor(ctx, records.Write, changes, func(c *change) bool { return c.op == write }, keep); err != nil {
		return err
	}
	return callFor(ctx, records.Delete, changes, func(c *change) bool { return c.op == remove }, keep)
}

// callFor makes one call with the requests of the wanted changes, and hands each its result.
func callFor(ctx context.Context, call func(context.Context, []connector.Request) ([]connector.Result, error),
	changes []*change, wanted func(*change) bool, got func(*change, connector.Result),
) error {
	selected := filter(changes, wanted)
	if len(selected) == 0 {
		return nil
	}
	requests := requestsOf(selected)
	results, err := call(ctx, requests)
	if err != nil && len(results) != len(requests) {
		results = slices.Repeat([]connector.Result{{Unsure: true}}, len(requests))
	}
	for i, c := range selected {
		got(c, results[i])
	}
	return err
}

func requestsOf(changes []*change) []connector.Request {
	requests := make([]connector.Request, len(changes))
	for i, c := range changes {
		requests[i] = c.request
	}
	return requests
}

// updateTracking gives each item the record that its change has left.
func (b *Batch) updateTracking(t *coord.Target, changes []*change) {
	for _, c := range changes {
		it, result, next := c.step.Item, c.result, c.step.Prior
		switch {
		case result.Done && c.unshown != nil:
			// A write with ignored fields leaves the record as it was read back. Any other request stays in doubt.
			next, result.Failure = c.doubt, c.unshown
			if c.step.Action == Write {
				next = c.confirm()
			}
			c.noteFindings(next)
		case result.Done:
			next = c.confirm()
			it.Restored = it.Restored || c.restores
			c.noteFindings(next)
			b.markPending(it)
		case result.Unsure && c.doubt != nil:
			next = c.doubt
		case result.Failure != nil && c.step.Prior != nil:
			// So that the next run looks at the record again, even if the output is as before.
			unsent := *c.step.Prior
			unsent.Sent, next = item.Hash{}, &unsent
		case result.Failure == nil && c.isAllThatIsTracked():
			// Nothing was sent for a new item, so it needs no tracking.
			it.Tracking.State = ""
		}
		it.Tracking.Replace(c.tracked, next)
		b.noteResult(t, it, result)
	}
}

// isAllThatIsTracked reports whether the item is new, and has tracking only for the intent of this change.
func (c *change) isAllThatIsTracked() bool {
	it := c.step.Item
	firstAttempt := it.Tracking.New && it.earlierError == nil
	return firstAttempt && c.step.Prior == nil && c.tracked != nil && len(it.Tracking.Records) <= 1
}

// noteResult passes a result's failure on to its item.
func (b *Batch) noteResult(t *coord.Target, it *Item, result connector.Result) {
	if result.Interrupted {
		b.writeTimeout = max(b.writeTimeout, t.Traits.WriteTimeout)
	}
	it.postponed = it.postponed || result.Unfinished()
	b.noteExisting(t, it, result)
	// An item may have several steps in one call, and its first failure stands.
	if it.Failure == nil {
		it.Failure = t.WrapFailure(result.Failure)
	}
}

// noteFindings gives the item what a change has found, given the record that it leaves.
func (c *change) noteFindings(r *tracking.Record) {
	it := c.step.Item
	it.altered = append(it.altered, c.altered...)
	if r == nil {
		return
	}
	it.returned = it.returned || r.State == tracking.Returned
	if c.step.Action != Write {
		return
	}
	untouchedBefore := c.step.Prior == nil || c.step.Prior.Linked || it.Tracking.New
	it.overwrote = it.overwrote || r.Before != nil && !r.Linked && untouchedBefore
	if key := c.storedKey(); key != nil && c.reads() {
		c.target.NoteWitness(it.Entry.Identity, key)
	}
}

// noteStored adds to each record in doubt what the destination showed after the request. It gives the first error.
func noteStored(changes []*change) (err error) {
	var like tracking.Fields
	for _, c := range changes {
		err = cmp.Or(err, c.noteStored(like))
		if c.storedHashes != nil {
			like = c.storedHashes
		}
	}
	return err
}

// noteStored is quicker if the written fields have the names of like.
func (c *change) noteStored(like tracking.Fields) (err error) {
	stored, d := c.result.Record, c.doubt
	if d == nil || !c.result.Done || stored == nil {
		return nil
	}
	if c.target.Transacts && !c.target.Traits.Fetches {
		// It goes into the intent, so that a crash does not lose it. A receipt for bytes holds only once they are committed.
		d.Receipt = c.receipt()
	}
	if c.request.Key == nil && c.target.Transacts {
		key, lacking := item.Pick(stored, c.target.Traits.Key)
		if key == nil {
			return fmt.Errorf("no value was assigned to the key field %q; check `key` and `generated`", lacking)
		}
		d.Key, err = item.Encode(key)
		if err != nil {
			return err
		}
	} else if !c.reads() {
		return nil
	}
	written := c.fields
	if c.target.Traits.ReplacesRecord {
		written = stored
	}
	if c.unshown != nil {
		// What a failed request has changed, as by moving the record to a trash, is no edit.
		d.AcceptAll(stored)
	}
	if c.result.AsSent {
		c.storedHashes = c.hashAsSent()
	} else {
		c.storedHashes = hashFields(stored, written, like)
	}
	acceptFields(d, c.storedHashes)
	if c.reads() {
		c.noteFilled()
	}
	return nil
}

// noteFilled adds the fields that the destination has filled by itself.
func (c *change) noteFilled() {
	d, w := c.doubt, c.asWrite()
	if c.step.Action == Write {
		// A write-only field that does show is jetferry's own.
		w.Sent = nil
	}
	if hasOnly(w.Stored, c.storedHashes) {
		// This spares looking through the record for other fields.
		w.Stored = nil
	}
	switch {
	case d.Before != nil:
		d.Filled = []string{}
	case d.State == tracking.Creating:
		// The record's own fields replace the guess that was made before it was seen.
		d.Filled = nil
		d.NoteFilled(w)
		c.target.NoteFilled(d.Filled)
	case d.Filled == nil:
		d.AcceptFilled(w.Stored)
	default:
		d.NoteFilled(w)
	}
}

// confirm takes the record out of doubt, now that the destination has shown the change. It gives nil if nothing is left to track.
func (c *change) confirm() *tracking.Record {
	if c.doubt == nil {
		return c.link
	}
	r, stored := *c.doubt, c.result.Record
	r.State = r.State.After(tracking.Shown)
	if r.State == tracking.Untracked {
		return nil
	}
	r.Sending, r.Absence, r.Receipt = nil, "", c.receipt()
	if r.State.Held() {
		c.remember(&r, stored)
	}
	r.Opaque = filter(r.Opaque, r.Altered.Has)
	if len(r.Opaque) > 0 {
		c.target.Opaque.Add(r.Opaque)
	}
	if c.unshown == nil {
		r.Sent = c.step.Sent
	}
	if c.step.Action == Revert {
		r.Runs = r.Runs[:max(slices.Index(r.Runs, r.ChangedSince()), 1)]
		r.Previous, r.Referred, r.Since, r.Matches = nil, nil, 0, c.matchOf(stored)
	} else {
		r.Unlinked, r.Matches = c.step.Unlinked, slices.Clone(r.Matches[max(len(r.Matches)-1, 0):])
	}
	if !c.reads() {
		r.Fields, r.Altered, r.Opaque, r.Filled, r.View = nil, nil, nil, nil, ""
		return &r
	}
	r.Fields = c.confirmedFields()
	if c.step.Action == Retract {
		c.finishRetract(&r)
	}
	return &r
}

// confirmedFields gives each tracked field the hash of its stored value.
func (c *change) confirmedFields() tracking.Fields {
	wroteAll := len(c.storedHashes) == len(c.doubt.Fields)
	if c.target.Transacts && wroteAll {
		return c.storedHashes
	}
	fields := make(tracking.Fields, len(c.doubt.Fields))
	for i, field := range c.doubt.Fields {
		fields[i] = tracking.Field{Name: field.Name, Hash: tracking.FieldHash(c.result.Record, field.Name)}
		if c.target.Transacts {
			continue
		}
		// A read-back may have been served from a cache.
		if sent := tracking.FieldHash(c.fields, field.Name); sent != tracking.Absent && sent != fields[i].Hash {
			fields[i].More = []uint64{sent}
		}
	}
	return fields
}

func (c *change) matchOf(stored item.Object) []jsontext.Value {
	if match, _ := item.Pick(stored, c.target.Def.Match); len(match) > 0 {
		if encoded, err := item.Encode(match); err == nil {
			return []jsontext.Value{encoded}
		}
	}
	return nil
}
