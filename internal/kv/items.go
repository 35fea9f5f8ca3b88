package kv

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxInlineTracking keeps a full batch of tracking well within what one commit or read may carry.
const maxInlineTracking = 32 << 10

func (b *Bucket) write(ctx context.Context, run int, t *tracking.Item) (*nats.Msg, error) {
	if t.State == "" {
		return b.store.DeleteMsg(t.Key()), nil
	}
	data, err := broker.Pack(ctx, b.large, run, t, maxInlineTracking)
	return &nats.Msg{Subject: b.store.Subject(t.Key()), Data: data}, err
}

// A Change is one message of a scan. A key that changes during the scan comes again.
type Change struct {
	Key      string
	Revision uint64
	// Tracking is nil if the key was removed.
	Tracking *tracking.Item
	// Data is the value as stored.
	Data []byte
	// Object names where the tracking is stored, if it is large.
	Object string
	// Was is the state in which a lagging NATS replica showed the key earlier in this scan, if it did.
	Was tracking.State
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
	return b.scan(ctx, 0, false, each)
}

// Skim is Scan for what was stored after a revision, and may leave out Record.Fields.
func (b *Bucket) Skim(ctx context.Context, revision uint64, each func(Change) error) error {
	return b.scan(ctx, revision, true, each)
}

func (b *Bucket) read(ctx context.Context, subject string, data []byte, skim bool) (*tracking.Item, error) {
	if skim {
		if t := tracking.Skim(data); t != nil {
			return t, nil
		}
	}
	t := &tracking.Item{}
	return t, broker.Unpack(ctx, b.large, subject, data, t)
}

func (b *Bucket) scan(ctx context.Context, revision uint64, skim bool, each func(Change) error) error {
	state, err := b.store.State(ctx)
	if err != nil || state.Msgs == 0 {
		return err
	}
	// seen gives the state in which each key last came, as its place in states.
	var seen compact.Table[uint8]
	states := []tracking.State{"", tracking.Migrated, tracking.Failed, tracking.Pending, tracking.Pruned}
	return b.store.ScanAll(ctx, revision, state.LastSeq, func(m *broker.Message) error {
		change := Change{Key: b.store.Key(m), Revision: m.Seq, Data: m.Data, Object: broker.ObjectOf(m.Data)}
		if !strings.HasPrefix(change.Key, "item.") && !strings.HasPrefix(change.Key, "row.") {
			return nil
		}
		if len(m.Data) > 0 {
			var err error
			if change.Tracking, err = b.read(ctx, m.Subject, m.Data, skim); err != nil {
				return err
			}
		}
		// A server of its own never lags, which saves this memory.
		if b.store.Replicated() {
			last := seen.At(item.HashText(change.Key))
			if change.Was, *last = states[*last], 0; change.Tracking != nil {
				*last = uint8(max(slices.Index(states, change.Tracking.State), 0))
			}
		}
		return each(change)
	})
}

// Load fills in the tracking of up to 1,000 items or rows, as of no earlier than the witness.
func (b *Bucket) Load(ctx context.Context, list []*tracking.Item, witness *broker.Message) error {
	if len(list) == 0 || witness.Seq == 0 {
		return nil
	}
	subjects := make([]string, len(list))
	for i, t := range list {
		subjects[i] = b.store.Subject(t.Key())
	}
	found, err := b.store.Latest(ctx, subjects, witness)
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

// Unpack fills in an item's tracking from its Change.Data.
func (b *Bucket) Unpack(ctx context.Context, data []byte, t *tracking.Item) error {
	return broker.Unpack(ctx, b.large, b.store.Subject(t.Key()), data, t)
}

// Store writes the tracking of up to 999 items outside any batch, unless the run has ended.
func (b *Bucket) Store(ctx context.Context, run *Run, items ...*tracking.Item) (err error) {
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
		messages[i] = b.store.DeleteMsg(key)
	}
	return b.commitFenced(ctx, run, messages)
}

func (b *Bucket) commitFenced(ctx context.Context, run *Run, messages []*nats.Msg) error {
	broker.If(messages[0], b.store.Subject(fenceKey), run.Fence)
	_, err := b.store.Commit(ctx, messages...)
	return err
}

// Get fills in the tracking of one item, from the leader.
func (b *Bucket) Get(ctx context.Context, t *tracking.Item) error {
	m, err := b.store.Last(ctx, b.store.Subject(t.Key()))
	if err != nil || m == nil || len(m.Data) == 0 {
		return err
	}
	return broker.Unpack(ctx, b.large, m.Subject, m.Data, t)
}

// Revision moves whenever anything in the bucket changes.
func (b *Bucket) Revision(ctx context.Context) (uint64, error) {
	state, err := b.store.State(ctx)
	return state.LastSeq, err
}
