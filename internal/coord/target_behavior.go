package coord

import (
	"slices"
	"sync"
	"sync/atomic"
)

// behavior is what this process has seen a destination do.
type behavior struct {
	mu sync.Mutex
	// filled lists the fields that it filled by itself in new records. It is nil until one was seen.
	filled []string
	// opaque lists the fields whose stored form cannot be told from what was sent.
	opaque []string
	// waited says that a change was read again after a wait, and lags that it was only then visible.
	waited, lags atomic.Bool
}

// UsuallyFilled gives the fields that the destination has filled in new records, or nil if none was seen.
func (t *Target) UsuallyFilled() []string {
	if t.Transacts {
		return nil
	}
	if t.Traits.Literal {
		return []string{}
	}
	t.behavior.mu.Lock()
	defer t.behavior.mu.Unlock()
	return t.behavior.filled
}

// NoteFilled takes in the fields that the destination filled in a new record.
func (t *Target) NoteFilled(names []string) {
	if t.Traits.Literal {
		return
	}
	t.behavior.mu.Lock()
	defer t.behavior.mu.Unlock()
	t.behavior.filled = union(t.behavior.filled, names)
}

// Opaque lists the fields whose stored form cannot be told from what was sent, as with a hashed password.
func (t *Target) Opaque() []string {
	t.behavior.mu.Lock()
	defer t.behavior.mu.Unlock()
	return t.behavior.opaque
}

// NoteOpaque adds fields to Opaque.
func (t *Target) NoteOpaque(names []string) {
	if len(names) == 0 {
		return
	}
	t.behavior.mu.Lock()
	defer t.behavior.mu.Unlock()
	t.behavior.opaque = union(t.behavior.opaque, names)
}

// union leaves both lists as they are, since records share them.
func union(known, more []string) []string {
	if known == nil {
		return more
	}
	if !slices.ContainsFunc(more, func(name string) bool { return !slices.Contains(known, name) }) {
		return known
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, more))))
}

// MayLag reports whether it is worth waiting for a change that the destination does not show yet.
func (t *Target) MayLag() bool { return t.behavior.lags.Load() || !t.behavior.waited.Load() }

// NoteLag takes in whether such a wait has helped.
func (t *Target) NoteLag(helped bool) {
	t.behavior.waited.Store(true)
	if helped {
		t.behavior.lags.Store(true)
	}
}
