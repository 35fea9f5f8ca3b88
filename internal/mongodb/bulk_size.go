package mongodb

import (
	"sync/atomic"
	"time"
)

// A bulkSize is how many documents one request takes. It shrinks after a timeout, since a slow
// server would time out on the same request again, and grows back while requests are quick.
type bulkSize struct {
	most    int
	timeout time.Duration
	current atomic.Int64
}

func newBulkSize(most int, timeout time.Duration) *bulkSize {
	s := &bulkSize{most: most, timeout: timeout}
	s.current.Store(int64(most))
	return s
}

// limit returns how many of these documents the next request takes.
func (s *bulkSize) limit(documents int) int { return min(documents, int(s.current.Load())) }

// adapt takes the outcome of a request.
func (s *bulkSize) adapt(documents int, took time.Duration, err error) {
	switch {
	case isTimeout(err):
		// Quartering gets from the most to one document in five tries.
		s.current.Store(int64(s.limit(max(documents/4, 1))))
	case err == nil && took < s.timeout/4:
		s.current.Store(max(s.current.Load(), int64(min(2*documents, s.most))))
	}
}
