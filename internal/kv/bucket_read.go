package kv

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/tracking"
)

// readAhead is how many segments are fetched while an earlier one is used.
const readAhead = 4

// ErrDiverged says that a Position is not in the history of this bucket, as after a compaction or a restore.
var ErrDiverged = errors.New("the position is not one of this tracking")

// A span is the slots of a ledger that follow a position.
type span struct {
	ledger *Ledger
	after  Position
	// last is the ledger's Settled or its Reserved.
	last        int
	newestFirst bool
}

func (s span) slots(yield func(int) bool) {
	for i := range s.last - s.after.Settled {
		slot := s.after.Settled + 1 + i
		if s.newestFirst {
			slot = s.last - i
		}
		if !yield(slot) {
			return
		}
	}
}

func (b *bucket) Segments(ctx context.Context, run *Run, after Position, each func(Position, []tracking.Entry) error) error {
	return segments(ctx, b, run, after, each)
}

func segments(ctx context.Context, b segmentReader, run *Run, after Position, each func(Position, []tracking.Entry) error) error {
	at := after
	at.Era = run.Ledger.Era
	return b.readChecked(ctx, span{&run.Ledger, after, run.Ledger.Settled, false}, func(s *segment, entries []tracking.Entry) error {
		at.Settled, at.Sum = s.Slot, at.Sum+s.checksum
		return each(at, entries)
	})
}

// readChecked is read, and at its end compares what it has read with the ledger's sum.
func (b *bucket) readChecked(ctx context.Context, s span, each func(*segment, []tracking.Entry) error) error {
	if s.after.Settled > 0 && s.after.Era != s.ledger.Era || s.after.Settled > s.ledger.Settled {
		return ErrDiverged
	}
	sum := s.after.Sum
	err := b.read(ctx, s, func(segment *segment, entries []tracking.Entry) error {
		if segment.Slot <= s.ledger.Settled {
			sum += segment.checksum
		}
		return each(segment, entries)
	})
	switch {
	case err != nil || sum == s.ledger.Sum:
		return err
	case s.after.Settled > 0:
		return ErrDiverged
	}
	return b.damaged("its segments are not all from one copy of the bucket")
}

// A fetched is a segment with its entries. Both are nil for a reserved slot that is unused.
type fetched struct {
	segment *segment
	entries []tracking.Entry
	err     error
}

// read passes on the segments of a span. It gives ErrConflict if a compaction has dropped them.
func (b *bucket) read(ctx context.Context, s span, each func(*segment, []tracking.Entry) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	defer cancel()
	pending := make(chan chan fetched, readAhead-1)
	fetchers.Go(func() {
		defer close(pending)
		for slot := range s.slots {
			result := make(chan fetched, 1)
			select {
			case pending <- result:
				fetchers.Go(func() { result <- b.fetch(ctx, s.ledger, slot) })
			case <-ctx.Done():
				return
			}
		}
	})
	for result := range pending {
		f := <-result
		if f.err == nil && f.segment != nil {
			f.err = each(f.segment, f.entries)
		}
		if f.err != nil {
			return f.err
		}
	}
	return context.Cause(ctx)
}

// What is missing is asked for again in a cluster, whose answer may be that of a deposed leader.
const (
	maxRereads  = 20
	rereadEvery = 250 * time.Millisecond
)

// waitToReread reports whether what is missing is worth another read, after so many.
func (b *bucket) waitToReread(ctx context.Context, tries int) (bool, error) {
	if tries >= maxRereads || !b.nats.Replicated() {
		return false, nil
	}
	err := retry.Sleep(ctx, rereadEvery)
	return err == nil, err
}

func (b *bucket) fetch(ctx context.Context, l *Ledger, slot int) fetched {
	for tries := 0; ; tries++ {
		s, err := b.readSlot(ctx, l, slot)
		if err != nil {
			return fetched{err: err}
		}
		if s.of(l) && s.Slot == slot && (s.Claim.Final() || slot > l.Settled) {
			entries, err := b.entriesOf(ctx, l.Half, s)
			if errors.Is(err, ErrConflict) {
				continue
			}
			return fetched{s, entries, err}
		}
		switch latest, err := b.Run(ctx); {
		case err != nil:
			return fetched{err: err}
		case latest.Ledger.Era != l.Era:
			return fetched{err: ErrConflict}
		case slot > l.lastBegun():
			return fetched{}
		}
		if again, err := b.waitToReread(ctx, tries); !again {
			return fetched{err: cmp.Or(err, b.missing(ctx, l, slot, s))}
		}
	}
}

func (b *bucket) CountSegments(ctx context.Context, run *Run) error {
	l := &run.Ledger
	subjects, err := b.nats.Subjects(ctx, b.nats.Subject(segmentPrefix+strconv.Itoa(l.Half)+".*"))
	// Later slots are reserved, or hold the markers of an earlier era.
	subjects = slices.DeleteFunc(subjects, func(subject string) bool {
		_, slot, ok := b.placeOf(subject)
		return !ok || slot > l.Settled
	})
	if err != nil || len(subjects) >= l.Settled {
		return err
	}
	return b.Segments(ctx, run, Position{}, func(Position, []tracking.Entry) error { return nil })
}
