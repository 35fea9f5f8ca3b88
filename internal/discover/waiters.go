package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
)

// waiters are the items that refer to an item whose key was not sure when they were read.
type waiters struct {
	entries entrySpool
	all     []*waiter
	// left holds, by id, those whose final entry is not yet queued.
	left map[item.Hash]*waiter
	// unsure has the id of each item whose key is not yet sure, with those that wait for it.
	unsure map[item.Hash][]*waiter
	// ready lists those to try next.
	ready []*waiter
	// contending holds the ids of the contenders, whose keys stay unsure.
	contending map[item.Hash]bool
}

type waiter struct {
	id    item.Hash
	entry spool.Ref
	// awaited counts the items that it waits for, and late says that it waits for a later migration.
	awaited int
	late    bool
	// drafted says that it was tried with its references null, and chosen that --limit lets it through.
	drafted, chosen bool
}

func (ws *waiters) add(c *candidate) error {
	if err := c.encodePayload(); err != nil {
		return err
	}
	ref, err := ws.entries.put(c.entry)
	if err != nil {
		return err
	}
	w := &waiter{id: c.id, entry: ref}
	ws.all = append(ws.all, w)
	ws.left[c.id], ws.unsure[c.id] = w, nil
	return nil
}

// notify tells those that wait for an item that its key, or the lack of one, is now sure.
func (ws *waiters) notify(id item.Hash) {
	if ws.contending[id] {
		return
	}
	for _, w := range ws.unsure[id] {
		w.awaited--
		if w.awaited == 0 {
			ws.ready = append(ws.ready, w)
		}
	}
	delete(ws.unsure, id)
}

// setContending replaces the set of contenders, and notifies for those that have left it.
func (ws *waiters) setContending(ids map[item.Hash]bool) {
	if len(ws.all) == 0 {
		return
	}
	before := ws.contending
	ws.contending = ids
	for id := range ids {
		if _, listed := ws.unsure[id]; !listed {
			ws.unsure[id] = nil
		}
	}
	for id := range before {
		ws.notify(id)
	}
}

