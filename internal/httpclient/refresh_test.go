package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/testserver"
)

type memoryStore struct {
	mu        sync.Mutex
	values    map[string]string
	revisions map[string]uint64
}

func newMemoryStore() *memoryStore {
	return &memoryStore{values: map[string]string{}, revisions: map[string]uint64{}}
}

func (s *memoryStore) Load(_ context.Context, key string) ([]byte, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return []byte(s.values[key]), s.revisions[key], nil
}

func (s *memoryStore) Swap(_ context.Context, key string, value []byte, revision uint64) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revisions[key] != revision {
		return 0, nil
	}
	s.values[key], s.revisions[key] = string(value), revision+1
	return revision + 1, nil
}

// The swaps of a renewal.
const (
	takingTheTurn   = 1
	storingTheReply = 2
)

// A replica stands for a process that shares a store with others.
type replica struct {
	*memoryStore
	refresher refresher
	swaps     int
	// before and after, if set, are called around each swap with its number.
	before func(swap int) error
	after  func(swap int)
}

func (a *authority) replica() *replica {
	return &replica{memoryStore: a.store, refresher: refresher{endpoint: newTokenEndpoint(a.settings, &transports{})}}
}

func (r *replica) Swap(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	r.swaps++
	if r.before != nil {
		if err := r.before(r.swaps); err != nil {
			return 0, err
		}
	}
	if r.after != nil {
		defer r.after(r.swaps)
	}
	return r.memoryStore.Swap(ctx, key, value, revision)
}

// token gives the header of a token that is newer than a generation.
func (r *replica) token(refused uint64) (string, error) {
	t, err := r.refresher.token(&storeInUse{TokenStore: r, ctx: context.Background()}, refused)
	if err != nil {
		return "", err
	}
	return t.header, nil
}

func (r *replica) gets(t *testing.T, refused uint64, want string) {
	t.Helper()
	got, err := r.token(refused)
	assert.NoError(t, err)
	assert.Equal(t, "Bearer "+want, got)
}

// at gives a hook that does something at one swap.
func at(swap int, do func()) func(int) error {
	return func(n int) error {
		if n == swap {
			do()
		}
		return nil
	}
}

func (r *replica) afterTakingTheTurn(do func()) {
	r.after = func(n int) { _ = at(takingTheTurn, do)(n) }
}

// runToItsEnd is for a replica whose hook kills it with runtime.Goexit.
func (r *replica) runToItsEnd() {
	var process sync.WaitGroup
	process.Go(func() { _, _ = r.token(0) })
	process.Wait()
}

func TestReplicasTakeTurns(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	synctest.Test(t, func(t *testing.T) {
		var replicas sync.WaitGroup
		for range 8 {
			replicas.Go(func() {
				r := a.replica()
				for range 10 {
					_, err := r.token(r.refresher.latest.Generation)
					assert.NoError(t, err)
				}
			})
		}
		replicas.Wait()
	})
	assert.Zero(t, a.reused)
	assert.GreaterOrEqual(t, a.issued, 10)
}

func TestALaterProcessGoesOnFromTheStore(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	synctest.Test(t, func(t *testing.T) {
		a.replica().gets(t, 0, "access-1")
		a.replica().gets(t, 0, "access-1")
		time.Sleep(time.Hour)
		a.settings.TokenURL += "?spelt=differently"
		a.replica().gets(t, 0, "access-2")
		assert.NotRegexp(t, "access-|refresh-", fmt.Sprint(a.store.values))

		a.change(func() { a.issued = 7 })
		a.settings.RefreshToken = "refresh-7"
		a.replica().gets(t, 0, "access-8")
	})
	assert.Zero(t, a.reused)
}

func TestAKillBeforeTheRequestCostsOnlyAWait(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	synctest.Test(t, func(t *testing.T) {
		killed := a.replica()
		killed.afterTakingTheTurn(runtime.Goexit)
		killed.runToItsEnd()

		// A request outlasts that wait even with a short timeout and no retries.
		defer StoreTokensIn(a.store)()
		c := New(Settings{URL: a.URL, Timeout: time.Second, Auth: &Auth{OAuth2: &a.settings}}, 1)
		defer c.Close()
		start := time.Now()
		require.NoError(t, retry.Policy{}.Do(t.Context(), func() error {
			_, err := get(t.Context(), c, a.URL)
			return err
		}))
		assert.GreaterOrEqual(t, time.Since(start), lockLimit)
	})
	assert.Zero(t, a.reused)
}

