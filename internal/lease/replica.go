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
	all := map[string]*Replica{}
	_, err := h.bucket.Scan(ctx, h.bucket.Subject(replicaPrefix+"*"), 0, 0, func(m *broker.Message) error {
		all[m.Subject] = &Replica{LastBeat: m.Time}
		return m.Decode(all[m.Subject])
	})
	others := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(r *Replica) bool {
		gone := r.ID == "" || h.bucket.Outlived(r.Hosting) || h.Now().Sub(r.LastBeat) > r.ttl()
		return gone || r.ID == h.id
	})
	slices.SortFunc(others, func(a, b *Replica) int { return strings.Compare(a.Host+a.ID, b.Host+b.ID) })
	return others, err
}