// writeWaiters writes each waiter in the pass after what it refers to. A cycle is written with null, and then again.
func (d *discovery) writeWaiters(ctx context.Context) error {
	ws := &d.waiters
	if len(ws.all) == 0 {
		return nil
	}
	if err := d.awaitWrites(ctx); err != nil {
		return err
	}
	ws.ready = slices.Clone(ws.all)
	for pass := 1; len(ws.left) > 0; pass++ {
		sent, err := d.sendReady(ctx)
		if err != nil {
			return err
		}
		if len(sent)+len(ws.contending) > 0 && len(ws.left) > 0 {
			if err := d.awaitWrites(ctx); err != nil {
				return err
			}
		}
		for _, id := range sent {
			ws.notify(id)
		}
		switch {
		case len(ws.left) == 0:
		case len(ws.ready) == 0:
			err = d.unblockWaiters(ctx)
		case pass == coord.MaxOrderedPasses && d.opts.Limit == 0 && !d.refs.keysNeedLateRefs():
			err = d.writeDrafts(ctx, ws.all)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sendReady sends on every waiter that waits for nothing, and gives the ids of those that need a write.
func (d *discovery) sendReady(ctx context.Context) (sent []item.Hash, _ error) {
	ws := &d.waiters
	for len(ws.ready) > 0 {
		w := ws.ready[0]
		ws.ready = ws.ready[1:]
		if ws.left[w.id] == nil || d.limitReached() && !w.chosen {
			continue
		}
		c, awaited, err := d.resolveWaiter(w, false)
		if err != nil {
			return nil, err
		}
		for _, id := range awaited.items {
			ws.unsure[id] = append(ws.unsure[id], w)
		}
		w.awaited, w.late = len(awaited.items), awaited.late
		if awaited.any() {
			continue
		}
		delete(ws.left, w.id)
		if w.drafted {
			// Its draft may have changed its record since the census was taken.
			drafted := known{flags: tracked | present | hasRecords | d.census.known.Get(w.id).flags&ownsKey}
			drafted.set(complete, d.refs.hasKeys(w.id))
			*d.census.known.At(w.id) = drafted
		}
		changed, err := d.sendIfChanged(ctx, &c)
		if err != nil {
			return nil, err
		}
		if changed {
			sent = append(sent, w.id)
		} else {
			ws.notify(w.id)
		}
	}
	return sent, nil
}

// resolveWaiter reads a waiter back, and answers its references as they are now, noting in refs which
// keys it has relied on. A draft takes an item's present key even if that is not sure.
func (d *discovery) resolveWaiter(w *waiter, draft bool) (c candidate, _ awaited, _ error) {
	entry, err := d.waiters.entries.get(w.entry)
	if err != nil {
		return c, awaited{}, err
	}
	value, err := item.Decode(entry.Payload)
	if err != nil {
		return c, awaited{}, err
	}
	entry.Known = entry.Known || w.drafted
	entry, awaits, err := d.refs.resolve(entry, value, func(id item.Hash) bool {
		if _, unsure := d.waiters.unsure[id]; !unsure {
			*d.refs.reliedOn.At(id) = true
			return false
		}
		return !draft || !d.refs.hasKeys(id)
	})
	return candidate{entry: entry, value: value, id: w.id}, awaits, err
}

// unblockWaiters does the least that lets some waiter go on, when none is ready.
func (d *discovery) unblockWaiters(ctx context.Context) error {
	ws := &d.waiters
	chosen, err := d.chooseWaiters()
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		d.dropPastLimit(len(ws.left))
		clear(ws.left)
		return nil
	}
	if err := d.writeDrafts(ctx, chosen); err != nil || len(ws.ready) > 0 {
		return err
	}
	if d.refs.expectsLate && slices.ContainsFunc(chosen, func(w *waiter) bool { return w.late }) {
		if err := d.awaitMigrations(ctx, false); err != nil {
			return err
		}
		ws.ready = slices.DeleteFunc(chosen, func(w *waiter) bool { return w.awaited > 0 })
		return d.refs.loadLate(ctx)
	}
	if len(ws.contending) > 0 {
		return d.finishContenders(ctx)
	}
	// None could be written with null, so let them fail on their missing references.
	for _, w := range chosen {
		ws.notify(w.id)
	}
	return nil
}

// chooseWaiters picks the waiters to go on with. Under --limit it takes each together with all that it waits for.
func (d *discovery) chooseWaiters() ([]*waiter, error) {
	ws := &d.waiters
	left := slices.DeleteFunc(slices.Clone(ws.all), func(w *waiter) bool { return ws.left[w.id] == nil })
	if d.opts.Limit == 0 {
		return left, nil
	}
	chosen := slices.DeleteFunc(slices.Clone(left), func(w *waiter) bool { return !w.chosen })
	for _, first := range left {
		if d.taken+len(chosen) >= d.opts.Limit {
			break
		}
		for needed := []item.Hash{first.id}; len(needed) > 0; needed = needed[1:] {
			w := ws.left[needed[0]]
			if w == nil || w.chosen {
				continue
			}
			_, awaited, err := d.resolveWaiter(w, false)
			if err != nil {
				return nil, err
			}
			w.chosen = true
			chosen, needed = append(chosen, w), append(needed, awaited.items...)
		}
	}
	return chosen, nil
}

// writeDrafts gives their final keys to the waiters that others need and to those that move. It writes
// them with null, or an old key, for what they wait for.
func (d *discovery) writeDrafts(ctx context.Context, among []*waiter) error {
	ws, drafts := &d.waiters, 0
	keysNeedLateRefs := d.refs.keysNeedLateRefs()
	for _, w := range among {
		known := d.census.known.Get(w.id)
		needsKey := len(ws.unsure[w.id]) > 0 && !d.refs.hasKeys(w.id) || w.late && !known.is(hasRecords)
		// Even one that nothing refers to may hold a key that another draft wants.
		mayMove := known.is(hasRecords) && !keysNeedLateRefs
		if w.drafted || ws.left[w.id] == nil || !needsKey && !mayMove {
			continue
		}
		c, _, err := d.resolveWaiter(w, true)
		if err != nil {
			return err
		}
		if !needsKey && d.census.isCurrent(&c) {
			continue
		}
		w.drafted = true
		if c.entry.Error != nil {
			continue
		}
		if err := d.fields.allowWrite(c.entry.Known); err != nil {
			return err
		}
		c.entry.Draft, c.onlyIfMoved = true, !needsKey
		if err := d.checker.add(ctx, &c); err != nil {
			return err
		}
		drafts++
	}
	if drafts > 0 {
		if err := d.awaitWrites(ctx); err != nil {
			return err
		}
	}
	for _, w := range among {
		if d.refs.hasKeys(w.id) {
			ws.notify(w.id)
		}
	}
	return nil
}
