package kv

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
)

// maxBroken bounds the broken leases that a heartbeat lists. One more ends the epoch.
const maxBroken = 1000

// A Lease is the right to hold a claim during one epoch.
type Lease struct {
	Holder
	pulse  *Heartbeat
	broken *atomic.Bool
}

func (p *Heartbeat) current() Lease {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leases++
	holder := p.self.Holder
	holder.Epoch, holder.Lease = p.term.Load().epoch, p.leases
	return Lease{holder, p, new(atomic.Bool)}
}

// Hold waits until the heartbeat is running, for as long as any request would, and gives a new lease.
func (p *Heartbeat) Hold(ctx context.Context) (lease Lease, err error) {
	err = p.stream.Do(ctx, func(ctx context.Context) error {
		for lease = p.current(); lease.Check() != nil; lease = p.current() {
			if retry.Sleep(ctx, 20*time.Millisecond) != nil {
				return errors.New("the heartbeat is not being stored")
			}
		}
		return nil
	})
	return lease, err
}

// Check gives ErrLapsed from the moment at which the lease may have run out, for good.
func (l Lease) Check() error {
	if l.pulse != nil && !l.broken.Load() {
		if t := l.pulse.term.Load(); t.epoch == l.Epoch && t.running() {
			return nil
		}
	}
	return ErrLapsed
}

// Break ends this lease alone, which frees a claim that could not be settled.
func (l Lease) Break() {
	p := l.pulse
	l.broken.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.self.Broken = append(p.self.Broken, l.Lease)
	for t := p.term.Load(); len(p.self.Broken) > maxBroken && t.epoch == l.Epoch; t = p.term.Load() {
		if p.term.CompareAndSwap(t, &term{epoch: l.Epoch}) {
			break
		}
	}
	p.beatSoon()
}
