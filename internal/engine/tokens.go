package engine

import (
	"context"
	"sync"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/kv"
)

// StoreTokens keeps the OAuth2 refresh tokens of the whole process in this engine's NATS. Call it
// on one engine only, which must outlast the others, and call release before closing that engine.
func (e *Engine) StoreTokens() (release func()) {
	store := &tokenStore{engine: e}
	releaseStore := httpclient.StoreTokensIn(store)
	return func() {
		releaseStore()
		if store.ownConn != nil {
			store.ownConn.Close()
		}
	}
}

// A tokenStore opens the bucket of tokens at its first use, so that a command which uses no refresh token creates nothing.
type tokenStore struct {
	engine *Engine

	mu     sync.Mutex
	bucket *kv.Tokens
	// ownConn is for Check, which never joins, and for a plan: a token that it renews is real, and must outlive its scratch server.
	ownConn *broker.Conn
}

func (s *tokenStore) open(ctx context.Context) (*kv.Tokens, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bucket != nil {
		return s.bucket, nil
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	bucket, err := kv.OpenTokens(ctx, conn)
	if err != nil {
		return nil, err
	}
	s.bucket = bucket
	return bucket, nil
}

func (s *tokenStore) connect(ctx context.Context) (_ *broker.Conn, err error) {
	if e := s.engine; e.plan == nil && e.node != nil {
		return e.node.Conn, nil
	}
	if s.ownConn == nil {
		s.ownConn, err = broker.Connect(ctx, s.engine.config.NATS)
	}
	return s.ownConn, err
}

func (s *tokenStore) Load(ctx context.Context, key string) ([]byte, uint64, error) {
	bucket, err := s.open(ctx)
	if err != nil {
		return nil, 0, err
	}
	return bucket.Load(ctx, key)
}

func (s *tokenStore) Swap(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	bucket, err := s.open(ctx)
	if err != nil {
		return 0, err
	}
	return bucket.Swap(ctx, key, value, revision)
}
