package kv

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
)

// tokensBucket has no namespace, since two definitions with one refresh token must share its successors.
const tokensBucket = "jetferry-tokens"

// Tokens holds encrypted OAuth2 tokens. It is an httpclient.TokenStore.
type Tokens struct{ store broker.KeyValue }

// OpenTokens opens the bucket of tokens, creating it if need be.
func OpenTokens(ctx context.Context, conn *broker.Conn) (*Tokens, error) {
	store, err := conn.GlobalKeyValue(ctx, tokensBucket)
	return &Tokens{store}, err
}

// Load reads a key from the leader.
func (t *Tokens) Load(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	m, err := t.store.Last(ctx, t.store.Subject(key))
	return m.Data, m.Seq, err
}

// Swap stores a value and gives its revision, or 0 if the key is no longer at the given one.
func (t *Tokens) Swap(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	subject := t.store.Subject(key)
	stored, err := t.store.Commit(ctx, broker.If(&nats.Msg{Subject: subject, Data: value}, subject, revision))
	if errors.Is(err, ErrConflict) {
		return 0, nil
	}
	return stored, err
}
