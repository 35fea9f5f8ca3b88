package kv

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/broker"
)

// A Monitor follows one run and its claims, by reading only what has changed. It is not safe for concurrent use.
type Monitor struct {
	// Run is the run as last seen. A run that another has replaced shows as stopped.
	Run *Run
	// Claims holds, by batch number, the claims seen so far. None is of a later run.
	Claims map[int]*Claim

	nats   broker.KeyValue
	cursor uint64
	// complete sums the run's claims that will not change again, and open holds its others.
	complete Totals
	open     map[int]*Claim
}

// Totals sum up a run's claims.
type Totals struct {
	Counts
	// Complete is the number of batches in which every entry has an outcome.
	Complete int
}

func (t *Totals) add(claim *Claim) {
	t.Add(claim.Counts)
	t.WritesMayLand = t.WritesMayLand || claim.WriteTimeoutMS > 0
	if claim.Complete {
		t.Complete++
	}
}

func (b *bucket) Monitor(run *Run) *Monitor {
	// Once the run has stored its fence, no earlier claim matters.
	return &Monitor{Run: run, Claims: map[int]*Claim{}, open: map[int]*Claim{}, nats: b.nats, cursor: run.Fence.seq}
}

func (b *bucket) MonitorAfter(run, previous *Run) *Monitor {
	m := b.Monitor(run)
	m.cursor = previous.Fence.seq
	if previous.ClaimCounts != nil && !previous.ClaimCounts.WritesMayLand {
		// The previous run is done, and its claims leave nothing to wait for.
		m.cursor = previous.revision.seq
	}
	return m
}

// Sync reads everything that was stored before the call.
func (m *Monitor) Sync(ctx context.Context) error {
	last, err := m.nats.Last(ctx, m.nats.Subject(runPrefix+">"))
	if err != nil || last.Seq == 0 {
		return err
	}
	return m.Refresh(ctx, Revision{last.Seq})
}

// Refresh is a cheaper Sync that may lag, though not behind atLeast, which is zero or the revision of a run or claim.
func (m *Monitor) Refresh(ctx context.Context, atLeast Revision) (err error) {
	m.cursor, err = m.nats.Scan(ctx, m.nats.Subject(runPrefix+">"), m.cursor, atLeast.seq, func(message *broker.Message) error {
		switch key := m.nats.Key(message); {
		case key == runKey:
			return m.readRun(message)
		case strings.HasPrefix(key, claimPrefix):
			return m.readClaim(message)
		}
		return nil
	})
	return err
}

func (m *Monitor) readClaim(message *broker.Message) error {
	claim := &Claim{}
	if err := message.Decode(claim); err != nil {
		return err
	}
	claim.readFrom(message)
	if claim.Run > m.Run.Number || m.BatchComplete(claim.Batch) {
		return nil
	}
	m.Claims[claim.Batch] = claim
	delete(m.open, claim.Batch)
	switch {
	case claim.Run != m.Run.Number:
	case claim.Complete:
		m.complete.add(claim)
	default:
		m.open[claim.Batch] = claim
	}
	return nil
}

func (m *Monitor) readRun(message *broker.Message) error {
	run := &Run{}
	if err := message.Decode(run); err != nil {
		return err
	}
	run.revision = Revision{message.Seq}
	switch {
	case run.ID == m.Run.ID && message.Seq > m.Run.revision.seq:
		m.Run = run
	case run.Number > m.Run.Number && m.Run.Live():
		ended := *m.Run
		ended.Phase, ended.Reason = Stopped, "a "+string(run.Kind)+" run took over"
		m.Run = &ended
	}
	return nil
}

// BatchComplete reports whether every entry in a batch of the followed run has an outcome.
func (m *Monitor) BatchComplete(batch int) bool {
	claim := m.Claims[batch]
	return claim != nil && claim.Run == m.Run.Number && claim.Complete
}

// Revision is the newest of the run and the claims as seen.
func (m *Monitor) Revision() Revision {
	newest := m.Run.revision
	for _, claim := range m.Claims {
		newest = newest.Max(claim.revision)
	}
	return newest
}

// TotalsOf sums the claims of any run.
func (m *Monitor) TotalsOf(run int) Totals {
	var totals Totals
	for _, batch := range slices.Sorted(maps.Keys(m.Claims)) {
		if claim := m.Claims[batch]; claim.Run == run {
			totals.add(claim)
		}
	}
	return totals
}

// Totals sums the claims of the followed run.
func (m *Monitor) Totals() Totals {
	totals := m.complete
	totals.Causes = slices.Clone(totals.Causes)
	for _, claim := range m.open {
		totals.add(claim)
	}
	return totals
}

// Summed gives a copy of the followed run with its claims' counts added, and as done if they are all complete.
func (m *Monitor) Summed() *Run {
	run := *m.Run
	if m.Finished() {
		run.Phase = Done
	}
	if run.ClaimCounts != nil {
		run.Counts.Add(*run.ClaimCounts)
	} else {
		run.Counts.Add(m.Totals().Counts)
	}
	run.ClaimCounts = nil
	run.Counts.Read = max(run.Counts.Read, run.Counts.Processed())
	return &run
}

// Finished reports whether every batch of the run is queued and complete.
func (m *Monitor) Finished() bool {
	return m.Run.Phase == Done || m.Run.Phase == Sealed && m.Totals().Complete == m.Run.Batches
}
