package coord

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/internal/item"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/tracking"
)

// behavior is what this process has seen a destination do.
type behavior struct {
	// filled is the fields that it filled by itself in new records.
	filled FieldSet
	// waited says that a change was read again after a wait, and lags that it was only then visible.
	waited, lags atomic.Bool
}

// A FieldSet collects the names of fields. It is safe for concurrent use.
type FieldSet struct {
	mu    sync.Mutex
	names []string
}

// Names is nil until a list was added.
func (s *FieldSet) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.names
}

// Add changes no list in place, since records share them.
func (s *FieldSet) Add(names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names == nil {
		s.names = names
	} else if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(s.names, name) }) {
		s.names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.names, names))))
	}
}

// UsuallyFilled gives the fields that the destination has filled in new records, or nil if none was seen.
func (t *Target) UsuallyFilled() []string {
	if t.Transacts {
		return nil
	}
	if t.Traits.Literal {
		return []string{}
	}
	return t.behavior.filled.Names()
}

// NoteFilled takes in the fields that the destination filled in a new record.
func (t *Target) NoteFilled(names []string) {
	if !t.Traits.Literal {
		t.behavior.filled.Add(names)
	}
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

// ShowKeptKeys tells the connector if a witness shows that the destination keeps the keys that it is sent.
// A create that got no answer and is not under its key can then be sent again.
func (t *Target) ShowKeptKeys(ctx context.Context) error {
	keeper, ok := t.Connector.(connector.KeyKeeper)
	if !ok || !t.Traits.AssignsKeys {
		return nil
	}
	known, _ := t.witnesses.state()
	ids := make([]item.Identity, len(known))
	for i, w := range known {
		ids[i] = w.item
	}
	tracked, err := t.migration.Lookup(ctx, ids...)
	if slices.ContainsFunc(tracked, func(it *tracking.Item) bool { return slices.ContainsFunc(it.Records, t.madeUnderMappedKey) }) {
		keeper.NoteKeptKey()
	}
	return err
}

func (t *Target) madeUnderMappedKey(r *tracking.Record) bool {
	unmapped := slices.ContainsFunc(t.Traits.Key, func(name string) bool { return !r.Fields.Has(name) })
	return r.Destination == t.Name && r.State == tracking.Written && r.Before == nil && !unmapped
}
