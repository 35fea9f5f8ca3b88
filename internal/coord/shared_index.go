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
}

// ShareIndex gives the index with all tracking of a run, which the caller must release. It gives nil where
// the caller is to read the segments: as index.Borrow does, if some may not be final, and if some are missing.
func (m *Migration) ShareIndex(ctx context.Context, run *kv.Run) *SharedIndex {
	if run.Ledger.Settled < run.Ledger.Reserved || m.Store.CountSegments(ctx, run) != nil {
		return nil
	}
	s := &m.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == 0 {
		s.index, s.run = index.Borrow(ctx, m.readyIndexPlace(), m.Store, run), run
	}
	if s.index == nil || s.index.Position() != run.Ledger.Position {
		return nil
	}
	s.users++
	return s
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

// Release ends one use.
func (s *SharedIndex) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users--
	if s.users == 0 {
		s.index.Close()
	}
}
