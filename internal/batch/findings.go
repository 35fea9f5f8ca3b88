package batch

import (
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// findings are what the summary says of an item beside its outcome.
type findings struct {
	// overwrote says that a record of someone else was written over, and returned that one was given back.
	overwrote, returned bool
	altered             []kv.Alteration
}

func (it *Item) countFindings(counts *kv.Counts) {
	if it.Outcome == Updated && it.findings.overwrote {
		counts.Overwritten++
	}
	if it.Outcome == Pruned && it.findings.returned {
		counts.Returned++
	}
	if it.Outcome != Cleared {
		counts.Altered = counts.Altered.With(it.findings.altered...)
	}
}

// noteFindings gives the item what a change has found, given the record that it leaves.
func (c *change) noteFindings(r *tracking.Record) {
	f := &c.step.Item.findings
	f.altered = append(f.altered, c.altered...)
	if r == nil {
		return
	}
	f.returned = f.returned || r.State == tracking.Returned
	if c.step.Action != Write {
		return
	}
	f.overwrote = f.overwrote || r.Before != nil && (c.step.Prior == nil || c.step.Item.Tracking.New)
	if key := c.storedKey(); key != nil && c.reads() {
		c.target.NoteWitness(c.step.Item.Entry.Identity, key)
	}
}
