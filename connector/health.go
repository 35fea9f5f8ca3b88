package connector

import (
	"cmp"
	"fmt"
	"sync"
	"time"
)

const (
	// outageStreak is how many records in a row must find the destination unavailable before it counts as down.
	outageStreak = 20
	// denialStreak is the same for denials. It is longer, since the records of one parent are often denied together.
	denialStreak = 64
	// roundsBetweenReads times the concurrency is about how many writes a replica makes between the reads of two batches.
	roundsBetweenReads = 32
	// stopLasts is how long a streak keeps stopping requests: long enough for the run's other batches, and not for a later run.
	stopLasts = time.Second
)

// health tells failures that are about their records from a destination that refuses everything.
type health struct {
	concurrency int

	mu         sync.Mutex
	operations map[string]*streak
	// unanswered counts the denials, of any operation, since the last answer to any.
	unanswered int
	lastDenial error
	worked     bool
	// stopped is when a streak first stopped a run.
	stopped time.Time
}

// A streak is what one operation has met since its last answer.
type streak struct {
	unavailable, denied int
	worked              bool
}

func (h *health) of(operation string) *streak {
	if h.operations[operation] == nil {
		h.operations[operation] = &streak{}
	}
	return h.operations[operation]
}

// answered notes a success, or a failure that is plainly about one record.
func (h *health) answered(operation string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*h.of(operation) = streak{worked: true}
	h.unanswered, h.worked = 0, true
}

// failed notes a denial or an outage, and gives an error if the run should stop.
func (h *health) failed(operation string, denied bool, cause error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.stopped.IsZero() && time.Since(h.stopped) > stopLasts {
		for _, s := range h.operations {
			s.denied, s.unavailable = 0, 0
		}
		h.unanswered, h.stopped = 0, time.Time{}
	}
	s := h.of(operation)
	if denied {
		s.denied++
		h.unanswered++
		h.lastDenial = cause
	} else {
		s.unavailable++
	}
	refused := s.denied >= denialStreak
	if s.worked && operation != "read" && h.of("read").worked {
		// The credentials did allow this, and the next batch's reads will show whether they still hold.
		refused = h.unanswered >= denialStreak+roundsBetweenReads*h.concurrency
	}
	if !refused && s.unavailable < outageStreak {
		return nil
	}
	h.stopped = cmp.Or(h.stopped, time.Now())
	return refusal(s.denied+s.unavailable, cause)
}

func (h *health) denials() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unanswered
}

// checkAllDenied is for a batch that is shorter than denialStreak. It gives an error if nothing has ever
// worked, and the count of denials has risen by outageStreak from before.
func (h *health) checkAllDenied(before int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.worked || h.unanswered-before < outageStreak {
		return nil
	}
	h.stopped = cmp.Or(h.stopped, time.Now())
	return refusal(h.unanswered, h.lastDenial)
}

func refusal(records int, cause error) error {
	return fmt.Errorf("%d records in a row failed, so the destination is down or refuses the credentials: %w", records, cause)
}
