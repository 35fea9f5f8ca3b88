package kv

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
	// A reservation covers at least minTurn of the rate, to spare NATS, and at most maxTurn, to be fair.
	minTurn = 10 * time.Millisecond
	maxTurn = 250 * time.Millisecond
	// slack is how late a reserved slot may still be used.
	slack = 20 * time.Millisecond
)

// A RateLimiter paces the requests of all replicas to one destination, on the server's clock.
// They reserve slots by moving one shared time forward.
type RateLimiter struct {
	pulse            *Heartbeat
	rateKey, holdKey string
	interval         time.Duration
	sub              *nats.Subscription

	heldUntil atomic.Int64
	waiting   atomic.Int32
	// turn guards next and end, the reserved slots not yet handed out.
	turn      chan struct{}
	next, end time.Time
}

type moment struct {
	V     format.Version `json:"v"`
	Until time.Time      `json:"until"`
}

// RateLimiter opens the gate of a destination. An interval of 0 means no rate.
func (p *Heartbeat) RateLimiter(name string, interval time.Duration) (g *RateLimiter, err error) {
	g = &RateLimiter{pulse: p, rateKey: "rate." + name, holdKey: "hold." + name, interval: interval, turn: make(chan struct{}, 1)}
	// Listening in on the key tells of another replica's hold the moment that it is published.
	g.sub, err = p.stream.NATS.Subscribe(p.prefix+g.holdKey, func(m *nats.Msg) {
		var hold moment
		if broker.Decode(m.Subject, m.Data, &hold) == nil {
			g.extend(hold.Until)
		}
	})
	return g, err
}

// Close stops listening.
func (g *RateLimiter) Close() { _ = g.sub.Unsubscribe() }

func (g *RateLimiter) extend(until time.Time) (by time.Duration) {
	for {
		old := g.heldUntil.Load()
		if by = time.Duration(until.UnixNano() - old); by <= 0 || g.heldUntil.CompareAndSwap(old, until.UnixNano()) {
			return by
		}
	}
}

// Sync learns of a hold that began before this replica listened.
func (g *RateLimiter) Sync(ctx context.Context) error {
	var hold moment
	m, err := get(ctx, g.pulse.store, g.holdKey, &hold)
	if err == nil && len(m.Data) > 0 {
		g.extend(hold.Until)
	}
	return err
}

// Hold makes every replica wait for d.
func (g *RateLimiter) Hold(ctx context.Context, d time.Duration) {
	until := g.pulse.Now().Add(d)
	if g.extend(until) > slack {
		// If this is lost, the others are told by the destination itself.
		_, _ = g.pulse.stream.Commit(ctx, put(g.pulse.store, g.holdKey, &moment{Until: until}))
	}
}

func (g *RateLimiter) held() time.Duration {
	until := g.heldUntil.Load()
	if until == 0 {
		return 0
	}
	return time.Unix(0, until).Sub(g.pulse.Now())
}

// Wait blocks until one more request may start.
func (g *RateLimiter) Wait(ctx context.Context) error {
	for {
		if err := retry.Sleep(ctx, g.held()); err != nil {
			return err
		}
		if g.interval > 0 {
			slot, err := g.take(ctx)
			if err != nil {
				return err
			}
			if err := retry.Sleep(ctx, slot.Sub(g.pulse.Now())); err != nil {
				return err
			}
		}
		if g.held() <= 0 {
			return nil
		}
	}
}

func (g *RateLimiter) take(ctx context.Context) (time.Time, error) {
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
	if late := g.pulse.Now().Add(-slack); g.next.Before(late) {
		g.next = late
	}
	if g.next.Add(g.interval).After(g.end) {
		if err := g.reserve(ctx); err != nil {
			return time.Time{}, err
		}
	}
	slot := g.next
	g.next = slot.Add(g.interval)
	return slot, nil
}

func (g *RateLimiter) reserve(ctx context.Context) error {
	for {
		var free moment
		m, err := get(ctx, g.pulse.store, g.rateKey, &free)
		if err != nil {
			return err
		}
		start := g.pulse.Now()
		if free.Until.After(start) {
			start = free.Until
		}
		slots := max(min(time.Duration(g.waiting.Load()), maxTurn/g.interval), minTurn/g.interval, 1)
		end := start.Add(slots * g.interval)
		_, err = g.pulse.stream.Commit(ctx, swap(g.pulse.store, g.rateKey, &moment{Until: end}, m.Seq))
		if err == nil {
			g.next, g.end = start, end
		}
		if !errors.Is(err, broker.ErrConflict) {
			return err
		}
	}
}
