package httpclient

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// lockLimit is how long a lock must be unchanged before another process takes it over. The holder
	// sends nothing after tokenTimeout, and the remainder is for storing the reply.
	lockLimit = tokenTimeout + 10*time.Second
	lockPoll  = 50 * time.Millisecond
	// slowLock is the wait for the lock after which a warning is logged.
	slowLock = 3 * time.Second

	authorizeAgain = "authorize again, and put the new token in refresh_token"
)

// A refresher gets access tokens with a refresh token, for one caller at a time.
//
// Some servers replace a refresh token at each use, and revoke all its successors if it is sent
// again. So the processes that share one use a lock in the TokenStore: one marks the stored state
// as Renewing, asks the server, and stores the result before any process uses it.
type refresher struct {
	endpoint *tokenEndpoint
	// latest is the newest state that this process has seen or made. unstored says that it is not in the store yet.
	latest   tokenState
	unstored bool
	// waiting says that another process holds the lock.
	waiting atomic.Bool
}

// token returns a usable token whose generation is later than refused, from the store or else from the server.
func (r *refresher) token(store *storeInUse, refused uint64) (*accessToken, error) {
	if store == nil {
		return nil, r.endpoint.errorf("there is no store for refresh tokens")
	}
	store.renewals.RLock()
	defer store.renewals.RUnlock()
	defer r.waiting.Store(false)
	slot, err := slotFor(r.endpoint.settings)
	if err != nil {
		return nil, err
	}
	var watch lockWatch
	for {
		// A token that only this process has is stored even if the process is ending.
		ctx := store.ctx
		if r.unstored {
			ctx = context.WithoutCancel(ctx)
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		state, revision, err := slot.load(ctx, store)
		if err != nil {
			return nil, r.endpoint.errorf("%w", err)
		}
		if state.Generation < r.latest.Generation {
			// Saving it failed earlier, or our lock was taken over, or the store was restored from a backup.
			r.latest.Renewals = max(r.latest.Renewals, state.Renewals)
			if _, err := r.save(ctx, slot, store, revision); err != nil {
				return nil, err
			}
			continue
		}
		r.latest, r.unstored = state, false
		if t := state.accessToken(); state.Generation > refused && t.usable() {
			t.fromStore = true
			return t, nil
		}
		r.waiting.Store(state.Renewing)
		if state.Renewing && watch.wait(store.ctx, revision) {
			continue
		}
		r.waiting.Store(false)
		if t, err := r.lockAndRenew(slot, store, state, revision); t != nil || err != nil {
			return t, err
		}
	}
}

// lockAndRenew takes the lock and renews the tokens. It returns nil, nil if another process changed the state first.
func (r *refresher) lockAndRenew(slot tokenSlot, store *storeInUse, state tokenState, revision uint64) (*accessToken, error) {
	if err := store.ctx.Err(); err != nil {
		return nil, err
	}
	ctx := context.WithoutCancel(store.ctx)
	// This deadline starts before others can see the lock, so it passes before they take the lock over.
	locked, cancel := context.WithTimeoutCause(ctx, tokenTimeout, errTimeout)
	defer cancel()
	// If the last holder died, only the server knows whether the refresh token was used.
	state.InDoubt = state.InDoubt || state.Renewing
	state.Renewals, state.Renewing = state.Renewals+1, true
	revision, err := slot.swap(ctx, store, state, revision)
	if err != nil {
		return nil, r.endpoint.errorf("the refresh token was not used, since its successor could not be stored: %w", err)
	}
	if revision == 0 {
		return nil, nil
	}

	token, failure := r.endpoint.request(locked, state.Refresh)
	if failure != nil {
		remedy := remedyFor(state)
		state.Renewing, state.InDoubt = false, state.InDoubt || mayHaveIssued(failure)
		// Release the lock. If this fails, the lock expires by itself.
		if revision, err := slot.swap(ctx, store, state, revision); revision == 0 && err == nil {
			return nil, nil
		}
		return nil, r.endpoint.classify(failure, remedy)
	}

	r.latest = tokenState{Renewals: state.Renewals, Generation: state.Renewals, Refresh: token.RefreshToken, Access: token.AccessToken, Renew: renewalTime(token)}
	r.unstored = true
	if saved, err := r.save(ctx, slot, store, revision); !saved {
		return nil, err
	}
	if state.Refresh == slot.configured && token.RefreshToken != slot.configured {
		slog.Info("the server replaced the refresh token, and the new one is stored; use the same --state or --nats from now on", "server", r.endpoint.origin)
	}
	return r.latest.accessToken(), nil
}

// save stores the latest state, unless another process has changed the stored one.
func (r *refresher) save(ctx context.Context, slot tokenSlot, store TokenStore, revision uint64) (saved bool, err error) {
	state := r.latest
	state.Renewing = false
	revision, err = slot.swap(ctx, store, state, revision)
	if err != nil {
		return false, r.endpoint.errorf("store the new refresh token: %w; if it is refused next time, %s", err, authorizeAgain)
	}
	if revision != 0 {
		r.unstored = false
	}
	return revision != 0, nil
}

func (s tokenState) accessToken() *accessToken {
	return &accessToken{header: "Bearer " + s.Access, renew: s.Renew, generation: s.Generation}
}

// remedyFor says what to do if the server refuses a state's refresh token.
func remedyFor(state tokenState) string {
	switch {
	case state.InDoubt:
		return "an earlier renewal was cut off, so the refresh token that the server gave it is probably lost; " + authorizeAgain
	case state.Generation > 0:
		return "this refresh_token has worked before; if client_secret and token_url are right, it has expired, was revoked or was used elsewhere, so " + authorizeAgain
	}
	return checkCredentials + ". If the server rotates refresh tokens, this one may have been spent by another program, or with another --state or --nats"
}

// mayHaveIssued reports whether the server may have given out tokens in spite of this error.
func mayHaveIssued(err error) bool {
	cause := causeOf(err)
	if t, transient := errors.AsType[*retry.Transient](cause); transient {
		return t.Unsure
	}
	_, unsent := errors.AsType[*TLSError](cause)
	return !unsent && !isRefusal(err)
}

// A lockWatch times another process's lock. It adds up its own sleeps, so it needs no shared
// clock, and does not count an outage of the store, which delays the holder too.
type lockWatch struct {
	revision uint64
	waited   time.Duration
}

// wait sleeps and reports true, unless the state has been at this revision for lockLimit.
func (w *lockWatch) wait(ctx context.Context, revision uint64) bool {
	if revision != w.revision {
		*w = lockWatch{revision: revision}
	}
	if w.waited >= lockLimit {
		return false
	}
	if w.waited == slowLock {
		slog.Warn("waiting for another process to renew an OAuth2 token; if it has died, this one takes over", "after", lockLimit)
	}
	w.waited += lockPoll
	_ = retry.Sleep(ctx, lockPoll) // The caller sees that ctx has ended.
	return true
}
