package lease

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
)

// ErrLapsed says that others may already have taken over this process's claims.
var ErrLapsed = errors.New("this replica's heartbeat has lapsed")

// maxBroken bounds the broken leases that a heartbeat lists. One more ends the epoch.
const maxBroken = 1000

// A Holder names one lease of one process.
type Holder struct {
	ID    string `json:"id"`
	Epoch int    `json:"epoch"`
	// Lease tells apart the leases of one epoch.
	Lease int    `json:"lease,omitzero"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
}

func (h Holder) String() string { return fmt.Sprintf("%s (pid %d)", h.Host, h.PID) }

// A Lease is the right to hold a claim, until its epoch ends or it is broken. The zero Lease has lapsed.
type Lease struct {
	Holder
	heartbeat *Heartbeat
	broken    *atomic.Bool
}

// newLease gives a lease of the current epoch, which may have lapsed.
func (h *Heartbeat) newLease() Lease {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastLease++
	holder := h.self.Holder
	holder.Epoch, holder.Lease = h.term.Load().epoch, h.lastLease
	return Lease{holder, h, new(atomic.Bool)}
}

// Acquire gives a new lease. If the heartbeat has lapsed, it waits for the next epoch,
// for as long as any request to NATS would.
func (h *Heartbeat) Acquire(ctx context.Context) (Lease, error) {
	var lease Lease
	err := h.bucket.Do(ctx, func(ctx context.Context) error {
		for {
			lease = h.newLease()
			if lease.Check() == nil {
				return nil
			}
			if retry.Sleep(ctx, 20*time.Millisecond) != nil {
				return errors.New("the heartbeat is not being stored")
			}
		}
	})
	return lease, err
}

// Check gives ErrLapsed once the lease may have ended, and ever after.
func (l Lease) Check() error {
	if l.heartbeat == nil || l.broken.Load() {
		return ErrLapsed
	}
	if t := l.heartbeat.term.Load(); t.epoch != l.Epoch || !t.running() {
		return ErrLapsed
	}
	return nil
}

// Break ends this lease alone, which frees a claim that could not be settled.
func (l Lease) Break() {
	h := l.heartbeat
	l.broken.Store(true)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.self.Broken = append(h.self.Broken, l.Lease)
	if len(h.self.Broken) > maxBroken {
		h.endEpoch(l.Epoch)
	}
	h.beatSoon()
}

// endEpoch makes an epoch lapse now, if it is the current one.
func (h *Heartbeat) endEpoch(epoch int) {
	for {
		t := h.term.Load()
		if t.epoch != epoch || h.term.CompareAndSwap(t, &term{epoch: epoch}) {
			return
		}
	}
}
