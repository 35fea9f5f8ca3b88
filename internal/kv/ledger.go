package kv

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/broker"
)

// A Ledger follows one run and the claims up to it. It is not safe for concurrent use.
type Ledger struct {
	// Run is the run as last seen. A run that another has replaced shows as stopped.
	Run    *Run
	Claims map[int]*Claim

	bucket *Bucket
	cursor uint64
	// complete sums the run's claims that will not change again, and open holds the others.
	complete Totals
	open     map[int]*Claim
}

// Totals sum up a run's claims.
type Totals struct {
	Counts
	// Complete is the number of batches that are fully settled.
	Complete int
}

// Ledger starts to follow a run. Once the run has stored its fence, no earlier claim matters.
func (b *Bucket) Ledger(run *Run) *Ledger {
	return &Ledger{Run: run, Claims: map[int]*Claim{}, open: map[int]*Claim{}, bucket: b, cursor: run.Fence}
}

// LedgerAfter starts to follow a run that has just opened, with the claims that the one before may have left.
func (b *Bucket) LedgerAfter(run, previous *Run) *Ledger {
	l := b.Ledger(run)
	if l.cursor = previous.Fence; previous.Settled != nil && !previous.Settled.Lingering {
		l.cursor = previous.Stored.Seq
	}
	return l
}

// Refresh reads what has changed, up to at least the revision witness of a run or claim.
func (l *Ledger) Refresh(ctx context.Context, witness uint64) (err error) {
	l.cursor, err = l.bucket.store.Scan(ctx, l.bucket.store.Subject("run.>"), l.cursor, witness, func(m *broker.Message) error {
		switch key := l.bucket.store.Key(m); {
		case key == runKey:
			return l.seeRun(m)
		case strings.HasPrefix(key, claimPrefix):
			claim := &Claim{Stored: m}
			if err := m.Decode(claim); err != nil {
				return err
			}
			if claim.Run <= l.Run.Number {
				l.seeClaim(claim)
			}
		}
		return nil
	})
	return err
}

// Sync reads everything that was stored before the call.
func (l *Ledger) Sync(ctx context.Context) error {
	last, err := l.bucket.store.Last(ctx, l.bucket.store.Subject("run.>"))
	if err != nil || last == nil {
		return err
	}
	return l.Refresh(ctx, last.Seq)
}

func (l *Ledger) seeClaim(claim *Claim) {
	if was := l.Claims[claim.Batch]; was != nil && was.Run == l.Run.Number && was.Complete {
		return
	}
	l.Claims[claim.Batch] = claim
	if delete(l.open, claim.Batch); claim.Run == l.Run.Number && claim.Complete {
		l.complete.add(claim)
	} else if claim.Run == l.Run.Number {
		l.open[claim.Batch] = claim
	}
}

func (t *Totals) add(claim *Claim) {
	t.Add(claim.Counts)
	if t.Lingering = t.Lingering || claim.WriteTimeoutMS > 0; claim.Complete {
		t.Complete++
	}
}

func (l *Ledger) seeRun(m *broker.Message) error {
	run := &Run{Stored: m}
	if err := m.Decode(run); err != nil {
		return err
	}
	switch {
	case run.ID == l.Run.ID && (l.Run.Stored == nil || m.Seq > l.Run.Stored.Seq):
		l.Run = run
	case run.Number > l.Run.Number && l.Run.Live():
		ended := *l.Run
		ended.Phase, ended.Reason = Stopped, "a "+string(run.Kind)+" run took over"
		l.Run = &ended
	}
	return nil
}

// TotalsOf sums the claims of any run.
func (l *Ledger) TotalsOf(run int) (totals Totals) {
	for _, batch := range slices.Sorted(maps.Keys(l.Claims)) {
		if claim := l.Claims[batch]; claim.Run == run {
			totals.add(claim)
		}
	}
	return totals
}

// Totals sums the claims of the followed run.
func (l *Ledger) Totals() Totals {
	totals := l.complete
	totals.Causes = slices.Clone(totals.Causes)
	for _, claim := range l.open {
		totals.add(claim)
	}
	return totals
}

// Summed gives the followed run with its claims' counts added, and as done if they are all settled.
func (l *Ledger) Summed() *Run {
	run := *l.Run
	if l.Finished() {
		run.Phase = Done
	}
	if run.Settled != nil {
		run.Counts.Add(*run.Settled)
	} else {
		run.Counts.Add(l.Totals().Counts)
	}
	run.Counts.Read, run.Settled = max(run.Counts.Read, run.Counts.Settled()), nil
	return &run
}

// Finished reports whether every batch of the run is settled.
func (l *Ledger) Finished() bool {
	return l.Run.Phase == Done || l.Run.Phase == Sealed && l.Totals().Complete == l.Run.Batches
}
