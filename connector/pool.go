package connector

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/jetferry/jetferry/internal/retry"
)

// An Operation makes one request about one record. Its error chooses the outcome:
// an *Failure or Denied fails the item, a *Transient is retried, any other stops the run.
type Operation func(ctx context.Context, request Request) (Object, error)

const (
	warnEvery = 10 * time.Second
	// maxTurn is how long a batch that is not busy has the concurrency to itself. It may be waiting, and leave some unused.
	maxTurn = 100 * time.Millisecond
)

// A Pool serves batches for a connector that needs many requests for one.
type Pool struct {
	env    Env
	policy retry.Policy
	slots  chan struct{}
	// turn is a lock; see awaitTurn.
	turn    chan struct{}
	health  health
	warning rate.Sometimes
}

// NewPool keeps at most env.Concurrency requests in flight over all its batches.
func NewPool(env Env) *Pool {
	return &Pool{
		env:     env,
		policy:  retry.Policy{Retries: env.Retries, Throttle: env.Throttle, Retried: env.Retried},
		warning: rate.Sometimes{Interval: warnEvery},
		slots:   make(chan struct{}, env.Concurrency),
		turn:    make(chan struct{}, 1),
		health:  health{concurrency: env.Concurrency, operations: map[string]*streak{}},
	}
}

// Times runs do for each number below n, several at a time. The first error cancels the others' context.
func (s *Pool) Times(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var next atomic.Int64
	passTurn := s.awaitTurn(ctx, n, &next)
	var first error
	var once sync.Once
	var workers sync.WaitGroup
	denialsBefore := s.health.denials()
	for range min(cap(s.slots), n) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(ctx, i); err != nil {
					once.Do(func() { first = err; stop() })
				}
			}
			passTurn()
		})
	}
	workers.Wait()
	return cmp.Or(first, s.health.checkAllDenied(denialsBefore))
}

// awaitTurn starts batches of more requests than the concurrency one after another. Batches that
// start together also end together, and then no request is in flight while they all settle.
// The caller counts its requests in started, and calls pass once the last has started.
func (s *Pool) awaitTurn(ctx context.Context, requests int, started *atomic.Int64) (pass func()) {
	if requests <= cap(s.slots) {
		return func() {}
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	pass = sync.OnceFunc(func() { <-s.turn })
	s.passUnlessBusy(pass, started)
	return pass
}

// passUnlessBusy ends a turn after maxTurn, unless the batch has started a whole round of requests by then
// and nearly all slots are in use. Then a second batch would add no speed, and every request would wait for a slot.
func (s *Pool) passUnlessBusy(pass func(), started *atomic.Int64) {
	before := started.Load()
	time.AfterFunc(maxTurn, func() {
		size := cap(s.slots)
		if started.Load()-before >= int64(size) && len(s.slots) >= size-size/8 {
			s.passUnlessBusy(pass, started)
		} else {
			pass()
		}
	})
}

// Each runs do for every request, several at a time, until one returns an error.
func (s *Pool) Each(ctx context.Context, requests []Request, do func(context.Context, Request) (Result, error)) ([]Result, error) {
	results := make([]Result, len(requests))
	return results, s.Times(ctx, len(requests), func(ctx context.Context, i int) (err error) {
		results[i], err = do(ctx, requests[i])
		Answered(ctx, requests[i])
		return err
	})
}

// All runs one operation for every request.
func (s *Pool) All(ctx context.Context, name string, op Operation, requests []Request) ([]Result, error) {
	return s.Each(ctx, requests, func(ctx context.Context, request Request) (Result, error) {
		return s.One(ctx, name, op, request)
	})
}

// One runs an operation with retries, within the concurrency and the rate. An attempt
// that has started outlives ctx, so that its outcome is known; op must bound its own time.
func (s *Pool) One(ctx context.Context, name string, op Operation, request Request) (Result, error) {
	var result Result
	start := time.Now()
	err := s.policy.Do(ctx, func() (err error) {
		result.Record, err = s.attempt(ctx, name, op, request)
		if t, ok := errors.AsType[*Transient](err); ok {
			result.Unsure = result.Unsure || t.Unsure
			result.Interrupted = result.Interrupted || t.Interrupted
			s.warnIfSlow(t, time.Since(start))
		}
		return err
	})
	failure, failed := errors.AsType[*Failure](err)
	denied, isDenied := errors.AsType[Denied](err)
	transient, isTransient := errors.AsType[*Transient](err)
	switch {
	case err == nil || failed:
		result.Done, result.Failure = err == nil, failure
		s.health.answered(name)
		return result, nil
	case isDenied:
		result.Failure = denied.Failure
	case isTransient && !transient.Down:
		result.Failure = Fail(Unavailable, "%v", err)
	case ctx.Err() != nil:
		return result, nil
	default:
		return result, err
	}
	if request.FailedBefore {
		return result, nil
	}
	return result, s.health.failed(name, isDenied, err)
}

// warnIfSlow tells of an outage before the retries are used up, which takes minutes if each try times out.
func (s *Pool) warnIfSlow(cause *Transient, trying time.Duration) {
	if trying >= warnEvery && cause.After == 0 {
		s.warning.Do(func() {
			slog.Warn("requests keep failing, and are tried again", "migration", s.env.Migration, "destination", s.env.Name, "cause", cause)
		})
	}
}

func (s *Pool) attempt(ctx context.Context, name string, op Operation, request Request) (Object, error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := s.env.Wait(ctx); err != nil {
		return nil, err
	}
	if err := Permit(ctx); err != nil {
		return nil, err
	}
	start := time.Now()
	defer func() { s.env.Observe(name, time.Since(start)) }()
	return op(context.WithoutCancel(ctx), request)
}
