package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/spool"
)

// waiters are the items that refer to what was not settled when they were read. Their payloads are on disk.
type waiters struct {
	shelf spool.Store
	all   []*waiter
	// left holds those that are not yet queued for good.
	left map[item.Hash]*waiter
	// unsettled gives, for each item whose key is not yet sure, those that wait for it.
	unsettled map[item.Hash][]*waiter
	ready     []*waiter
	// contending holds the items that wait for a key.
	contending map[item.Hash]bool
}

type waiter struct {
	key   item.Hash
	place spool.Ref
	// awaited counts the unsettled items that it refers to, and late says that it waits for a later migration.
	awaited int
	late    bool
	// drafted says that it was tried with its references null, and chosen that --limit lets it through.
	drafted, chosen bool
}

func (w *waiters) add(entry events.Entry, c candidate) (err error) {
	if entry.Payload, err = c.payload(); err != nil {
		return err
	}
	added := &waiter{key: c.key}
	added.place, err = shelve(&w.shelf, entry)
	if w.left == nil {
		w.left, w.unsettled = map[item.Hash]*waiter{}, map[item.Hash][]*waiter{}
	}
	w.all, w.left[c.key], w.unsettled[c.key] = append(w.all, added), added, nil
	return err
}

// release tells those that wait for an item that its key, or the lack of one, is now sure.
func (w *waiters) release(key item.Hash) {
	if w.contending[key] {
		return
	}
	for _, waiting := range w.unsettled[key] {
		if waiting.awaited--; waiting.awaited == 0 {
			w.ready = append(w.ready, waiting)
		}
	}
	delete(w.unsettled, key)
}

// follow keeps the keys of contenders unsettled for as long as they contend.
func (w *waiters) follow(contenders []*contender) {
	if len(w.all) == 0 {
		return
	}
	before := w.contending
	w.contending = map[item.Hash]bool{}
	for _, c := range contenders {
		w.contending[c.key] = true
		if w.unsettled[c.key] == nil {
			w.unsettled[c.key] = nil
		}
	}
	for key := range before {
		w.release(key)
	}
}

// examine reads a waiter back, with its references as they are now. A draft refers to the present keys of unsettled items.
func (d *discovery) examine(w *waiter, draft bool) (entry events.Entry, c candidate, on waits, err error) {
	entry, err = unshelve(&d.waiters.shelf, w.place)
	if err != nil {
		return entry, c, on, err
	}
	c = candidate{raw: entry.Payload, key: w.key}
	if c.value, err = item.Decode(c.raw); err != nil {
		return entry, c, on, err
	}
	entry.Known = entry.Known || w.drafted
	entry, on = d.refs.resolve(entry, c.value, func(target item.Hash) bool {
		_, unsettled := d.waiters.unsettled[target]
		if !unsettled {
			*d.refs.answered.At(target) = true
		}
		return unsettled && (!draft || !d.refs.keyed(target))
	})
	return entry, c, on, nil
}

// passes writes the waiters, each once what it refers to is there. A cycle is written with null, and then again.
func (d *discovery) passes(ctx context.Context) error {
	w := &d.waiters
	if len(w.all) == 0 {
		return nil
	}
	if err := d.settle(ctx); err != nil {
		return err
	}
	w.ready = slices.Clone(w.all)
	for pass := 1; len(w.left) > 0; pass++ {
		queued, err := d.queueReady(ctx)
		if err == nil && len(queued)+len(w.contending) > 0 && len(w.left) > 0 {
			err = d.settle(ctx)
		}
		for _, key := range queued {
			w.release(key)
		}
		switch stuck := len(w.ready) == 0; {
		case err != nil || len(w.left) == 0:
		case stuck:
			err = d.unblock(ctx)
		case pass == coord.MaxOrderedPasses && d.opts.Limit == 0 && !d.refs.keysWait():
			_, err = d.draft(ctx, w.all)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// queueReady takes every waiter that waits for nothing, and gives those that need a write.
func (d *discovery) queueReady(ctx context.Context) (queued []item.Hash, err error) {
	for w := &d.waiters; len(w.ready) > 0; {
		next := w.ready[0]
		if w.ready = w.ready[1:]; w.left[next.key] == nil || d.enough() && !next.chosen {
			continue
		}
		entry, c, on, err := d.examine(next, false)
		if err != nil {
			return nil, err
		}
		for _, target := range on.items {
			w.unsettled[target] = append(w.unsettled[target], next)
		}
		if next.awaited, next.late = len(on.items), on.late; on.some() {
			continue
		}
		delete(w.left, next.key)
		if next.drafted {
			// Its draft may have changed its record since the index was made.
			*d.index.known.At(next.key) = known{tracked: true, present: true, holds: true, complete: d.refs.keyed(next.key)}
		}
		if changed, err := d.offer(ctx, entry, c); err != nil {
			return nil, err
		} else if changed {
			queued = append(queued, next.key)
		} else {
			w.release(next.key)
		}
	}
	return queued, nil
}

// unblock does the least that lets some waiter go on.
func (d *discovery) unblock(ctx context.Context) error {
	w := &d.waiters
	left, err := d.choose()
	if err != nil {
		return err
	}
	if len(left) == 0 {
		// They are past --limit, and so is whatever they would have added to the scan.
		d.leader.Count(func(n *kv.Counts) { n.Read -= len(w.left) })
		w.left, d.leader.FinishedScan, d.leader.Skipped = nil, nil, nil
		return nil
	}
	if progress, err := d.draft(ctx, left); err != nil || progress {
		return err
	}
	if d.refs.outstanding && slices.ContainsFunc(left, func(x *waiter) bool { return x.late }) {
		if err := d.await(ctx, false); err != nil {
			return err
		}
		w.ready = slices.DeleteFunc(left, func(x *waiter) bool { return x.awaited > 0 })
		return d.refs.load(ctx, true)
	}
	if len(w.contending) > 0 {
		return d.closeContest(ctx)
	}
	// Not one of them could be written with null, so they fail for want of each other.
	for _, x := range left {
		w.release(x.key)
	}
	return nil
}

// choose gives the waiters to go on with. Under --limit it takes each together with all that it waits for.
func (d *discovery) choose() ([]*waiter, error) {
	w := &d.waiters
	left := slices.DeleteFunc(slices.Clone(w.all), func(x *waiter) bool { return w.left[x.key] == nil })
	if d.opts.Limit == 0 {
		return left, nil
	}
	chosen := slices.DeleteFunc(slices.Clone(left), func(x *waiter) bool { return !x.chosen })
	for _, first := range left {
		if d.taken+len(chosen) >= d.opts.Limit {
			break
		}
		for needed := []item.Hash{first.key}; len(needed) > 0; needed = needed[1:] {
			if x := w.left[needed[0]]; x != nil && !x.chosen {
				_, _, on, err := d.examine(x, false)
				if err != nil {
					return nil, err
				}
				x.chosen, chosen, needed = true, append(chosen, x), append(needed, on.items...)
			}
		}
	}
	return chosen, nil
}
