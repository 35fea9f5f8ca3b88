package kv

import "time"

// A Ledger accounts for every segment. It is stored inside the latest Run, and only this package changes it.
//
// Segments fill numbered slots. Those up to Settled are final and hold all tracking, of which an item's
// entry in the highest slot counts. Those from there to Reserved may still be written, each by
// compare-and-set. No other slot is written, so a new run fences off all earlier ones by closing those.
type Ledger struct {
	Checkpoint
	// Half is which of two sets of keys the slots are. A compaction writes the other, and begins a new era there.
	Half     int `json:"half,omitzero"`
	Reserved int `json:"reserved,omitzero"`
	// Base is the slot before that of the run's first batch.
	Base int `json:"base,omitzero"`
	// Compacted is the number of entries with which the era began.
	Compacted int `json:"compacted,omitzero"`
	// Stale says that segments of earlier eras may still take up room.
	Stale bool `json:"stale,omitzero"`
}

// A Position is a point in the history of tracking. The zero Position comes before all others.
type Position struct {
	// Era is the revision at which the latest compaction began.
	Era     uint64 `json:"era,omitzero"`
	Settled int    `json:"settled,omitzero"`
	// Sum adds up the checksums of the segments, so that it shows one that is missing or from another copy of the bucket.
	Sum uint64 `json:"sum,omitzero,string"`
}

// A Checkpoint sums up the final segments, so that nobody has to read them for that.
type Checkpoint struct {
	Position
	// Begun is a later slot up to which all have a segment, so that the loss of one does not pass for a slot that was never used.
	Begun int `json:"begun,omitzero"`
	// Since is a revision before which no later slot was written.
	Since uint64 `json:"since,omitzero"`
	// Plain is the slot up to which no entry replaces another.
	Plain int `json:"plain,omitzero"`
	// Entries counts all that are stored, Live those that count, and Bytes is their size before compression.
	Entries int `json:"entries,omitzero"`
	Live    int `json:"live,omitzero"`
	Bytes   int `json:"bytes,omitzero"`
	// Totals are of the latest run's claims, while it is not done.
	Totals Totals `json:"totals,omitzero"`
	// Late is the request that was cut off and may land last.
	Late LateWrite `json:"late,omitzero"`
}

// A LateWrite is a request with no answer, which may land until its timeout is over.
type LateWrite struct {
	// Stored is by the server's clock.
	Stored    time.Time `json:"stored"`
	TimeoutMS int64     `json:"timeout_ms"`
}

func (w LateWrite) deadline() time.Time {
	return w.Stored.Add(time.Duration(w.TimeoutMS) * time.Millisecond)
}

// Left is for how long it may still land.
func (w LateWrite) Left(now time.Time) time.Duration {
	return max(time.Duration(w.TimeoutMS)*time.Millisecond-max(now.Sub(w.Stored), 0), 0)
}

// Totals sum up a run's claims.
type Totals struct {
	Counts
	// Complete is the number of batches in which every entry has an outcome.
	Complete int `json:"complete,omitzero"`
}

func (t *Totals) add(claim *Claim) {
	t.Add(claim.Counts)
	if claim.Complete && claim.Batch > 0 {
		t.Complete++
	}
}

// add takes in the final segment of the next slot.
func (c *Checkpoint) add(s *segment) {
	if c.Plain == c.Settled && s.Replacing == 0 {
		c.Plain++
	}
	c.Settled, c.Sum = c.Settled+1, c.Sum+s.checksum
	c.Entries, c.Live, c.Bytes = c.Entries+s.Entries, c.Live+s.Entries-s.Replacing-s.Removing, c.Bytes+s.Bytes
	if late := (LateWrite{s.storedAt, s.Claim.WriteTimeoutMS}); late.TimeoutMS > 0 && late.deadline().After(c.Late.deadline()) {
		c.Late = late
	}
}

// Advance stores a checkpoint that a Monitor of the run gave, unless the run has a later one.
func (r *Run) Advance(to Checkpoint) {
	if to.Era != r.Ledger.Era {
		return
	}
	begun := max(r.Ledger.Begun, to.Begun)
	if to.Settled > r.Ledger.Settled {
		r.Ledger.Checkpoint = to
	}
	r.Ledger.Begun = begun
}

// lastBegun is the slot up to which none is unused.
func (c *Checkpoint) lastBegun() int { return max(c.Settled, c.Begun) }

// SlotOf gives the slot of one of the run's batches.
func (r *Run) SlotOf(batch int) int { return r.Ledger.Base + batch }

// reserve lets the slots up to this one be written.
func (r *Run) reserve(slot int) {
	if r.Ledger.Settled == r.Ledger.Reserved {
		r.Ledger.Since = r.revision.seq
	}
	r.Ledger.Reserved = max(r.Ledger.Reserved, slot)
}

// stamp orders the writers of a key. Nobody writes over a segment with a higher stamp.
func (r *Run) stamp() uint64 { return max(r.Fence.seq, r.Ledger.Era) }

// Past these, a bucket has more segments than its tracking needs, as after many small runs.
const (
	spareSegments     = 64
	leastSegmentBytes = 16 << 10
)

// wasteful reports whether half of the entries no longer count, or the segments are needlessly many.
func (l *Ledger) wasteful() bool {
	return l.Entries > l.Live && l.Entries >= 2*l.Live || l.fragmented(1)
}

// fragmented reports whether the segments are needlessly many, by some factor.
func (l *Ledger) fragmented(factor int) bool {
	return l.Settled > factor*(spareSegments+l.Bytes/leastSegmentBytes)
}
