package httpclient

import (
	"context"
	"sync"
	"time"
)

// A call may lose up to one part in timeoutParts of its timeout by sharing a deadline. It never gains any.
const timeoutParts = 1000

// deadlines lets calls that start at nearly the same time under one context share a timeout context.
// That spares each a timer and a context, and lets a connection check their permit once.
type deadlines struct {
	mu     sync.Mutex
	latest *deadline
}

type deadline struct {
	parent, ctx context.Context
	cancel      context.CancelFunc
	start       time.Time
	calls       int
}

// join returns a deadline whose context ends with parent, or after the timeout. The caller must leave it.
func (s *deadlines) join(parent context.Context, timeout time.Duration) *deadline {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || s.latest.parent != parent || time.Since(s.latest.start) > timeout/timeoutParts {
		start := time.Now()
		ctx, cancel := context.WithDeadlineCause(parent, start.Add(timeout), errTimeout)
		s.latest = &deadline{parent: parent, ctx: ctx, cancel: cancel, start: start}
	}
	s.latest.calls++
	return s.latest
}

// leave ends a deadline once its last call is over.
func (s *deadlines) leave(d *deadline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d.calls--
	if d.calls > 0 {
		return
	}
	d.cancel()
	if s.latest == d {
		s.latest = nil
	}
}