func TestAKillBeforeTheReplyIsStoredSaysThatTheTokenIsLost(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	synctest.Test(t, func(t *testing.T) {
		killed := a.replica()
		killed.before = at(storingTheReply, runtime.Goexit)
		killed.runToItsEnd()
		for range 2 {
			_, err := a.replica().token(0)
			require.ErrorContains(t, err, "invalid_grant; an earlier renewal was cut off")
			require.ErrorContains(t, err, authorizeAgain)
		}
	})
}

func TestAReplicaThatWakesAfterItsTurnSendsNothing(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	synctest.Test(t, func(t *testing.T) {
		frozen := a.replica()
		frozen.afterTakingTheTurn(func() { a.replica().gets(t, 0, "access-1") })
		frozen.gets(t, 0, "access-1")
	})
	assert.Zero(t, a.reused)
}

func TestAReplyIsStoredEvenAfterItsTurn(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	a.forgiving = true
	synctest.Test(t, func(t *testing.T) {
		slow := a.replica()
		slow.before = at(storingTheReply, func() {
			_, err := a.replica().token(0)
			assert.ErrorContains(t, err, "is probably lost")
		})
		slow.gets(t, 0, "access-1")
		a.replica().gets(t, 1, "access-2")
	})
}

func TestATokenIsNeitherSpentNorUsedWhileTheStoreFails(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	r := a.replica()
	r.before = func(swap int) error {
		if swap == 1 || swap == 3 {
			return errors.New("disk full")
		}
		return nil
	}
	_, err := r.token(0)
	require.ErrorContains(t, err, "the refresh token was not used")
	assert.Zero(t, a.issued)
	_, err = r.token(0)
	require.ErrorContains(t, err, "store the new refresh token: disk full")
	r.gets(t, 0, "access-1")
	a.replica().gets(t, 1, "access-2")
	assert.Zero(t, a.reused)
}

func TestAServiceRefillsAStoreThatWasEmptied(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	r := a.replica()
	r.gets(t, 0, "access-1")
	clear(a.store.values)
	r.gets(t, 1, "access-2")
	a.replica().gets(t, 2, "access-3")
}

func TestALostReplyIsNotAskedForAgainInAnotherStyle(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		a := newAuthority(t, "refresh-0")
		a.beforeReply = func() { panic(http.ErrAbortHandler) }
		r := a.replica()
		_, err := r.token(0)
		_, transient := errors.AsType[*retry.Transient](err)
		require.True(t, transient, err)
		a.change(func() { assert.Zero(t, a.reused) })
		_, err = r.token(0)
		require.ErrorContains(t, err, "is probably lost")
	})
}

func TestARefusalGivesUpTheTurnAndSpendsNothing(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		a.replica().gets(t, 0, "access-1")
		a.settings.ClientSecret = "mistyped"
		_, err := a.replica().token(1)
		require.ErrorContains(t, err, "this refresh_token has worked before; if client_secret")
		a.settings.ClientSecret = "app-secret"
		a.replica().gets(t, 1, "access-2")
		assert.Zero(t, time.Since(start))
	})
}

func TestAnOldTokenFromTheStoreIsRenewedToo(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	a.burst(t)
	a.replica().gets(t, 1, "access-2")
	a.change(func() { a.valid = "revoked" })
	_, err := a.post(t, a.URL)
	require.NoError(t, err)
	assert.Equal(t, 3, a.issued)
}

func TestAProcessEndsOnlyOnceItsRenewalIsStored(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	release := StoreTokensIn(a.store)
	inUse := tokenStore.Load()
	ctx, interrupt := context.WithCancel(t.Context())
	a.beforeReply = func() {
		interrupt()
		<-inUse.ctx.Done()
	}
	_, err := get(ctx, clientOf(t, Settings{URL: a.URL, Auth: &Auth{OAuth2: &a.settings}}), a.URL)
	require.ErrorIs(t, err, context.Canceled)
	release()
	slot, err := slotFor(a.settings)
	require.NoError(t, err)
	state, _, err := slot.load(t.Context(), a.store)
	require.NoError(t, err)
	assert.Equal(t, "refresh-1", state.Refresh)
}

func TestAStoredTokenThatCannotBeReadIsRefused(t *testing.T) {
	a := newAuthority(t, "refresh-0")
	a.replica().gets(t, 0, "access-1")
	for key, value := range a.store.values {
		for changed, want := range map[string]string{
			strings.Replace(value, `{"v":2,`, `{"v":3,`, 1):           "stored in format 3",
			strings.Replace(value, `"sealed":"`, `"sealed":"AAAA`, 1): "it is damaged",
			"not JSON": "it is damaged",
		} {
			a.store.values[key] = changed
			_, err := a.replica().token(0)
			require.ErrorContains(t, err, want)
		}
	}
	assert.Len(t, a.store.values, 1)
	assert.Zero(t, a.reused)
}
