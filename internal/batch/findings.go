package batch

import (
	"github.com/jetferry/jetferry/internal/tracking"
)

// noteFindings gives the item what a change has found, given the record that it leaves.
func (c *change) noteFindings(r *tracking.Record) {
	it := c.step.Item
	it.altered = append(it.altered, c.altered...)
	if r == nil {
		return
	}
	it.returned = it.returned || r.State == tracking.Returned
	if c.step.Action != Write {
		return
	}
	it.overwrote = it.overwrote || r.Before != nil && (c.step.Prior == nil || it.Tracking.New)
	if key := c.storedKey(); key != nil && c.reads() {
		c.target.NoteWitness(it.Entry.Identity, key)
	}
}
