package kv

import (
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
)

// State is where an item stands.
type State string

// The states of a tracked item.
const (
	Migrated State = "migrated"
	Failed   State = "failed"
	// Pending items were in the middle of a write or an undo when their run ended.
	Pending State = "pending"
	// Pruned items have no record any more. They are kept only to undo the run that pruned them.
	Pruned State = "pruned"
)

// Tracking is what is known of one item, or of one failed row.
type Tracking struct {
	V        broker.Version `json:"v"`
	Identity item.Identity  `json:"identity,omitzero"`
	// Row numbers a source row that has no identity of its own.
	Row int `json:"row,omitzero"`
	// State is empty where there is no tracking.
	State State `json:"state,omitzero"`
	// Version covers the item's version and the mapping of the latest attempt.
	Version item.Hash `json:"version,omitzero"`
	// New says that the item has never arrived in full.
	New     bool      `json:"new,omitzero"`
	Records []*Record `json:"records,omitempty"`
	Error   *Error    `json:"error,omitzero"`
	// Refers lists the items of the same migration that its records may refer to.
	Refers []item.Identity `json:"refers,omitempty"`
	// Uses names the items of other migrations that they may refer to, as Use does.
	Uses []string `json:"uses,omitempty"`
}

// An Error is an item's failure, and where its message is.
type Error struct {
	item.Failure
	// Seq is the sequence of its message in the failed stream.
	Seq uint64 `json:"seq"`
	// Undo says that a rollback failed, so that there is nothing to replay.
	Undo bool `json:"undo,omitzero"`
	// Partial says that the payload lacks what a join did not find, so that it is not replayed.
	Partial bool `json:"partial,omitzero"`
}

// A Record is what is known of one record that was written for an item.
type Record struct {
	Destination string `json:"destination"`
	// While Create is set, Key is absent, or that of an earlier record that is gone.
	Key    jsontext.Value `json:"key,omitzero"`
	Create *Create        `json:"create,omitzero"`
	// Matches holds the values of the `match` fields; several only while in doubt.
	Matches []jsontext.Value `json:"matches,omitempty"`
	// Sent hashes the confirmed output. It decides whether to write.
	Sent item.Hash `json:"sent,omitzero"`
	// Fields decides what is a conflict.
	Fields Fields `json:"fields,omitempty"`
	// Dropped lists the fields that were sent with a value and not stored.
	Dropped []string `json:"dropped,omitempty"`
	// Before holds each field as it was until first written. It is nil if jetferry made the record.
	Before *Image `json:"before,omitzero"`
	// Previous holds the fields as they were until the latest change.
	Previous *Image `json:"previous,omitzero"`
	// Unlinked holds the fields with references to items that do not come first, as they are without them.
	Unlinked *Image `json:"unlinked,omitzero"`
	// Runs lists the runs that wrote the record. A leading 0 stands for older ones.
	Runs []int `json:"runs"`
	// Since is the run that began the latest change, where it took several.
	Since int `json:"since,omitzero"`
	// Doubt says that the latest write, or with Undoing the latest undo, may or may not have landed.
	Doubt   bool `json:"doubt,omitzero"`
	Undoing bool `json:"undoing,omitzero"`
	// MayBeAbsent says that the record's absence would be jetferry's own doing.
	MayBeAbsent bool `json:"may_be_absent,omitzero"`
	// Released marks the old key of an item that moved. It is kept only to undo that run.
	Released bool `json:"released,omitzero"`
}

// A Create is a request for a new record whose answer is not known, with all that it takes to find the record.
type Create struct {
	Token  string         `json:"token"`
	Sent   time.Time      `json:"sent"`
	Record jsontext.Value `json:"record"`
	// Shape hashes the settings under which it was sent. Its token means nothing under others.
	Shape item.Hash `json:"shape,omitzero"`
}

// Keyed gives a copy of a record in doubt, now that its key is known.
func (r *Record) Keyed(key item.Object) (_ *Record, err error) {
	keyed := *r
	keyed.Create, keyed.Fields = nil, slices.Clone(r.Fields)
	keyed.Key, err = item.Encode(key)
	return &keyed, err
}

// An Image is some fields of a record at one time.
type Image struct {
	Values map[string]jsontext.Value `json:"values"`
	Absent []string                  `json:"absent,omitempty"`
}

// Use names an item of a migration, given its token.
func Use(migration, token string) string { return migration + "." + token }

// Token names the item or row in subjects.
func (t *Tracking) Token() string {
	if t.Row > 0 {
		return "row." + strconv.Itoa(t.Row)
	}
	return t.Identity.Token()
}

// Key names the item or row in the bucket.
func (t *Tracking) Key() string {
	if t.Row > 0 {
		return t.Token()
	}
	return "item." + t.Token()
}

// Held lists the records that are not released.
func (t *Tracking) Held() []*Record {
	released := func(r *Record) bool { return r.Released }
	if !slices.ContainsFunc(t.Records, released) {
		return t.Records
	}
	return slices.DeleteFunc(slices.Clone(t.Records), released)
}

// Replace swaps one record for another. Either may be nil.
func (t *Tracking) Replace(old, replacement *Record) {
	t.Records = slices.DeleteFunc(slices.Clone(t.Records), func(r *Record) bool { return r == old })
	if replacement != nil {
		t.Records = append(t.Records, replacement)
	}
}
