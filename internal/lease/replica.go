package lease

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

const replicaPrefix = "replica."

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
	// Written gives, for each batch that it works on, how many items are written so far.
	Written map[string]int `json:"written,omitempty"`
	// Broken lists the leases of this epoch that it has given up.
	Broken []int `json:"broken,omitempty"`

	// LastBeat is when the server stored this heartbeat.
	LastBeat time.Time `json:"-"`
}

// WorksOn reports whether a claim's holder is this process, which has not given the claim up.
func (r *Replica) WorksOn(holder Holder) bool {
	return r.ID == holder.ID && r.Epoch == holder.Epoch && !slices.Contains(r.Broken, holder.Lease)
}

func (r *Replica) ttl() time.Duration { return time.Duration(r.LeaseMS) * time.Millisecond }

// Replicas lists the other processes whose latest heartbeat is within their TTL. That suits
// displays and estimates. To take over from one, use a Watch.
func (h *Heartbeat) Replicas(ctx context.Context) ([]*Replica, error) {
	all, err := readReplicas(ctx, h.bucket)
	others := slices.DeleteFunc(all, func(r *Replica) bool { return h.Now().Sub(r.LastBeat) > r.ttl() || r.ID == h.id })
	slices.SortFunc(others, func(a, b *Replica) int { return strings.Compare(a.Host+a.ID, b.Host+b.ID) })
	return others, err
}

// Recent is Replicas for a process that has no heartbeat yet, and so judges by its own clock.
// It lists nothing unless the namespace was made in a certain format.
func Recent(ctx context.Context, conn *broker.Conn, madeIn format.Version) ([]*Replica, error) {
	bucket, err := openBucket(ctx, conn)
	if err != nil || bucket.MadeIn() != madeIn {
		return nil, err
	}
	all, err := readReplicas(ctx, bucket)
	return slices.DeleteFunc(all, func(r *Replica) bool { return time.Since(r.LastBeat) > r.ttl()+clockMargin }), err
}

// readReplicas leaves out the processes that are known to have ended.
func readReplicas(ctx context.Context, bucket broker.KeyValue) ([]*Replica, error) {
	all := map[string]*Replica{}
	_, err := bucket.Scan(ctx, bucket.Subject(replicaPrefix+"*"), 0, 0, func(m *broker.Message) error {
		all[m.Subject] = &Replica{LastBeat: m.Time}
		return m.Decode(all[m.Subject])
	})
	return slices.DeleteFunc(slices.Collect(maps.Values(all)), func(r *Replica) bool { return r.ID == "" || bucket.Outlived(r.Hosting) }), err
}

// clockMargin allows for the clocks of a cluster's nodes to differ.
const clockMargin = time.Minute

// A Watch tells whether another process is alive, by polling its heartbeat. It times the TTL
// on its own clock, so that no two clocks need to agree.
type Watch struct {
	// Moved says that the heartbeat has advanced between two polls.
	Moved bool
	// Gone says that the process can start no more writes, unless in a later epoch.
	Gone bool
	// GoneFor is how long that has certainly been so.
	GoneFor time.Duration
	// Latest is the heartbeat as last polled. Its ID is empty if there was none.
	Latest Replica

	heartbeat *Heartbeat
	id        string
	// seq is the sequence of the latest heartbeat, and since is when it was first seen under ownLease.
	seq      uint64
	since    time.Time
	ownLease Lease
}

// Watch starts to watch a process.
func (h *Heartbeat) Watch(id string) *Watch { return &Watch{heartbeat: h, id: id} }

// Poll reads the heartbeat once more.
func (w *Watch) Poll(ctx context.Context) error {
	h, asked := w.heartbeat, time.Now()
	var r Replica
	m, err := h.bucket.Get(ctx, replicaPrefix+w.id, &r)
	if err != nil {
		return err
	}
	w.Latest = r
	exists, changed := r.ID != "", m.Seq != w.seq
	if exists && changed && w.seq != 0 {
		w.Moved = true
	}
	// While our own heartbeat fails, a still one may only mean that NATS is down. So the time starts again.
	if changed || w.ownLease.Check() != nil {
		w.seq, w.since, w.ownLease = m.Seq, time.Now(), h.newLease()
	}
	if exists {
		w.GoneFor = max(h.Now().Sub(m.Time)-r.ttl()-clockMargin, 0)
	}
	stoodStill := asked.Sub(w.since) > r.ttl()
	w.Gone = !exists || stoodStill || w.GoneFor > 0 || h.bucket.Outlived(r.Hosting)
	return nil
}

// Ended reports whether a lease of the process has ended, so that its claim may be taken over.
func (w *Watch) Ended(holder Holder) bool {
	return w.Gone || w.Latest.Epoch > holder.Epoch || slices.Contains(w.Latest.Broken, holder.Lease)
}

// ID names the process that is watched.
func (w *Watch) ID() string { return w.id }

// Self names this process, which Replicas leaves out.
func (h *Heartbeat) Self() *Replica {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &Replica{Holder: Holder{ID: h.id}, Serves: maps.Clone(h.self.Serves), Leads: slices.Clone(h.self.Leads), Written: h.written()}
}
