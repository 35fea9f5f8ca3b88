package lease

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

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
