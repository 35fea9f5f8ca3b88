package lease

import (
	"context"
	"slices"
	"time"
)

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
