package retry

import (
	"sync"
	"time"
)

// A Pause is the time until which a server has asked for no more requests, as with Retry-After.
// The caller supplies the clock. The zero value is no pause, and it is safe for concurrent use.
type Pause struct {
	mu    sync.Mutex
	until time.Time
}

// Extend makes the pause last until at least the given time, and returns how much that added.
func (p *Pause) Extend(until time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	added := max(until.Sub(p.until), 0)
	if added > 0 {
		p.until = until
	}
	return added
}

// Left returns how long the pause still lasts, or 0.
func (p *Pause) Left(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.until.Sub(now), 0)
}
