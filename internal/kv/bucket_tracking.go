package kv

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

const (
	// maxInlineTracking keeps a full batch of tracking well within what one commit or read may carry.
	maxInlineTracking = 32 << 10
	// usualTrackingSize is the buffer with which encoding starts.
	usualTrackingSize = 512
)

func (b *bucket) subjectOf(t *tracking.Item) string { return b.nats.Subject(trackingKey(t.Token())) }

func (b *bucket) Get(ctx context.Context, t *tracking.Item) error {
	m, err := b.nats.Last(ctx, b.subjectOf(t))
	if err != nil || len(m.Data) == 0 {
		return err
	}
	return b.large.Unpack(ctx, m.Subject, m.Data, t)
}

func (b *bucket) Load(ctx context.Context, items []*tracking.Item, seen Stored) error {
	if len(items) == 0 || seen.Revision().IsZero() {
		return nil
	}
	subjects := make([]string, len(items))
	for i, t := range items {
		subjects[i] = b.subjectOf(t)
	}
	found, err := b.nats.Latest(ctx, subjects, b.nats.Subject(seen.key()), seen.Revision().seq)
	if err != nil {
		return err
	}
	for i, subject := range subjects {
		if m := found[subject]; m != nil && len(m.Data) > 0 {
			if err := b.large.Unpack(ctx, subject, m.Data, items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bucket) Unpack(ctx context.Context, data []byte, t *tracking.Item) error {
	return b.large.Unpack(ctx, b.subjectOf(t), data, t)
}

func (b *bucket) Scan(ctx context.Context, each func(Change) error) error {
	return b.scan(ctx, Revision{}, false, each)
}

func (b *bucket) Skim(ctx context.Context, after Revision, each func(Change) error) error {
	return b.scan(ctx, after, true, each)
}

func (b *bucket) scan(ctx context.Context, after Revision, skim bool, each func(Change) error) error {
	state, err := b.nats.State(ctx)
	if err != nil || state.Msgs == 0 {
		return err
	}
	var seen seenStates
	return b.nats.ScanAll(ctx, after.seq, state.LastSeq, func(m *broker.Message) error {
		token, isItem := strings.CutPrefix(b.nats.Key(m), itemPrefix)
		if !isItem && tracking.RowOf(token) == 0 {
			return nil
		}
		change := Change{Token: token, Revision: Revision{m.Seq}, Data: m.Data, Object: broker.ObjectOf(m.Data)}
		if skim {
			change.Tracking = tracking.Skim(m.Data)
		}
		if change.Tracking == nil && len(m.Data) > 0 {
			change.Tracking = &tracking.Item{}
			if err := b.large.Unpack(ctx, m.Subject, m.Data, change.Tracking); err != nil {
				return err
			}
		}
		// A stream with one copy never lags, which saves this memory.
		if b.nats.Replicated() {
			change.Was = seen.swap(token, change.Tracking)
		}
		return each(change)
	})
}

// seenStates holds the state in which each item last came in a scan, as its place in allStates.
type seenStates struct{ places compact.Table[uint8] }

var allStates = []tracking.State{"", tracking.Migrated, tracking.Failed, tracking.Pending, tracking.Pruned}

// swap notes the state of an item, which is nil if it was removed, and gives the one before.
func (s *seenStates) swap(token string, t *tracking.Item) tracking.State {
	place := s.places.At(item.HashText(token))
	was := allStates[*place]
	*place = 0
	if t != nil {
		*place = uint8(max(slices.Index(allStates, t.State), 0))
	}
	return was
}

func (b *bucket) Put(ctx context.Context, run *Run, items ...*tracking.Item) error {
	messages, err := b.trackingMsgs(ctx, run.Number, items)
	if err != nil {
		return err
	}
	return b.commitFenced(ctx, run, messages...)
}

func (b *bucket) Remove(ctx context.Context, run *Run, tokens []string) error {
	messages := make([]*nats.Msg, len(tokens))
	for i, token := range tokens {
		messages[i] = b.nats.DeleteMsg(trackingKey(token))
	}
	return b.commitFenced(ctx, run, messages...)
}

// trackingMsgs builds the messages that store the items' tracking, or delete it where there is no state.
func (b *bucket) trackingMsgs(ctx context.Context, run int, items []*tracking.Item) ([]*nats.Msg, error) {
	messages := make([]*nats.Msg, len(items))
	for i, t := range items {
		if t.State == "" {
			messages[i] = b.nats.DeleteMsg(trackingKey(t.Token()))
			continue
		}
		data, err := t.AppendJSON(make([]byte, 0, usualTrackingSize))
		if err != nil {
			return nil, err
		}
		data, err = b.large.Pack(ctx, run, data, maxInlineTracking)
		if err != nil {
			return nil, err
		}
		messages[i] = &nats.Msg{Subject: b.subjectOf(t), Data: data}
	}
	return messages, nil
}
