// Package retry decides when a failed request is sent again. An operation returns a *Transient
// for a failure that may pass, and Policy.Do retries it with backoff. Start with Policy.Do.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	firstDelay = 200 * time.Millisecond
	maxDelay   = 30 * time.Second
	// A server that sends Retry-After is working, so such waits have limits of their own.
	maxThrottles = 10
	maxThrottle  = time.Hour
)

// Transient marks an error that is worth another try.
type Transient struct {
	Err error
	// After is how long the server asked everyone to wait.
	After time.Duration
	// Unsure says that the request may have been applied.
	Unsure bool
	// Interrupted says that the connection broke while the server may still be working.
	Interrupted bool
	// Down says that the server cannot be reached at all.
	Down bool
}

func (t *Transient) Error() string { return t.Err.Error() }
func (t *Transient) Unwrap() error { return t.Err }

// IsTransient reports whether an error is worth another try.
func IsTransient(err error) bool {
	_, transient := errors.AsType[*Transient](err)
	return transient
}

// A Policy bounds retries. Its functions are optional.
type Policy struct {
	Retries int
	// Throttle is told of a server's request to wait, so that other requests can wait too.
	Throttle func(context.Context, time.Duration)
	// Retried is called before each retry.
	Retried func()
}

// Do calls try until it returns anything but a *Transient, or the retries run out.
func (p Policy) Do(ctx context.Context, try func() error) error {
	for retries, throttles := 0, 0; ; {
		err := try()
		t, ok := errors.AsType[*Transient](err)
		if !ok {
			return err
		}
		if t.After > maxThrottle {
			return fmt.Errorf("%w; the server asks for a wait of %s, so run again after that", t.Err, t.After.Round(time.Second))
		}
		if t.After > 0 && p.Throttle != nil {
			p.Throttle(ctx, t.After)
		}
		if t.After > 0 {
			throttles++
		} else {
			retries++
		}
		if retries > p.Retries || throttles > maxThrottles {
			return fmt.Errorf("%w (tried %d times)", err, retries+throttles)
		}
		if p.Retried != nil {
			p.Retried()
		}
		if err := Sleep(ctx, t.After+Backoff(retries, firstDelay, maxDelay)); err != nil {
			return err
		}
	}
}

// Backoff returns the wait before the nth retry. It doubles from first up to most, with jitter.
func Backoff(n int, first, most time.Duration) time.Duration {
	d := min(first<<min(max(n-1, 0), 20), most)
	return d/2 + rand.N(d/2+1)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// InHalves calls try with each half of a refused batch, in order, and stops at the first error.
// To find the elements that are to blame, try calls InHalves again for a half that is refused
// and has more than one element.
func InHalves[T any](batch []T, try func(half []T) error) error {
	size := max((len(batch)+1)/2, 1)
	for half := range slices.Chunk(batch, size) {
		if err := try(half); err != nil {
			return err
		}
	}
	return nil
}

// A Pause is the time until which a server has asked for no more requests, as with Retry-After.
// The caller supplies the clock. The zero value is no pause, and it is safe for concurrent use.
type Pause struct {
	mu    sync.Mutex
	until time.Time
}

// Extend makes the pause last until at least the given time, and returns how much that added.
func (p *Pause) Extend(until time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	added := max(until.Sub(p.until), 0)
	if added > 0 {
		p.until = until
	}
	return added
}

// Left returns how long the pause still lasts, or 0.
func (p *Pause) Left(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.until.Sub(now), 0)
}

// A Permanent error stays until the user changes something, so even a process that tries everything again gives up.
type Permanent struct{ Err error }

func (p *Permanent) Error() string { return p.Err.Error() }
func (p *Permanent) Unwrap() error { return p.Err }

// UnlessTransient marks an error as Permanent, unless it is nil or Transient.
func UnlessTransient(err error) error {
	if err == nil || IsTransient(err) {
		return err
	}
	return &Permanent{err}
}
