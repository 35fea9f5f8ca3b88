package broker

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A KeyValue is a NATS key-value bucket of JSON values. It is used through its stream,
// because the client library's bucket reads from any replica, and cannot tell whether a write whose reply was lost is stored.
type KeyValue struct {
	*Stream
	prefix string
}

// KeyValue opens a bucket, creating it if it is missing. The owner is that of Ensure.
// A ttl of 0 keeps values for ever.
func (c *Conn) KeyValue(ctx context.Context, name, owner string, ttl time.Duration) (KeyValue, error) {
	return c.keyValue(ctx, name, c.Namespace+"/"+owner, ttl)
}

// GlobalKeyValue is KeyValue for a bucket that all namespaces share.
func (c *Conn) GlobalKeyValue(ctx context.Context, name string) (KeyValue, error) {
	return c.keyValue(ctx, name, "shared", 0)
}

// HasKeyValue reports whether a bucket exists.
func (c *Conn) HasKeyValue(ctx context.Context, name string) (bool, error) {
	return c.hasStream(ctx, "KV_"+name)
}

func (c *Conn) hasStream(ctx context.Context, name string) (bool, error) {
	s := &Stream{Conn: c, Name: name}
	err := s.open(ctx)
	return !s.missing(), err
}

func (c *Conn) keyValue(ctx context.Context, name, owner string, ttl time.Duration) (KeyValue, error) {
	prefix := "$KV." + name + "."
	stream, err := c.ensure(ctx, jetstream.StreamConfig{
		Name:              "KV_" + name,
		Subjects:          []string{prefix + ">"},
		MaxMsgsPerSubject: 1,
		MaxAge:            ttl,
		// No value has a message ID, and a server that starts reads every message within this window.
		Duplicates:  100 * time.Millisecond,
		Discard:     jetstream.DiscardNew,
		DenyDelete:  true,
		AllowRollup: true,
		AllowDirect: true,
	}, owner, false)
	return KeyValue{stream, prefix}, err
}

// Subject gives the subject of a key, or of a pattern of keys.
func (b KeyValue) Subject(key string) string { return b.prefix + key }

// Key gives the key of a message of the bucket.
func (b KeyValue) Key(m *Message) string { return strings.TrimPrefix(m.Subject, b.prefix) }

// PutMsg builds the message that sets a key to a small value, whose fields must always encode.
func (b KeyValue) PutMsg(key string, value any) *nats.Msg {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return &nats.Msg{Subject: b.Subject(key), Data: data}
}

// SwapMsg is PutMsg on condition that the key is still at a sequence, which is 0 for a new key.
func (b KeyValue) SwapMsg(key string, value any, seq uint64) *nats.Msg {
	return If(b.PutMsg(key, value), b.Subject(key), seq)
}

// DeleteMsg builds the message that replaces a key's value by a delete marker.
func (b KeyValue) DeleteMsg(key string) *nats.Msg {
	return &nats.Msg{Subject: b.Subject(key), Header: nats.Header{"KV-Operation": {"DEL"}}}
}

// Get reads a key from the stream's leader into value. If the key has no value, it leaves value
// as it is, and the message has no data. If the key never had one, the sequence is 0 too.
func (b KeyValue) Get(ctx context.Context, key string, value any) (Message, error) {
	m, err := b.Last(ctx, b.Subject(key))
	return m, cmp.Or(err, m.Decode(value))
}

// Decode reads the message's value, unless it is a delete marker.
func (m *Message) Decode(value any) error {
	if len(m.Data) == 0 {
		return nil
	}
	return Decode(m.Subject, m.Data, value)
}
