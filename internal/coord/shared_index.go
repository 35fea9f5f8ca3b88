package coord

import (
	"context"
	"sync"

	"github.com/jetferry/jetferry/internal/index"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A SharedIndex is a migration's index as the runs of other migrations in this process use it. It is safe for concurrent use.
type SharedIndex struct {
	mu sync.Mutex
	// index has caught up to run, and is open while it has users.
	index *index.Index
	run   *kv.Run
	users int
	// from is where the index goes back to, unless it was borrowed.
	from *keptIndex
}

// ShareIndex gives the index with all tracking of a run, which the caller must release. It gives nil where
// the caller is to read the segments: as index.Borrow does, if some may not be final, and if some are missing.
func (m *Migration) ShareIndex(ctx context.Context, run *kv.Run) *SharedIndex {
	if run.Ledger.Settled < run.Ledger.Reserved || m.countSegments(ctx, run) != nil {
		return nil
	}
	s := &m.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		s.open(ctx, m, run)
	}
	if s.index == nil || s.index.Position() != run.Ledger.Position {
		return nil
	}
	s.users++
	return s
}

func (s *SharedIndex) open(ctx context.Context, m *Migration, run *kv.Run) {
	s.index, s.run, s.from = m.kept.take(), run, &m.kept
	if s.index != nil && s.index.CatchUp(ctx, run) != nil {
		s.index.Close()
		s.index = nil
	}
	if s.index == nil {
		s.index, s.from = index.Borrow(ctx, m.readyIndexPlace(), m.Store, run), &keptIndex{}
	}
}

// countSegments looks for damage, unless an index has stayed open since the last look.
func (m *Migration) countSegments(ctx context.Context, run *kv.Run) error {
	if m.kept.has() {
		return nil
	}
	return m.Store.CountSegments(ctx, run)
}

// Get is index.Index.Get.
func (s *SharedIndex) Get(token string) (tracking.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.Get(token)
}

// Highest is index.Index.Highest.
func (s *SharedIndex) Highest(ctx context.Context, name string, measure index.Measure) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.Highest(ctx, s.run, name, measure)
}

// Unfinished is index.Index.Unfinished.
func (s *SharedIndex) Unfinished(each func(kv.Change) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.Unfinished(each)
}

// Release ends one use.
func (s *SharedIndex) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	if s.users == 0 {
		s.from.put(s.index)
	}
}
