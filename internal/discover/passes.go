package discover

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/spool"
)

// waiters are the items that refer to what was not settled when they were read. Their payloads are on disk.
type waiters struct {
	shelf spool.Shelf
	all   []*waiter
	// left holds those that are not yet queued for good.
	left map[item.Hash]*waiter
	// unsettled gives, for each item whose key is not yet sure, those that wait for it.
	unsettled map[item.Hash][]*waiter
	ready     []*waiter
}

type waiter struct {
	key   item.Hash
	place spool.Place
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
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	added := &waiter{key: c.key}
	if added.place, err = w.shelf.Put(data); w.left == nil {
		w.left, w.unsettled = map[item.Hash]*waiter{}, map[item.Hash][]*waiter{}
	}
	w.all, w.left[c.key], w.unsettled[c.key] = append(w.all, added), added, nil
	return err
}

// release tells those that wait for an item that its key, or the lack of one, is now sure.
func (w *waiters) release(key item.Hash) {
	for _, waiting := range w.unsettled[key] {
		if waiting.awaited--; waiting.awaited == 0 {
			w.ready = append(w.ready, waiting)
		}
	}
	delete(w.unsettled, key)
}

// examine reads a waiter back, with its references as they are now.
func (d *discovery) examine(w *waiter) (entry events.Entry, c candidate, on waits, err error) {
	data, err := d.waiters.shelf.Get(w.place)
	if err == nil {
		err = json.Unmarshal(data, &entry)
	}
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
		return unsettled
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
		if err == nil && len(queued) > 0 && len(w.left) > 0 {
			err = d.settle(ctx)
		}
		for _, key := range queued {
			w.release(key)
		}
		switch stuck := len(w.ready) == 0; {
		case err != nil || len(w.left) == 0:
		case stuck:
			err = d.unblock(ctx)
		case pass == coord.DeepPasses && d.Limit == 0 && !d.refs.keysWait():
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
		entry, c, on, err := d.examine(next)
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
			*d.index.known.At(next.key) = known{tracked: true, present: true, holds: true}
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
		d.Count(func(n *kv.Counts) { n.Read -= len(w.left) })
		w.left, d.Reached, d.Skipped = nil, nil, nil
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
	if d.Limit == 0 {
		return left, nil
	}
	chosen := slices.DeleteFunc(slices.Clone(left), func(x *waiter) bool { return !x.chosen })
	for _, first := range left {
		if d.taken+len(chosen) >= d.Limit {
			break
		}
		for needed := []item.Hash{first.key}; len(needed) > 0; needed = needed[1:] {
			if x := w.left[needed[0]]; x != nil && !x.chosen {
				_, _, on, err := d.examine(x)
				if err != nil {
					return nil, err
				}
				x.chosen, chosen, needed = true, append(chosen, x), append(needed, on.items...)
			}
		}
	}
	return chosen, nil
}

// draft gives a key to the waiters that others need and that have none, by writing them with
// null for what they wait for. It reports whether any waiter is then ready.
func (d *discovery) draft(ctx context.Context, among []*waiter) (progress bool, err error) {
	w, drafts := &d.waiters, 0
	for _, x := range among {
		needed := len(w.unsettled[x.key]) > 0 && !d.refs.keyed(x.key) || x.late && !d.index.known.Get(x.key).holds
		if !needed || x.drafted || w.left[x.key] == nil {
			continue
		}
		entry, c, _, err := d.examine(x)
		if err != nil {
			return false, err
		}
		if x.drafted, entry.Draft = true, true; entry.Error == nil {
			if err := d.sifter.add(ctx, entry, c); err != nil {
				return false, err
			}
			drafts++
		}
	}
	if drafts > 0 {
		err = d.settle(ctx)
	}
	for _, x := range among {
		if d.refs.keyed(x.key) {
			w.release(x.key)
		}
	}
	return len(w.ready) > 0, err
}
