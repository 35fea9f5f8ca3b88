package httpclient

import (
	"context"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/secret"
)

// A TokenStore keeps small values for all processes that may share a refresh token.
// It sees only ciphertext, under keys of hex digits. It is safe for concurrent use.
type TokenStore interface {
	// Load returns the latest value, never a stale one, and its revision. The value is empty if there is none.
	Load(ctx context.Context, key string) (value []byte, revision uint64, err error)
	// Swap durably stores a value if the key is still at a revision, and returns the new revision.
	// It returns 0 if the key has changed. An error means that the outcome is not known.
	Swap(ctx context.Context, key string, value []byte, revision uint64) (uint64, error)
}

// A storeInUse is the TokenStore given to StoreTokensIn.
type storeInUse struct {
	TokenStore
	// ctx ends at the release.
	ctx context.Context
	// renewals is read-locked during each renewal, so that release can wait for them.
	renewals sync.RWMutex
}

// tokenStore is process-wide, as grants is.
var tokenStore atomic.Pointer[storeInUse]

// StoreTokensIn sets the process's store, without which no refresh token is used. Call release
// before the process ends: it waits for any renewal whose result is not yet stored.
func StoreTokensIn(store TokenStore) (release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	inUse := &storeInUse{TokenStore: store, ctx: ctx}
	tokenStore.Store(inUse)
	return func() {
		cancel()
		inUse.renewals.Lock()
		defer inUse.renewals.Unlock()
		tokenStore.CompareAndSwap(inUse, nil)
	}
}

// A tokenState holds the current successors of one configured refresh token.
type tokenState struct {
	// Renewals counts the renewals that were begun. Generation is the number of the one that gave these tokens.
	Renewals   uint64 `json:"turn"`
	Generation uint64 `json:"generation"`

	Refresh string    `json:"refresh"`
	Access  string    `json:"access,omitzero"`
	Renew   time.Time `json:"renew,omitzero"`

	// Renewing is the lock. Its holder may have sent Refresh.
	Renewing bool `json:"renewing,omitzero"`
	// InDoubt says that Refresh may have been used in a renewal whose reply was lost.
	InDoubt bool `json:"in_doubt,omitzero"`
}

type sealedState struct {
	V      format.Version `json:"v"`
	Sealed []byte         `json:"sealed"`
}

// A tokenSlot is the key and the cipher of one tokenState in a store.
type tokenSlot struct {
	key        string
	aead       cipher.AEAD
	configured string
}

// slotFor derives the slot without the client's secret and the token URL. They may change, or differ
// between replicas, and a new slot would then send a refresh token that was already used.
func slotFor(settings OAuth2) (tokenSlot, error) {
	secrets := []byte(settings.ClientID + "\x00" + settings.RefreshToken)
	name, err := secret.Derive(secrets, "jetferry token name")
	if err != nil {
		return tokenSlot{}, err
	}
	aead, err := secret.Cipher(secrets, "jetferry token")
	return tokenSlot{hex.EncodeToString(name[:16]), aead, settings.RefreshToken}, err
}

func (s tokenSlot) load(ctx context.Context, store TokenStore) (state tokenState, revision uint64, err error) {
	value, revision, err := store.Load(ctx, s.key)
	if err == nil {
		state, err = s.open(value)
	}
	if err != nil {
		return state, 0, fmt.Errorf("read the stored token: %w", err)
	}
	secret.Add(state.Refresh)
	secret.Add(state.Access)
	return state, revision, nil
}

func (s tokenSlot) open(value []byte) (state tokenState, err error) {
	if len(value) == 0 {
		return tokenState{Refresh: s.configured}, nil
	}
	var stored sealedState
	if newer, ok := errors.AsType[format.NewerError](json.Unmarshal(value, &stored)); ok {
		return state, newer
	}
	plain, err := s.aead.Open(nil, nil, stored.Sealed, nil)
	if err != nil || json.Unmarshal(plain, &state) != nil {
		return state, errors.New("it is damaged; " + authorizeAgain)
	}
	return state, nil
}

// swap returns the new revision, or 0 if another process has changed the state.
func (s tokenSlot) swap(ctx context.Context, store TokenStore, state tokenState, revision uint64) (uint64, error) {
	plain, err := json.Marshal(state)
	if err != nil {
		return 0, err
	}
	value, err := json.Marshal(sealedState{Sealed: s.aead.Seal(nil, nil, plain, nil)})
	if err != nil {
		return 0, err
	}
	return store.Swap(ctx, s.key, value, revision)
}
