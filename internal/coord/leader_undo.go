package coord

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/tracking"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// An Undo is the parts of an entry that undo an item, and what decides its place in the order.
type Undo struct {
	Identity item.Identity
	Row      int
	Error    *item.Failure
	// Tracking may hold its entry, which spares a lookup.
	Tracking tracking.Entry
	// Refers lists the items of the same migration that its records refer to.
	Refers []item.Identity
	// Stays says that none of its records is deleted, so that it need not wait.
	Stays       bool
	Drop, Prune bool
	// again says that it has failed as blocked in this run.
	again bool
}

func (u *Undo) entry() events.Entry {
	return events.Entry{
		Identity: u.Identity, Row: u.Row, Known: true, Tracking: u.Tracking,
		Error: u.Error, Drop: u.Drop, Prune: u.Prune, Again: u.again,
	}
}

// undoOrder hands out each undo once no other that is left refers to it.
type undoOrder struct {
	left      map[item.Identity]*Undo
	referrers map[item.Identity]int
	ready     []*Undo
}

// Undos passes on some undos, newest first.
type Undos func(each func(Undo) error) error

// AddUndos queues undos so that no record is deleted while another refers to it. The newest
// go first, since later records may refer to earlier ones without `ref`. A witness goes last of all, so that
// the other deletes can be told from an outage. Unless some undo has Refers, they are not kept in memory.
func (l *Leader) AddUndos(ctx context.Context, undos Undos, someRefer bool, inUse *InUse) error {
	shares, err := l.findShares(ctx)
	if err != nil {
		return err
	}
	// An item that links to a record goes before the one that made it.
	makers, linksTo := map[item.Identity]bool{}, map[item.Identity][]item.Identity{}
	for _, s := range shares {
		makers[s.maker.Identity] = true
		for _, linker := range s.linkers {
			linksTo[linker.Identity] = append(linksTo[linker.Identity], s.maker.Identity)
		}
	}
	var ordered, last []Undo
	others := 0
	err = undos(func(undo Undo) error {
		inUse.apply(&undo)
		if len(shares) > 0 && undo.Row == 0 {
			undo.Tracking, undo.Refers = nil, slices.Concat(undo.Refers, linksTo[undo.Identity])
		}
		isWitness := func(w kv.Witness) bool { return w.Identity == undo.Identity }
		if !undo.Stays && undo.Refers == nil && slices.ContainsFunc(l.Run.Witnesses, isWitness) {
			last = append(last, undo)
			return nil
		}
		others++
		if !someRefer && len(shares) == 0 {
			return l.Add(ctx, undo.entry())
		}
		// A pass may change it.
		undo.Tracking = nil
		ordered = append(ordered, undo)
		return nil
	})
	if err == nil {
		err = l.addInPasses(ctx, ordered, makers, inUse)
	}
	if err == nil && len(last) > 0 && others > 0 {
		err = l.endUndoPass(ctx, inUse)
	}
	if err == nil {
		err = l.addInPasses(ctx, last, makers, inUse)
	}
	if err != nil || inUse == nil || inUse.postponed == nil {
		return err
	}
	// The items of the last pass may refer to those too.
	return l.endUndoPass(ctx, inUse)
}

// addInPasses is given the items that have made a record which others link to.
func (l *Leader) addInPasses(ctx context.Context, undos []Undo, makers map[item.Identity]bool, inUse *InUse) error {
	o := newUndoOrder(undos)
	unlinked := false
	for pass := 0; ; pass++ {
		cycleOrLongChain := len(o.left) > 0 && (len(o.ready) == 0 || pass == MaxOrderedPasses)
		if cycleOrLongChain && !unlinked {
			if err := l.unlink(ctx, undos, o, inUse); err != nil {
				return err
			}
			unlinked = true
		}
		if len(o.ready) == 0 {
			// What still forms a cycle is left to the destination.
			for i := range undos {
				o.makeReady(undos[i].Identity)
			}
		}
		var taken []*Undo
		for len(o.ready) > 0 {
			undo := o.ready[0]
			o.ready = o.ready[1:]
			if inUse.postpone(undo) {
				// What this makes ready is referred to by it, and so waits too.
				o.dropReferences(undo)
				continue
			}
			inUse.apply(undo)
			inUse.noteQueued(undo)
			taken = append(taken, undo)
		}
		if slices.ContainsFunc(taken, func(undo *Undo) bool { return makers[undo.Identity] }) {
			if err := l.handOverBefore(ctx, taken); err != nil {
				return err
			}
		}
		for _, undo := range taken {
			if err := l.Add(ctx, undo.entry()); err != nil {
				return err
			}
			o.dropReferences(undo)
		}
		if len(o.left)+len(o.ready) == 0 {
			return nil
		}
		if err := l.endUndoPass(ctx, inUse); err != nil {
			return err
		}
	}
}

// handOverBefore keeps some undos from deleting a record that other items still link to.
func (l *Leader) handOverBefore(ctx context.Context, undos []*Undo) error {
	undone := map[item.Identity]bool{}
	for _, undo := range undos {
		if undo.Row == 0 && undo.Error == nil {
			undone[undo.Identity] = true
		}
	}
	return l.HandOver(ctx, func(id item.Identity, r *tracking.Record) bool {
		return undone[id] && (l.Run.UndoRun == 0 || r.AllOfRun(l.Run.UndoRun))
	})
}

func newUndoOrder(undos []Undo) *undoOrder {
	o := &undoOrder{left: map[item.Identity]*Undo{}, referrers: map[item.Identity]int{}}
	for _, undo := range undos {
		for _, id := range undo.Refers {
			o.referrers[id]++
		}
	}
	for i := range undos {
		if undo := &undos[i]; undo.Stays || o.referrers[undo.Identity] == 0 {
			o.ready = append(o.ready, undo)
		} else {
			o.left[undo.Identity] = undo
		}
	}
	return o
}

func (o *undoOrder) makeReady(id item.Identity) {
	if undo := o.left[id]; undo != nil {
		delete(o.left, id)
		o.ready = append(o.ready, undo)
	}
}

// dropReferences takes away an undo's references.
func (o *undoOrder) dropReferences(undo *Undo) {
	for _, id := range undo.Refers {
		o.referrers[id]--
		if o.referrers[id] == 0 {
			o.makeReady(id)
		}
	}
	undo.Refers = nil
}

// unlink has the references of all that are left set to null, in a pass of its own.
func (l *Leader) unlink(ctx context.Context, undos []Undo, o *undoOrder, inUse *InUse) error {
	linked := map[item.Identity]*Undo{}
	for i, undo := range slices.Backward(undos) {
		if inUse.Kept(undo.Identity) != nil || inUse.waits(undo.Identity) {
			// It may stay, so it needs its references.
			o.makeReady(undo.Identity)
		}
		if o.left[undo.Identity] != nil && undo.Refers != nil {
			linked[undo.Identity] = &undos[i]
			if err := l.Add(ctx, events.Entry{Identity: undo.Identity, Known: true, Unlink: true}); err != nil {
				return err
			}
		}
	}
	return l.EndPass(ctx, func(change kv.Change) error {
		if t := change.Tracking; t != nil && t.Refers == nil && linked[t.Identity] != nil {
			o.dropReferences(linked[t.Identity])
			inUse.noteUnlinked(t.Identity)
		}
		return nil
	})
}
