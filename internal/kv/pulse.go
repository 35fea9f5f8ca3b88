package kv

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nuid"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// ErrLapsed says that others may already have taken over this process's claims.
var ErrLapsed = errors.New("this replica's heartbeat has lapsed")

// A Heartbeat is this process's heartbeat. Whenever it may have stood still for a whole lease,
// its epoch goes up, and the claims of earlier epochs are free to take.
type Heartbeat struct {
	store
	id    string
	Lease time.Duration

	term  atomic.Pointer[term]
	clock atomic.Pointer[clock]
	wake  chan struct{}
	stop  context.CancelFunc
	done  chan struct{}

	mu    sync.Mutex
	self  Replica
	doing map[*string]bool
	// leases counts those handed out.
	leases int
}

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

// Start begins to beat, and returns after the first beat.
func (c Control) Start(ctx context.Context, program, version string, lease time.Duration) (*Heartbeat, error) {
	host, _ := os.Hostname()
	p := &Heartbeat{store: c.store, id: nuid.Next(), Lease: lease, wake: make(chan struct{}, 1), done: make(chan struct{}), doing: map[*string]bool{}}
	p.self = Replica{
		Holder:  Holder{ID: p.id, Host: item.Shorten(host, 100), PID: os.Getpid()},
		Program: program, Version: version, LeaseMS: lease.Milliseconds(), Serves: map[string]item.Hash{},
	}
	p.term.Store(&term{})
	if err := p.stream.Do(ctx, p.beat); err != nil {
		return nil, err
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	go p.loop(ctx)
	return p, nil
}

func (p *Heartbeat) loop(ctx context.Context) {
	defer close(p.done)
	ticker := time.NewTicker(min(p.Lease/8, time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-p.wake:
		}
		bounded, cancel := context.WithTimeout(ctx, max(p.Lease/3, time.Second))
		_ = p.beat(bounded) // A missed beat shows as a lapse.
		cancel()
	}
}

func (p *Heartbeat) beat(ctx context.Context) error {
	before := p.term.Load()
	lapsed := !before.running()
	next := &term{before.epoch, time.Now().Add(p.Lease)}
	if lapsed {
		next.epoch++
	}
	hosting := p.stream.Hosting()
	p.mu.Lock()
	if next.epoch != p.self.Epoch {
		p.self.Broken = nil
	}
	p.self.Epoch, p.self.Hosting, p.self.Doing = next.epoch, hosting, nil
	for doing := range maps.Keys(p.doing) {
		p.self.Doing = append(p.self.Doing, *doing)
	}
	slices.Sort(p.self.Doing)
	message := put(p.store, replicaPrefix+p.id, &p.self)
	p.mu.Unlock()

	if _, err := p.stream.JS.PublishMsg(ctx, message); err != nil {
		return err
	}
	acked := time.Now()
	// An epoch goes on only if it was renewed before it ran out.
	if lapsed || before.running() {
		p.term.CompareAndSwap(before, next)
	}
	if c := p.clock.Load(); c == nil || time.Since(c.local) > 30*time.Second || lapsed {
		m, err := p.stream.Last(ctx, message.Subject)
		if err != nil || m == nil {
			return errors.Join(err, context.DeadlineExceeded)
		}
		p.clock.Store(&clock{m.Time, acked})
	}
	return nil
}

// Now estimates the server's time, which all replicas share.
func (p *Heartbeat) Now() time.Time {
	c := p.clock.Load()
	return c.server.Add(time.Since(c.local))
}

// Doing shows an activity in the heartbeat until done is called.
func (p *Heartbeat) Doing(activity string) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing[&activity] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.doing, &activity)
	}
}

// Lead shows that this process leads a run, until done is called.
func (p *Heartbeat) Lead(runID string) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.self.Leads = append(p.self.Leads, runID)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.self.Leads = slices.DeleteFunc(p.self.Leads, func(id string) bool { return id == runID })
	}
}

// Leads reports whether this process leads a run.
func (p *Heartbeat) Leads(runID string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.self.Leads, runID)
}

// Serve shows that this process takes work from a queue subject, until done is called.
func (p *Heartbeat) Serve(subject string, fingerprint item.Hash) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.self.Serves[subject] = fingerprint
	p.beatSoon()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.self.Serves, subject)
	}
}

// Announce returns once others can see what this process serves.
func (p *Heartbeat) Announce(ctx context.Context) error {
	for {
		var seen Replica
		if _, err := get(ctx, p.store, replicaPrefix+p.id, &seen); err != nil {
			return err
		}
		p.mu.Lock()
		current := maps.Equal(seen.Serves, p.self.Serves)
		p.mu.Unlock()
		if current {
			return nil
		}
		if err := retry.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// Serves reports whether this process takes work from a queue subject.
func (p *Heartbeat) Serves(subject string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, ok := p.self.Serves[subject]
	return ok
}

func (p *Heartbeat) beatSoon() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Close ends the heartbeat and removes it, so that nobody waits for it to lapse.
func (p *Heartbeat) Close() {
	p.stop()
	<-p.done
	p.term.Store(&term{})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = p.stream.Commit(ctx, p.remove(replicaPrefix+p.id))
}

// Healthy reports whether the heartbeat is running.
func (p *Heartbeat) Healthy() bool { return p.term.Load().running() }
