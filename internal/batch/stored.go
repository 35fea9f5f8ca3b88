package batch

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// noteStored adds to the record in doubt what the destination showed after the request.
func (c *change) noteStored() (err error) {
	stored, d := c.result.Record, c.doubt
	if d == nil || !c.result.Done || stored == nil {
		return nil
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
	d.Fields = slices.Grow(d.Fields, len(written)-min(len(d.Fields), len(written)))
	for name := range written {
		d.Accept(name, tracking.FieldHash(stored, name))
	}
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
		return nil
	}
	r, stored := *c.doubt, c.result.Record
	r.State = r.State.After(tracking.Shown)
	if r.State == tracking.Untracked {
		return nil
	}
	r.Sending, r.Absence, r.Receipt = nil, "", c.result.Receipt
	r.Opaque = filter(r.Opaque, r.Altered.Has)
	if len(r.Opaque) > 0 {
		c.target.Opaque.Add(r.Opaque)
	}
	if c.unshown == nil {
		r.Sent = c.step.Sent
	}
	if c.step.Action == Revert {
		r.Runs = r.Runs[:max(slices.Index(r.Runs, r.ChangedSince()), 1)]
		r.Previous, r.Since, r.Matches = nil, 0, c.matchOf(stored)
	} else {
		r.Unlinked, r.Matches = c.step.Unlinked, slices.Clone(r.Matches[max(len(r.Matches)-1, 0):])
	}
	if !c.reads() {
		r.Fields, r.Altered, r.Opaque, r.Filled, r.View = nil, nil, nil, nil, ""
		return &r
	}
	// A row that a transaction inserted has no other hashes than those of what was stored.
	if c.target.Transacts && c.step.Prior == nil && c.request.Current == nil {
		return &r
	}
	r.Fields = make(tracking.Fields, 0, len(c.doubt.Fields))
	for _, field := range c.doubt.Fields {
		r.Fields = append(r.Fields, tracking.Field{Name: field.Name, Hash: tracking.FieldHash(stored, field.Name)})
		// A read-back may have been served from a cache.
		if sent := tracking.FieldHash(c.fields, field.Name); sent != tracking.Absent && !c.target.Transacts {
			r.Accept(field.Name, sent)
		}
	}
	if c.step.Action == Retract {
		c.finishRetract(&r)
	}
	return &r
}

func (c *change) matchOf(stored item.Object) []jsontext.Value {
	if match, _ := item.Pick(stored, c.target.Def.Match); len(match) > 0 {
		if encoded, err := item.Encode(match); err == nil {
			return []jsontext.Value{encoded}
		}
	}
	return nil
}
