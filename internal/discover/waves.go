package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxWaveBytes bounds the entries of a wave.
const maxWaveBytes = 32 << 20

// A wave takes the next few items of many lines, and is settled before the next one starts. Each line goes
// into one batch, whose replica writes it in order. So no item can pass another, whichever replica dies.
type wave struct {
	// depth bounds the items of one line, and room and bytes those of all.
	depth, room, bytes int
	// drafts says that the wave before could not move, so that items no longer wait for later ones.
	drafts bool
}

// An attempt is what a wave has done with a place.
type attempt struct {
	// admitted says that the item was queued, or handed on to wait for its keys.
	admitted bool
	// draft is set if it goes without its references, counts if it counts against --limit, and held if it only records its failure.
	draft, counts, held bool
	version             item.Hash
	// written and failed say what tracking has shown of it. One that fails may be written later in the wave.
	written, failed bool
	done            bool
}

// writeLines writes the items of an `ordered` migration.
func (d *discovery) writeLines(ctx context.Context) error {
	waiting := d.lines.form()
	if len(waiting) == 0 {
		return nil
	}
	if err := d.leader.Finishing(ctx); err != nil {
		return err
	}
	// An item cannot wait for a waiter to give up a key, since those come after all lines.
	d.contenders.final = true
	defer func() { d.contenders.final, d.lines.patient = false, false }()
	for stuck := 0; len(waiting) > 0 && !d.limitReached(); {
		w := wave{bytes: maxWaveBytes, drafts: stuck > 0}
		d.lines.patient = stuck < 2
		w.depth, w.room = d.leader.WaveShape(len(waiting))
		taken, moved, err := d.writeWave(ctx, &w, waiting)
		if err != nil {
			return err
		}
		// The lines that have had their turn go to the back.
		unfinished := slices.DeleteFunc(slices.Clone(waiting[:taken]), func(l *line) bool { return len(l.places) == 0 })
		waiting = append(waiting[taken:], unfinished...)
		stuck++
		if moved {
			stuck = 0
		}
	}
	for _, l := range waiting {
		asked := slices.DeleteFunc(l.places, func(p *place) bool { return p.leftOut })
		d.dropPastLimit(len(asked))
	}
	return nil
}

// writeWave gives how many of the lines it has taken from, and whether any has moved on.
func (d *discovery) writeWave(ctx context.Context, w *wave, waiting []*line) (taken int, moved bool, _ error) {
	d.lines.sent = map[string]*place{}
	defer clear(d.lines.sent)
	var offered []int
	for _, l := range waiting {
		if w.room <= 0 || w.bytes <= 0 || d.limitReached() {
			break
		}
		n, err := d.offerLine(ctx, w, l)
		if err != nil {
			return 0, false, err
		}
		offered = append(offered, n)
	}
	if err := d.checker.flush(ctx); err != nil {
		return 0, false, err
	}
	var entries [][]events.Entry
	for _, l := range waiting[:len(offered)] {
		entries = append(entries, l.entries)
	}
	if err := d.leader.AddLines(ctx, entries); err != nil {
		return 0, false, err
	}
	if err := d.awaitWrites(ctx); err != nil {
		return 0, false, err
	}
	for i, n := range offered {
		before := len(waiting[i].places)
		if err := d.advance(waiting[i], n); err != nil {
			return 0, false, err
		}
		moved = moved || len(waiting[i].places) < before
	}
	return len(offered), moved, nil
}

// offerLine sends on the first items of a line, and gives how many it has dealt with.
func (d *discovery) offerLine(ctx context.Context, w *wave, l *line) (n int, _ error) {
	depth := w.depth
	if l.blocker != nil {
		// Nothing is written for these.
		depth = events.MaxBatch
	}
	for ; n < min(depth, len(l.places)) && w.bytes > 0 && !d.limitReached(); n++ {
		p := l.places[n]
		blocker := d.lines.blockerOf(p)
		if n > 0 && (p.leftOut && blocker == nil || blocker != d.lines.blockerOf(l.places[0])) {
			break
		}
		if p.leftOut {
			if err := d.passOver(p); err != nil {
				return n, err
			}
			continue
		}
		if goes, err := d.offer(ctx, w, p, blocker); err != nil || !goes {
			return n, err
		}
	}
	return n, nil
}

// passOver ends the turn of an item that the run leaves out. If it needs a write, it holds back the rest of its line.
func (d *discovery) passOver(p *place) error {
	c, _, err := d.resolvePlace(p, true)
	if err == nil && !d.isWritten(&c) {
		p.line.blocker = p
	}
	p.attempt.done = true
	return err
}

// offer sends an item on, or reports that it must wait for a later wave.
func (d *discovery) offer(ctx context.Context, w *wave, p *place, blocker *place) (goes bool, _ error) {
	c, awaits, err := d.resolvePlace(p, blocker != nil)
	isEarlier := func(id item.Hash) bool { return d.lines.left[id].position < p.position }
	if err != nil || awaits.items != nil && (!w.drafts || slices.ContainsFunc(awaits.items, isEarlier)) {
		return false, err
	}
	c.place, p.attempt = p, attempt{version: c.entry.Version}
	c.entry.Line = p.line.number
	taken := d.taken
	switch {
	case blocker != nil:
		err = d.offerHeld(ctx, &c, blocker)
	case awaits.any():
		err = d.offerDraft(ctx, &c)
	default:
		var changed bool
		changed, err = d.sendIfChanged(ctx, &c)
		p.attempt.done = !changed && !c.entry.Recheck
	}
	p.attempt.counts = d.taken > taken
	if !p.attempt.done {
		w.room, w.bytes = w.room-1, w.bytes-c.entry.Size()
		d.lines.sent[(&tracking.Item{Identity: c.entry.Identity, Row: c.entry.Row}).Token()] = p
	}
	return true, err
}

