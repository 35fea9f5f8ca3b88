package kv

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/tracking"
)

const claimPrefix = "run.claim."

// A Claim is the state of one batch. Its key is used again by later runs.
// A held claim always has an intent.
type Claim struct {
	V     format.Version `json:"v"`
	Run   int            `json:"run"`
	Batch int            `json:"batch"`
	Size  int            `json:"size"`
	// Holder is the replica that may be writing.
	Holder *lease.Holder `json:"holder,omitzero"`
	// Complete says that every entry has an outcome. Until then, Finished lists those that have.
	Complete bool   `json:"complete,omitzero"`
	Finished []int  `json:"finished,omitempty"`
	Counts   Counts `json:"counts"`
	// WriteTimeoutMS is how long a request may still land after the holder is gone.
	WriteTimeoutMS int64 `json:"linger_ms,omitzero"`

	// Stored is the message that this was read from or written as.
	Stored *broker.Message `json:"-"`
	// intent is the stored intent, which may point to an object.
	intent []byte
}

// WriteTimeout is LingerMS as a duration.
func (c *Claim) WriteTimeout() time.Duration {
	return time.Duration(c.WriteTimeoutMS) * time.Millisecond
}

type intent struct {
	V format.Version `json:"v"`
	// Items is the tracking as it should stand if the holder died now.
	Items []*tracking.Item `json:"items"`
}

func claimKey(batch int) string  { return claimPrefix + strconv.Itoa(batch) }
func intentKey(batch int) string { return "intent." + strconv.Itoa(batch) }

// Claim reads the claim under a batch number, which may be of an earlier run.
func (b *Bucket) Claim(ctx context.Context, batch int) (claim *Claim, err error) {
	claim = &Claim{Batch: batch}
	m, err := b.store.Get(ctx, claimKey(batch), claim)
	m.Subject = b.store.Subject(claimKey(batch))
	claim.Stored = &m
	return claim, err
}

// Intend stores the claim, held, with the tracking that a crash should leave. It gives
// broker.ErrConflict if the fence has moved or the claim has changed.
func (b *Bucket) Intend(ctx context.Context, claim *Claim, fence uint64, items []*tracking.Item) error {
	data, err := broker.Pack(ctx, b.large, claim.Run, &intent{Items: items}, b.store.MaxInline())
	if err != nil {
		return err
	}
	// A removed intent stays in the server's files, between the tracking, where it would be half of all bytes.
	return b.commitClaim(ctx, claim, fence, data, &nats.Msg{Subject: b.store.Subject(intentKey(claim.Batch)), Data: s2.Encode(nil, data)})
}

// Intent reads the intent of a held claim. It gives broker.ErrConflict if the claim has changed.
func (b *Bucket) Intent(ctx context.Context, claim *Claim) ([]*tracking.Item, error) {
	m, err := b.store.Last(ctx, b.store.Subject(intentKey(claim.Batch)))
	if err != nil {
		return nil, err
	}
	if m == nil {
		return nil, fmt.Errorf("the intent of batch %d is missing from the bucket; restore the bucket from a backup", claim.Batch)
	}
	if m.Seq != claim.Stored.Seq+1 {
		return nil, broker.ErrConflict
	}
	if claim.intent, err = s2.Decode(nil, m.Data); err != nil {
		return nil, fmt.Errorf("read %s: %w", m.Subject, err)
	}
	var stored intent
	err = broker.Unpack(ctx, b.large, m.Subject, claim.intent, &stored)
	return stored.Items, err
}

// Settle releases the claim and stores the items' tracking, in one commit. A claim that was
// never held needs the run's fence; pass 0 for one that was, since every opener waits for it.
func (b *Bucket) Settle(ctx context.Context, claim *Claim, fence uint64, items []*tracking.Item) error {
	messages := make([]*nats.Msg, len(items))
	for i, t := range items {
		var err error
		if messages[i], err = b.write(ctx, claim.Run, t); err != nil {
			return err
		}
	}
	claim.Holder = nil
	return b.commitClaim(ctx, claim, fence, nil, b.store.DeleteMsg(intentKey(claim.Batch)), messages...)
}

func (b *Bucket) commitClaim(ctx context.Context, claim *Claim, fence uint64, packed []byte, intent *nats.Msg, items ...*nats.Msg) error {
	if fence > 0 {
		broker.If(intent, b.store.Subject(fenceKey), fence)
	}
	messages := append([]*nats.Msg{b.store.SwapMsg(claimKey(claim.Batch), claim, claim.Stored.Seq), intent}, items...)
	seq, err := b.store.CommitShared(ctx, messages...)
	if err != nil {
		return err
	}
	b.large.Discard(ctx, claim.intent)
	claim.Stored, claim.intent = &broker.Message{Subject: messages[0].Subject, Seq: seq}, packed
	return nil
}

// Build implements broker.Builder.
func (in *intent) Build(b *item.Builder) {
	b.Write(format.Opening + `,"items":[`)
	for _, t := range in.Items {
		b.Next()
		t.Build(b)
	}
	b.Write("]}")
}
