package discover

import (
	"cmp"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/kv"
)

// maxSerials is how far below the mark a gap is watched, in items.
const maxSerials = 100_000

// serials holds the highest values that a scan has seen of a `by` that is a serial number.
// A number is handed out before its row commits, so one that is missing below the mark may still come.
type serials struct {
	values []int64
	// trimmed says that lower values were dropped.
	trimmed bool
}

func (s *serials) add(n int64) {
	s.values = append(s.values, n)
	if len(s.values) >= 2*maxSerials {
		s.trim()
	}
}

func (s *serials) trim() {
	slices.Sort(s.values)
	if extra := len(s.values) - maxSerials; extra > 0 {
		s.values, s.trimmed = slices.Delete(s.values, 0, extra), true
	}
}

// advance gives the gaps after a scan that read all above earlier.Whole. A gap is given up
// if it is still there in a scan that began at least wait after it was noticed.
func (s *serials) advance(earlier kv.Gaps, began time.Time, wait time.Duration) *kv.Gaps {
	gaps := earlier
	if !gaps.Noticed.IsZero() && began.Sub(gaps.Noticed) >= wait {
		gaps.Whole = max(gaps.Whole, gaps.Below)
	}
	s.trim()
	if s.trimmed {
		gaps.Whole = max(gaps.Whole, s.values[0])
	}
	highest := gaps.Whole
	for _, n := range s.values {
		if n == gaps.Whole+1 {
			gaps.Whole = n
		}
		highest = max(highest, n)
	}
	switch {
	case gaps.Below > gaps.Whole:
		// Earlier gaps are still watched.
	case highest > gaps.Whole:
		gaps.Below, gaps.Noticed = highest, time.Now()
	default:
		gaps = kv.Gaps{Whole: gaps.Whole}
	}
	return &gaps
}

// gapWait gives how long a gap is watched, or 0 where `overlap` is an amount, which then says how far back to read.
func (s *scan) gapWait() time.Duration {
	if s.incremental.Overlap == nil {
		return defaultOverlap
	}
	return s.incremental.Overlap.Time
}

// updateGaps notes which numbers are missing, once the scan has reached its end.
func (s *scan) updateGaps() {
	if _, isSerial := s.high.serial(s.progress.Began); !isSerial || s.gapWait() == 0 {
		s.gaps = nil
		return
	}
	earlier := s.gaps
	if earlier == nil {
		start, _ := cmp.Or(s.since, s.startMark()).serial(s.progress.Began)
		earlier = &kv.Gaps{Whole: start}
	}
	s.gaps = s.serials.advance(*earlier, s.progress.Began, s.gapWait())
}
