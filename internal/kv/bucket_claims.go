package kv

import (
	"context"
	"fmt"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/tracking"
)

// An intent is the tracking as it should stand if the claim's holder died now.
type intent struct {
	V     format.Version   `json:"v"`
	Items []*tracking.Item `json:"items"`
}

// encodeIntent writes the JSON of an intent with the faster encoder of tracking.
func encodeIntent(items []*tracking.Item) (data []byte, err error) {
	data = append(make([]byte, 0, usualTrackingSize*len(items)), format.Prefix+`,"items":[`...)
	for i, t := range items {
		if i > 0 {
			data = append(data, ',')
		}
		data, err = t.AppendJSON(data)
		if err != nil {
			return nil, err
		}
	}
	return append(data, "]}"...), nil
}

func (b *bucket) Claim(ctx context.Context, batch int) (*Claim, error) {
	claim := &Claim{Batch: batch}
	m, err := b.nats.Get(ctx, claim.key(), claim)
	claim.readFrom(&m)
	return claim, err
}

// readFrom notes the message from which the claim was decoded.
func (c *Claim) readFrom(m *broker.Message) {
	c.revision, c.StoredAt, c.held = Revision{m.Seq}, m.Time, c.Holder != nil
}

func (b *bucket) Intend(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error {
	data, err := encodeIntent(items)
	if err != nil {
		return err
	}
	packed, err := b.large.Pack(ctx, claim.Run, data, b.nats.MaxInline())
	if err != nil {
		return err
	}
	// An old intent stays in the server's files, where without compression it would be half of all bytes.
	putIntent := &nats.Msg{Subject: b.nats.Subject(claim.intentKey()), Data: s2.Encode(nil, packed)}
	return b.commitClaim(ctx, claim, packed, b.fenced(putIntent, run))
}

func (b *bucket) Intent(ctx context.Context, claim *Claim) ([]*tracking.Item, error) {
	m, err := b.nats.Last(ctx, b.nats.Subject(claim.intentKey()))
	if err != nil {
		return nil, err
	}
	if m.Seq == 0 {
		return nil, fmt.Errorf("the intent of batch %d is missing from the bucket; restore the bucket from a backup", claim.Batch)
	}
	// A claim's own intent follows it directly, in the same commit.
	if m.Seq != claim.revision.seq+1 {
		return nil, ErrConflict
	}
	claim.intent, err = s2.Decode(nil, m.Data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", m.Subject, err)
	}
	var stored intent
	err = b.large.Unpack(ctx, m.Subject, claim.intent, &stored)
	return stored.Items, err
}

func (b *bucket) Settle(ctx context.Context, run *Run, claim *Claim, items []*tracking.Item) error {
	putItems, err := b.trackingMsgs(ctx, claim.Run, items)
	if err != nil {
		return err
	}
	deleteIntent := b.nats.DeleteMsg(claim.intentKey())
	if !claim.held {
		b.fenced(deleteIntent, run)
	}
	claim.Holder = nil
	return b.commitClaim(ctx, claim, nil, deleteIntent, putItems...)
}

// commitClaim stores the claim, the message for its intent and any tracking, in that order.
func (b *bucket) commitClaim(ctx context.Context, claim *Claim, packedIntent []byte, intentMsg *nats.Msg, items ...*nats.Msg) error {
	messages := append([]*nats.Msg{b.nats.SwapMsg(claim.key(), claim, claim.revision.seq), intentMsg}, items...)
	seq, err := b.nats.CommitGrouped(ctx, messages...)
	if err != nil {
		return err
	}
	b.large.Discard(ctx, claim.intent)
	claim.revision, claim.held, claim.intent = Revision{seq}, claim.Holder != nil, packedIntent
	return nil
}
