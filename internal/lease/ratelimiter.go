package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// pollEvery is how often a replica at a leaf node looks for another's pause.
	pollEvery = 250 * time.Millisecond
	// A reservation covers at least minReserved of the rate, to spare NATS, and at most maxReserved, to be fair.
	minReserved = 10 * time.Millisecond
	maxReserved = 250 * time.Millisecond
	// slack is how late a reserved slot may still be used.
	slack = 20 * time.Millisecond
)

// A RateLimiter paces the requests of all replicas to one destination, on the server's clock.
// They reserve slots by moving one shared time forward.
type RateLimiter struct {
	heartbeat         *Heartbeat
	rateKey, pauseKey string
	interval          time.Duration
	sub               *nats.Subscription

	pause   retry.Pause
	waiting atomic.Int32
	// polled is the Unix time in milliseconds of the latest poll.
	polled atomic.Int64
	// lock is a mutex that a context can interrupt. It guards next and end, the reserved slots not yet handed out.
	lock      chan struct{}
	next, end time.Time
}

// A moment is the stored end of a pause, or of the reserved slots.
type moment struct {
	V     format.Version `json:"v"`
	Until time.Time      `json:"until"`
}

// RateLimiter opens the limiter of a destination. An interval of 0 means no rate.
func (h *Heartbeat) RateLimiter(name string, interval time.Duration) (l *RateLimiter, err error) {
	l = &RateLimiter{heartbeat: h, rateKey: "rate." + name, pauseKey: "hold." + name, interval: interval, lock: make(chan struct{}, 1)}
	// A plain subscription to the key tells of another replica's pause the moment that it is published.
	l.sub, err = h.bucket.NATS.Subscribe(h.bucket.Subject(l.pauseKey), func(m *nats.Msg) {
		var pause moment
		if broker.Decode(m.Subject, m.Data, &pause) == nil {
			l.pause.Extend(pause.Until)
		}
	})
	return l, err
}

// Close stops listening.
func (l *RateLimiter) Close() { _ = l.sub.Unsubscribe() }

// Sync learns of a pause that began before this replica listened.
func (l *RateLimiter) Sync(ctx context.Context) error {
	var pause moment
	m, err := l.heartbeat.bucket.Get(ctx, l.pauseKey, &pause)
	if err == nil && len(m.Data) > 0 {
		l.pause.Extend(pause.Until)
	}
	return err
}

// poll stands in for the subscription where that hears nothing.
func (l *RateLimiter) poll(ctx context.Context) error {
	now, last := time.Now().UnixMilli(), l.polled.Load()
	if now-last < pollEvery.Milliseconds() || !l.polled.CompareAndSwap(last, now) || !l.heartbeat.bucket.Remote() {
		return nil
	}
	return l.Sync(ctx)
}

// Throttle makes every replica wait for d, as a Retry-After asks.
func (l *RateLimiter) Throttle(ctx context.Context, d time.Duration) {
	until := l.heartbeat.Now().Add(d)
	if l.pause.Extend(until) > slack {
		// If this is lost, the others are told by the destination itself.
		_, _ = l.heartbeat.bucket.Commit(ctx, l.heartbeat.bucket.PutMsg(l.pauseKey, &moment{Until: until}))
	}
}

func (l *RateLimiter) pauseLeft() time.Duration { return l.pause.Left(l.heartbeat.Now()) }

// Wait blocks until one more request may start.
func (l *RateLimiter) Wait(ctx context.Context) error {
	for {
		if err := l.poll(ctx); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, l.pauseLeft()); err != nil {
			return err
		}
		if l.interval > 0 {
			slot, err := l.take(ctx)
			if err != nil {
				return err
			}
			if err := retry.Sleep(ctx, slot.Sub(l.heartbeat.Now())); err != nil {
				return err
			}
		}
		if l.pauseLeft() <= 0 {
			return nil
		}
	}
}

// take gives the time of the next free slot.
func (l *RateLimiter) take(ctx context.Context) (time.Time, error) {
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
	if late := l.heartbeat.Now().Add(-slack); l.next.Before(late) {
		l.next = late
	}
	if l.next.Add(l.interval).After(l.end) {
		if err := l.reserve(ctx); err != nil {
			return time.Time{}, err
		}
	}
	slot := l.next
	l.next = slot.Add(l.interval)
	return slot, nil
}

func (l *RateLimiter) reserve(ctx context.Context) error {
	for {
		var free moment
		m, err := l.heartbeat.bucket.Get(ctx, l.rateKey, &free)
		if err != nil {
			return err
		}
		start := l.heartbeat.Now()
		if free.Until.After(start) {
			start = free.Until
		}
		slots := max(min(time.Duration(l.waiting.Load()), maxReserved/l.interval), minReserved/l.interval, 1)
		end := start.Add(slots * l.interval)
		_, err = l.heartbeat.bucket.Commit(ctx, l.heartbeat.bucket.SwapMsg(l.rateKey, &moment{Until: end}, m.Seq))
		if err == nil {
			l.next, l.end = start, end
		}
		if !errors.Is(err, broker.ErrConflict) {
			return err
		}
	}
}