// resolvePlace reads an item back, and answers its references. It waits for the earlier items that it refers to,
// and for the later ones that have no key yet.
func (d *discovery) resolvePlace(p *place, held bool) (c candidate, awaits awaited, err error) {
	c = candidate{id: p.id, rowOnly: p.rowOnly}
	c.entry, err = d.lines.entries.get(p.entry)
	c.entry.Known = c.entry.Known || p.tracked
	if err != nil || c.entry.Error != nil {
		return c, awaits, err
	}
	c.value, err = item.Decode(c.entry.Payload)
	if err != nil || len(d.def.Refs) == 0 {
		return c, awaits, err
	}
	c.entry, awaits, err = d.refs.resolve(c.entry, c.value, func(id item.Hash) bool {
		other := d.lines.left[id]
		waits := other != nil && !held && (other.position < p.position || !d.refs.hasKeys(id))
		*d.refs.reliedOn.At(id) = d.refs.reliedOn.Get(id) || !waits
		return waits
	})
	return c, awaits, err
}

// offerHeld fails an item that comes after a failure, unless it needs no write.
func (d *discovery) offerHeld(ctx context.Context, c *candidate, blocker *place) error {
	p := c.place
	p.attempt.held, c.entry.Line = true, 0
	if d.isUnchanged(c) {
		p.attempt.done = true
		d.leader.Count(func(n *kv.Counts) { n.Unchanged++ })
		return nil
	}
	failure, err := d.lines.holdBack(blocker)
	switch {
	case err != nil:
		return err
	case c.rowOnly:
	case blocker.leftOut:
		// Its failure is not stored, since a replay would then take it for the earlier of the two.
		p.attempt.done = true
		d.leader.Count(func(n *kv.Counts) {
			if p.optional {
				n.Read--
			} else {
				n.Fail(c.entry.Identity.String(), failure)
			}
		})
		return nil
	default:
		c.entry.Error = failure
	}
	return d.checker.add(ctx, c)
}

// offerDraft writes an item that refers to a later one now. It gets its references as a waiter.
func (d *discovery) offerDraft(ctx context.Context, c *candidate) error {
	p := c.place
	p.attempt.draft = true
	if err := d.fields.allowWrite(c.entry.Known); err != nil {
		return err
	}
	c.entry.Draft = true
	d.taken++
	return d.checker.add(ctx, c)
}

// admit reports whether an item goes in this wave. One that must wait for its keys goes alone in its line,
// after the rest of the wave. A nil place is that of an item in no line.
func (p *place) admit(waits bool) bool {
	if p == nil {
		return true
	}
	l := p.line
	p.attempt.admitted = !l.closed && (!waits || len(l.entries) == 0)
	l.closed = l.closed || waits
	return p.attempt.admitted
}

// mayMove reports whether an item has yet to have its turn, so that one which wants its key can wait for that.
func (ls *lines) mayMove(id item.Hash) bool {
	p := ls.left[id]
	return ls.patient && p != nil && !p.leftOut && p.line.blocker == nil
}

// deferContenders leaves to a later wave the items whose keys are still held.
func (d *discovery) deferContenders() {
	cs := &d.contenders
	cs.left = slices.DeleteFunc(cs.left, func(c *coord.Contender) bool {
		p := d.lines.left[cs.details[c].id]
		defers := p != nil && d.lines.patient
		if defers {
			p.attempt.admitted = false
		}
		return defers
	})
}

// noteChange takes in what tracking shows of an item of the present wave.
func (ls *lines) noteChange(change kv.Change, destinations int) {
	p, t := ls.sent[change.Token], change.Tracking
	if p == nil || t == nil {
		return
	}
	p.tracked = true
	a := &p.attempt
	a.failed = a.failed || t.State == tracking.Failed
	a.written = t.State == tracking.Migrated && t.Version == a.version || a.draft && isDrafted(t.Held(), destinations)
}

// isDrafted reports whether an item's records are all as last sent. The failure of a draft is not stored, and shows only in that.
func isDrafted(held []*tracking.Record, destinations int) bool {
	sent := slices.DeleteFunc(slices.Clone(held), func(r *tracking.Record) bool { return r.Sent == item.Hash{} || r.State.InDoubt() })
	return len(sent) >= destinations
}

// advance takes out of a line those of its first n places that the wave has finished with.
func (d *discovery) advance(l *line, n int) error {
	var again []*place
	for i, p := range l.places[:n] {
		a := p.attempt
		p.attempt = attempt{}
		stopped := again != nil || l.blocker != nil
		finished := a.done || a.admitted && (a.held || a.written && (!a.draft || !stopped))
		// A replica attempts nothing in a line after a failure, so only the first is sure to have been tried.
		failed := !finished && !stopped && a.admitted && (a.failed || i == 0)
		if a.counts && (a.draft || !finished && !failed) {
			d.taken--
		}
		if failed {
			l.blocker = p
		} else if !finished {
			again = append(again, p)
			continue
		}
		if !p.rowOnly {
			delete(d.lines.left, p.id)
		}
		if a.draft {
			if err := d.awaitReferences(p); err != nil {
				return err
			}
		}
	}
	l.places = l.places[n-len(again):]
	copy(l.places, again)
	l.entries, l.closed = nil, false
	return nil
}

// awaitReferences makes a waiter of an item that has had its turn.
func (d *discovery) awaitReferences(p *place) error {
	entry, err := d.lines.entries.get(p.entry)
	if err == nil {
		err = d.waiters.add(&candidate{entry: entry, id: p.id})
	}
	if err == nil {
		d.waiters.left[p.id].drafted = true
	}
	return err
}
