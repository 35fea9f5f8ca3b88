package kv

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
)

// maxInlineTracking keeps a full batch of tracking well within what one commit or read may carry.
const maxInlineTracking = 32 << 10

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
	// Fields gives, for each field ever written, the hashes of the values that count as
	// unedited, separated by spaces. It decides what is a conflict.
	Fields map[string]string `json:"fields,omitempty"`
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
	keyed.Create, keyed.Fields = nil, maps.Clone(r.Fields)
	keyed.Key, err = item.Encode(key)
	return &keyed, err
}

// An Image is some fields of a record at one time.
type Image struct {
	Values map[string]jsontext.Value `json:"values"`
	Absent []string                  `json:"absent,omitempty"`
}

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

func (b *Bucket) write(ctx context.Context, run int, t *Tracking) (*nats.Msg, error) {
	if t.State == "" {
		return b.remove(t.Key()), nil
	}
	data, err := broker.Pack(ctx, b.large, run, t, maxInlineTracking)
	return &nats.Msg{Subject: b.prefix + t.Key(), Data: data}, err
}

// A Change is one message of a scan. A key that changes during the scan comes again.
type Change struct {
	Key string
	// Tracking is nil if the key was removed.
	Tracking *Tracking
	// Object names where the tracking is stored, if it is large.
	Object string
}

// Token is the token of the item's identity.
func (c Change) Token() string { return strings.TrimPrefix(c.Key, "item.") }

// Row is the number of a failed row, and 0 for an item.
func (c Change) Row() int {
	number, isRow := strings.CutPrefix(c.Key, "row.")
	if !isRow {
		return 0
	}
	row, _ := strconv.Atoi(number)
	return row
}

// Scan passes on all tracking, as of no earlier than the call.
func (b *Bucket) Scan(ctx context.Context, each func(Change) error) error {
	return b.ScanAfter(ctx, 0, each)
}

// ScanAfter is Scan for what was stored after a revision.
func (b *Bucket) ScanAfter(ctx context.Context, revision uint64, each func(Change) error) error {
	state, err := b.stream.State(ctx)
	if err != nil || state.Msgs == 0 {
		return err
	}
	_, err = b.stream.Scan(ctx, ">", revision, state.LastSeq, func(m *broker.Message) error {
		change := Change{Key: b.key(m), Object: broker.ObjectOf(m.Data)}
		if !strings.HasPrefix(change.Key, "item.") && !strings.HasPrefix(change.Key, "row.") {
			return nil
		}
		if len(m.Data) > 0 {
			change.Tracking = &Tracking{}
			if err := broker.Unpack(ctx, b.large, m.Subject, m.Data, change.Tracking); err != nil {
				return err
			}
		}
		return each(change)
	})
	return err
}

// Load fills in the tracking of up to 1,000 items or rows, as of no earlier than the witness.
func (b *Bucket) Load(ctx context.Context, list []*Tracking, witness *broker.Message) error {
	if len(list) == 0 || witness.Seq == 0 {
		return nil
	}
	subjects := make([]string, len(list))
	for i, t := range list {
		subjects[i] = b.prefix + t.Key()
	}
	found, err := b.stream.Latest(ctx, subjects, witness)
	if err != nil {
		return err
	}
	for i, subject := range subjects {
		if m := found[subject]; m != nil && len(m.Data) > 0 {
			if err := broker.Unpack(ctx, b.large, subject, m.Data, list[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Store writes the tracking of up to 999 items outside any batch, unless the run has ended.
func (b *Bucket) Store(ctx context.Context, run *Run, items ...*Tracking) (err error) {
	messages := make([]*nats.Msg, len(items))
	for i, t := range items {
		if messages[i], err = b.write(ctx, run.Number, t); err != nil {
			return err
		}
	}
	return b.commitFenced(ctx, run, messages)
}

// Remove drops the tracking under up to 999 keys, unless the run has ended.
func (b *Bucket) Remove(ctx context.Context, run *Run, keys []string) error {
	messages := make([]*nats.Msg, len(keys))
	for i, key := range keys {
		messages[i] = b.remove(key)
	}
	return b.commitFenced(ctx, run, messages)
}

func (b *Bucket) commitFenced(ctx context.Context, run *Run, messages []*nats.Msg) error {
	broker.If(messages[0], b.prefix+fenceKey, run.Fence)
	_, err := b.stream.Commit(ctx, messages...)
	return err
}
