package binlog

import "sync"

// A trail numbers the InnoDB commits that Read has met, from 1, and keeps the positions of the latest.
type trail struct {
	mu    sync.Mutex
	count int
	ends  [4096]position
}

func (t *trail) add(end position) (number int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	t.ends[t.count%len(t.ends)] = end
	return t.count
}

func (t *trail) last() position {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ends[t.count%len(t.ends)]
}

// endsBy reports whether a commit is known to end at or before a position. The oldest that is kept answers for earlier ones.
func (t *trail) endsBy(number int, at position) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	number = max(number, t.count-len(t.ends)+1)
	return number <= t.count && !at.before(t.ends[number%len(t.ends)])
}
