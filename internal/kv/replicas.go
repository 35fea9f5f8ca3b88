package kv

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

const (
	replicaPrefix = "replica."
	// controlTTL clears away dead replicas, and outlasts the longest Retry-After.
	controlTTL = 2 * time.Hour
	// clockMargin allows for the clocks of a cluster's nodes to differ.
	clockMargin = time.Minute
)

// A Holder is a process during one unbroken stretch of its heartbeat.
type Holder struct {
	ID    string `json:"id"`
	Epoch int    `json:"epoch"`
	// Lease tells apart the leases of one epoch.
	Lease int    `json:"lease,omitzero"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
}

func (h Holder) String() string { return fmt.Sprintf("%s (pid %d)", h.Host, h.PID) }

// A Replica is a process as its heartbeat shows it.
type Replica struct {
	V format.Version `json:"v"`
	Holder
	Program string `json:"program"`
	Version string `json:"version"`
	LeaseMS int64  `json:"lease_ms"`
	// Hosting is the ID of the embedded server that it runs.
	Hosting string `json:"hosting,omitzero"`
	// Serves gives the fingerprint for each queue subject that it takes work from.
	Serves map[string]item.Hash `json:"serves,omitempty"`
	// Leads lists the IDs of the runs that it has opened and not left.
	Leads []string `json:"leads,omitempty"`
	Doing []string `json:"doing,omitempty"`
	// Broken lists the leases of this epoch that it has given up.
	Broken []int `json:"broken,omitempty"`

	// Stored is the message that this was read from.
	Stored *broker.Message `json:"-"`
}

// WorksOn reports whether a claim's holder is this process, which has not given the claim up.
func (r *Replica) WorksOn(holder Holder) bool {
	return r.ID == holder.ID && r.Epoch == holder.Epoch && !slices.Contains(r.Broken, holder.Lease)
}

func (r *Replica) lease() time.Duration { return time.Duration(r.LeaseMS) * time.Millisecond }

// Control is the namespace's bucket of heartbeats and shared rates.
type Control struct{ store }

// OpenControl opens that bucket, creating it if need be.
func OpenControl(ctx context.Context, conn *broker.Conn) (Control, error) {
	s, err := openStore(ctx, conn, conn.Namespace+"-control", "", controlTTL)
	return Control{s}, err
}

// Replicas lists the other processes whose latest heartbeat is within their lease.
// That suits displays and estimates. To take over from one, use a Watch.
func (p *Heartbeat) Replicas(ctx context.Context) ([]*Replica, error) {
	all := map[string]*Replica{}
	_, err := p.stream.Scan(ctx, p.prefix+replicaPrefix+"*", 0, 0, func(m *broker.Message) error {
		all[m.Subject] = &Replica{Stored: m}
		return decode(m, all[m.Subject])
	})
	live := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(r *Replica) bool {
		return r.ID == "" || r.ID == p.id || p.stream.Outlived(r.Hosting) || p.Now().Sub(r.Stored.Time) > r.lease()
	})
	slices.SortFunc(live, func(a, b *Replica) int { return strings.Compare(a.Host+a.ID, b.Host+b.ID) })
	return live, err
}

// A Watch tells by repeated looks whether another process is alive. It times the lease
// on its own clock, so that no two clocks need to agree.
type Watch struct {
	pulse *Heartbeat
	id    string

	seq   uint64
	since time.Time
	lease Lease

	// Moved says that the heartbeat has advanced between two looks.
	Moved bool
	// Gone says that the process can start no more writes, unless in a later epoch.
	Gone bool
	// GoneFor is how long that has certainly been so.
	GoneFor time.Duration
	// Epoch and Leads are from the latest heartbeat.
	Epoch int
	Leads []string

	broken []int
}

// Frees reports whether a claim of this holder may be taken over.
func (w *Watch) Frees(holder Holder) bool {
	return w.Gone || w.Epoch > holder.Epoch || slices.Contains(w.broken, holder.Lease)
}

// Watch starts to watch a process.
func (p *Heartbeat) Watch(id string) *Watch { return &Watch{pulse: p, id: id} }

// Look reads the heartbeat once more.
func (w *Watch) Look(ctx context.Context) error {
	asked := time.Now()
	var r Replica
	m, err := get(ctx, w.pulse.store, replicaPrefix+w.id, &r)
	if err != nil {
		return err
	}
	w.Moved = w.Moved || w.seq != 0 && m.Seq != w.seq && r.ID != ""
	// While our own heartbeat fails, a still one may only mean that NATS is unwell.
	if m.Seq != w.seq || w.lease.Check() != nil {
		w.seq, w.since, w.lease = m.Seq, time.Now(), w.pulse.current()
	}
	w.Epoch, w.Leads, w.broken = r.Epoch, r.Leads, r.Broken
	if r.ID != "" {
		w.GoneFor = max(w.pulse.Now().Sub(m.Time)-r.lease()-clockMargin, 0)
	}
	w.Gone = r.ID == "" || w.GoneFor > 0 || w.pulse.stream.Outlived(r.Hosting) || asked.Sub(w.since) > r.lease()
	return nil
}
