// Package lease tells which processes are alive, and paces their requests.
//
// Each process stores a [Heartbeat]; start reading there. It holds a batch under a [Lease], which
// ends if the heartbeat stands still. Another process learns of that through a [Watch].
// A [RateLimiter] shares one destination's rate among all processes.
package lease

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// bucketTTL clears away dead replicas, and outlasts the longest Retry-After.
	bucketTTL = 2 * time.Hour
	// clockRefresh is how often the estimate of the server's time is renewed.
	clockRefresh = 30 * time.Second
)

// A Heartbeat shows that this process is alive. Whenever it may have stood still for its TTL,
// its epoch goes up, and the leases of earlier epochs have ended. It is safe for concurrent use.
type Heartbeat struct {
	// TTL is how long the process keeps its leases after a beat.
	TTL time.Duration

	bucket broker.KeyValue
	id     string
	term   atomic.Pointer[term]
	clock  atomic.Pointer[clock]
	wake   chan struct{}
	stop   context.CancelFunc
	done   chan struct{}

	mu   sync.Mutex
	self Replica
	// lastLease is the number of the latest lease that was handed out.
	lastLease int
	// batches holds what gives Replica.Written.
	batches map[string]func() int
}

// A term is an epoch and the time at which it ends, unless a beat renews it.
type term struct {
	epoch int
	until time.Time
}

// running looks at the wall clock too, since the monotonic one stands still in a suspended machine.
func (t *term) running() bool {
	now := time.Now()
	return now.Before(t.until) && now.Round(0).Before(t.until.Round(0))
}

// A clock pairs a time of the server with ours.
type clock struct{ server, local time.Time }

func openBucket(ctx context.Context, conn *broker.Conn) (broker.KeyValue, error) {
	return conn.KeyValue(ctx, conn.Namespace+"-control", "", bucketTTL)
}

// Start begins to beat in the namespace's control bucket, and returns after the first beat.
func Start(ctx context.Context, conn *broker.Conn, program, version string, ttl time.Duration) (*Heartbeat, error) {
	bucket, err := openBucket(ctx, conn)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	id := nuid.Next()
	h := &Heartbeat{
		TTL: ttl, bucket: bucket, id: id,
		wake: make(chan struct{}, 1), done: make(chan struct{}), batches: map[string]func() int{},
		self: Replica{
			Holder:  Holder{ID: id, Host: item.Shorten(host, 100), PID: os.Getpid()},
			Program: program, Version: version, LeaseMS: ttl.Milliseconds(), Serves: map[string]item.Hash{},
		},
	}
	h.term.Store(&term{})
	if err := bucket.Do(ctx, h.beat); err != nil {
		return nil, err
	}
	ctx, h.stop = context.WithCancel(context.WithoutCancel(ctx))
	go h.loop(ctx)
	return h, nil
}

func (h *Heartbeat) loop(ctx context.Context) {
	defer close(h.done)
	ticker := time.NewTicker(min(h.TTL/8, time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-h.wake:
		}
		bounded, cancel := context.WithTimeout(ctx, max(h.TTL/3, time.Second))
		_ = h.beat(bounded) // A missed beat shows as a lapse.
		cancel()
	}
}

func (h *Heartbeat) beat(ctx context.Context) error {
	before := h.term.Load()
	lapsed := !before.running()
	next := &term{before.epoch, time.Now().Add(h.TTL)}
	if lapsed {
		next.epoch++
	}
	message := h.nextBeat(next.epoch)
	if err := h.bucket.PublishOnce(ctx, message); err != nil {
		return err
	}
	acked := time.Now()
	// An epoch goes on only if it was renewed before it ran out.
	if lapsed || before.running() {
		h.term.CompareAndSwap(before, next)
	}
	if c := h.clock.Load(); c != nil && time.Since(c.local) <= clockRefresh && !lapsed {
		return nil
	}
	stored, err := h.bucket.Last(ctx, message.Subject)
	if err != nil || stored.Seq == 0 {
		return errors.Join(err, context.DeadlineExceeded)
	}
	h.clock.Store(&clock{stored.Time, acked})
	return nil
}

// nextBeat brings what the heartbeat shows up to date, and builds the message that stores it.
func (h *Heartbeat) nextBeat(epoch int) *nats.Msg {
	hosting := h.bucket.Hosting()
	h.mu.Lock()
	defer h.mu.Unlock()
	if epoch != h.self.Epoch {
		h.self.Broken = nil
	}
	h.self.Epoch, h.self.Hosting, h.self.Written = epoch, hosting, h.written()
	return h.bucket.PutMsg(replicaPrefix+h.id, &h.self)
}

func (h *Heartbeat) beatSoon() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Now estimates the server's time, which all replicas share.
func (h *Heartbeat) Now() time.Time {
	c := h.clock.Load()
	return c.server.Add(time.Since(c.local))
}

// Healthy reports whether the heartbeat is running.
func (h *Heartbeat) Healthy() bool { return h.term.Load().running() }

// Close ends the heartbeat and removes it, so that nobody waits for it to lapse.
func (h *Heartbeat) Close() {
	h.stop()
	<-h.done
	h.term.Store(&term{})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = h.bucket.Commit(ctx, h.bucket.DeleteMsg(replicaPrefix+h.id))
}

// Doing shows an activity in the heartbeat until done is called.
func (h *Heartbeat) Doing(activity string) (done func()) { return h.show(&h.self.Doing, activity) }

// Lead shows that this process leads a run, until done is called.
func (h *Heartbeat) Lead(runID string) (done func()) { return h.show(&h.self.Leads, runID) }

// show adds an entry to a list in the heartbeat, and done removes it.
func (h *Heartbeat) show(list *[]string, entry string) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*list = append(*list, entry)
	slices.Sort(*list)
	return sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		i := slices.Index(*list, entry)
		*list = slices.Delete(*list, i, i+1)
	})
}

// WorkOn shows in each beat how many items of a batch are written, until done is called.
func (h *Heartbeat) WorkOn(batch string, written func() int) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batches[batch] = written
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.batches, batch)
	}
}

// written needs h.mu.
func (h *Heartbeat) written() map[string]int {
	counts := map[string]int{}
	for batch, written := range h.batches {
		if n := written(); n > 0 {
			counts[batch] = n
		}
	}
	return counts
}

// Leads reports whether this process leads a run.
func (h *Heartbeat) Leads(runID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.self.Leads, runID)
}

// Serve shows that this process takes work from a queue subject, until done is called.
func (h *Heartbeat) Serve(subject string, fingerprint item.Hash) (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.self.Serves[subject] = fingerprint
	h.beatSoon()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.self.Serves, subject)
	}
}

// Announce returns once others can see what this process serves.
func (h *Heartbeat) Announce(ctx context.Context) error {
	for {
		var seen Replica
		if _, err := h.bucket.Get(ctx, replicaPrefix+h.id, &seen); err != nil {
			return err
		}
		h.mu.Lock()
		current := maps.Equal(seen.Serves, h.self.Serves)
		h.mu.Unlock()
		if current {
			return nil
		}
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// Serves reports whether this process takes work from a queue subject.
func (h *Heartbeat) Serves(subject string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, ok := h.self.Serves[subject]
	return ok
}
