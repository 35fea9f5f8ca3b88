package kv

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/lease"
)

// A Monitor follows one run and its claims, by reading only what has changed. It is not safe for concurrent use.
type Monitor struct {
	// Run is the run as last seen. A run that another has replaced shows as stopped.
	Run *Run
	// SkipsDamage lets it pass over a value that is no segment, for a run that replaces all tracking.
	SkipsDamage bool

	bucket *bucket
	cursor uint64
	// settled sums up the slots that are final, and later holds by slot the segments after those.
	settled Checkpoint
	later   map[int]*segment
	// newest is the revision of the last claim that was seen.
	newest Revision
	// advancedAt is when the run's ledger was last seen to take in a checkpoint.
	advancedAt time.Time
}

func (b *bucket) Monitor(run *Run) *Monitor {
	m := &Monitor{Run: run, bucket: b, cursor: run.Ledger.Since, settled: run.Ledger.Checkpoint, later: map[int]*segment{}, advancedAt: time.Now()}
	if run.Ledger.Settled == run.Ledger.Reserved {
		m.cursor = run.revision.seq
	}
	return m
}

// Sync reads everything that was stored before the call.
func (m *Monitor) Sync(ctx context.Context) error {
	last, err := m.bucket.nats.Last(ctx, m.bucket.nats.Subject(">"))
	if err != nil {
		return err
	}
	return m.Refresh(ctx, Revision{last.Seq})
}

// Refresh is a cheaper Sync that may lag, though not behind atLeast.
func (m *Monitor) Refresh(ctx context.Context, atLeast Revision) (err error) {
	values := m.bucket.nats
	m.cursor, err = values.Scan(ctx, values.Subject(">"), m.cursor, atLeast.seq, func(message *broker.Message) error {
		switch key := values.Key(message); {
		case key == runKey:
			return m.readRun(message)
		case strings.HasPrefix(key, segmentPrefix):
			return m.readSegment(message)
		}
		return nil
	})
	return err
}

func (m *Monitor) readSegment(message *broker.Message) error {
	s, err := m.bucket.parse(message)
	if m.SkipsDamage && errors.Is(err, ErrDamaged) {
		return nil
	}
	if err != nil {
		return err
	}
	current := s.of(&m.Run.Ledger) && s.Slot > m.settled.Settled && s.Claim.Run <= m.Run.Number
	// The run may have begun a new era, which shows only in a later message.
	ofNextEra := s.Era > m.Run.Ledger.Era && s.Claim.Run == m.Run.Number
	if !current && !ofNextEra {
		return nil
	}
	s.body = nil
	m.later[s.Slot], m.newest = s, s.revision
	m.advance()
	return nil
}

// advance sums up the final segments that follow the settled ones.
func (m *Monitor) advance() {
	for s := m.later[m.settled.Settled+1]; s != nil && s.Era == m.settled.Era && s.Claim.Final(); s = m.later[s.Slot+1] {
		delete(m.later, s.Slot)
		m.settled.add(s)
		if s.Claim.Run == m.Run.Number {
			m.settled.Totals.add(&s.Claim)
		}
	}
}

func (m *Monitor) readRun(message *broker.Message) error {
	run := &Run{}
	if err := message.Decode(run); err != nil {
		return err
	}
	run.revision = Revision{message.Seq}
	switch {
	case run.ID == m.Run.ID && message.Seq > m.Run.revision.seq:
		if run.Ledger.Position != m.Run.Ledger.Position || run.Ledger.Begun != m.Run.Ledger.Begun {
			m.advancedAt = time.Now()
		}
		m.Run = run
		if l := run.Ledger; l.Era != m.settled.Era || l.Settled > m.settled.Settled {
			m.settled = l.Checkpoint
			maps.DeleteFunc(m.later, func(slot int, s *segment) bool { return !s.of(&l) || slot <= l.Settled })
			m.advance()
		}
	case run.Number > m.Run.Number && m.Run.Live():
		ended := *m.Run
		ended.Phase, ended.Reason = Stopped, "a "+string(run.Kind)+" run took over"
		m.Run = &ended
	}
	return nil
}

// Final reports whether a slot's claim will not change again. It is false until the monitor has come to that era.
func (m *Monitor) Final(era uint64, slot int) bool {
	s := m.later[slot]
	return era == m.settled.Era && (slot <= m.settled.Settled || s != nil && s.Era == era && s.Claim.Final())
}

// Held gives, by slot, the holders of the claims that have one.
func (m *Monitor) Held() map[int]lease.Holder {
	held := map[int]lease.Holder{}
	for slot, s := range m.later {
		if s.Claim.Holder != nil {
			held[slot] = *s.Claim.Holder
		}
	}
	return held
}

// Checkpoint sums up the slots that are final, for Run.Advance.
func (m *Monitor) Checkpoint() Checkpoint {
	c := m.settled
	c.Since = m.cursor
	for s := m.later[c.Settled+1]; s != nil && s.Era == c.Era; s = m.later[s.Slot+1] {
		c.Begun = max(c.Begun, s.Slot)
	}
	for _, s := range m.later {
		c.Since = min(c.Since, s.revision.seq-1)
	}
	return c
}

// A checkpoint is due after so many final segments, which `status` has to read beside a live run. It is
// due after so long too, since a segment that no checkpoint covers could be lost unseen.
const (
	checkpointSegments = 32
	checkpointEvery    = time.Second
)

// CheckpointDue reports whether the run's ledger should take in Checkpoint.
func (m *Monitor) CheckpointDue() bool {
	if m.SkipsDamage {
		// A change of the ledger would get in the way of its replacement.
		return false
	}
	seen, stored := m.Checkpoint(), &m.Run.Ledger
	return seen.Settled >= stored.Settled+checkpointSegments || seen.lastBegun() > stored.lastBegun() && time.Since(m.advancedAt) >= checkpointEvery
}

// Revision is the newest of the run and the claims as seen.
func (m *Monitor) Revision() Revision { return m.Run.revision.Max(m.newest) }

// Totals sums the claims of the followed run.
func (m *Monitor) Totals() Totals {
	if m.Run.ClaimCounts != nil {
		return Totals{*m.Run.ClaimCounts, m.Run.Batches}
	}
	totals := m.settled.Totals
	for _, slot := range slices.Sorted(maps.Keys(m.later)) {
		if claim := &m.later[slot].Claim; claim.Run == m.Run.Number {
			totals.add(claim)
		}
	}
	return totals
}

// Summed gives a copy of the followed run with its claims' counts added, and as done if they are all complete.
// It has no Ledger, which means nothing outside this bucket.
func (m *Monitor) Summed() *Run {
	run := *m.Run
	if m.Finished() {
		run.Phase = Done
	}
	run.Counts.Add(m.Totals().Counts)
	run.ClaimCounts, run.Ledger = nil, Ledger{}
	run.Counts.Read = max(run.Counts.Read, run.Counts.Processed())
	return &run
}

// Finished reports whether every batch of the run is queued and complete.
func (m *Monitor) Finished() bool {
	return m.Run.Phase == Done || m.Run.Phase == Sealed && m.Totals().Complete == m.Run.Batches
}
