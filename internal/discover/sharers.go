package discover

import (
	"bytes"
	"context"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxCreates is how many items in a run may try to make one shared record. The others can then only link to it.
const maxCreates = 3

// minWaiting is how many sharers may wait during a scan. Serving them reads all tracking, so a long scan lets a sixteenth of its rows wait.
const minWaiting = 10_000

// sharers lets items share the records of destinations that have `existing: keep`. In one pass, a record has
// either one item that may make or change it, or any number that only link to it. The others wait.
type sharers struct {
	// claims has, for the names that may be one record, the last item that was allowed to make it.
	claims compact.Table[claim]
	// present has the names whose record tracking has shown to be there.
	present compact.Table[bool]
	// linked has the keys to which items link, at destinations that replace a record to change its bytes.
	linked  compact.Table[bool]
	waiting []sharer
	// served says that some have had their turn.
	served  bool
	entries entrySpool
}

type claim struct {
	by holder
	// name is the start of the exact name's hash, line that of the item, and tries counts such claims.
	name        holder
	line, tries int32
}

// A sharer is an item that waits for its turn at some shared record.
type sharer struct {
	id       item.Hash
	identity item.Identity
	entry    spool.Ref
	shares   []share
}

// A share is a want at a destination whose records may be shared.
type share struct {
	want
	// has says that the item has that record already.
	has bool
	// mayRemake says that it only links to the record, and would make it again if it were gone.
	mayRemake bool
	// leaves lists the names of a record that the item has there, and that it now changes or gives up.
	leaves []want
	// made says that the item made that record. One that only links to it may yet be handed it while it waits.
	made bool
}

// scope is the same for all names that the destination may take for one record.
func (w *want) scope() item.Hash {
	if w.normalizedName == "" {
		return w.slot
	}
	return item.HashText(w.normalizedName)
}

// lookUpShares compares an item's shares with its tracking, and reports whether it must wait for other items.
func (k *keyChecker) lookUpShares(ctx context.Context, c *candidate) (waits bool, _ error) {
	if len(c.shares) == 0 {
		return false, nil
	}
	own, err := heldKeys(c.entry.Tracking)
	if err != nil {
		return false, err
	}
	for i := range c.shares {
		s := &c.shares[i]
		if by := s.keys.foreign.Get(s.slot); by != nobody {
			c.entry.Error = s.key.HeldByMigration(k.holders.otherOwners[by])
			return false, nil
		}
		if err := k.compareShare(ctx, c, s, own); err != nil {
			return false, err
		}
		free, err := k.isFree(ctx, c, s)
		if err != nil {
			return false, err
		}
		waits = waits || !free
	}
	return waits, nil
}

// compareShare sets has and leaves.
func (k *keyChecker) compareShare(ctx context.Context, c *candidate, s *share, own []*tracking.Record) error {
	t := s.key.Target
	wanted, err := item.Encode(s.key.Values)
	if err != nil {
		return err
	}
	for _, r := range own {
		for _, held := range t.HeldKeys(r) {
			if r.Destination != t.Name || held.Match != s.key.Match {
				continue
			}
			old := s.want
			if !bytes.Equal(held.Stored, wanted) {
				old, err = k.nameOfHeld(ctx, c, s, held.Stored)
				if err != nil {
					return err
				}
			}
			if old.slot == s.slot {
				// Under --force, a record that is gone is made again, which only one item may do.
				s.has, s.mayRemake = r.Exists() && !k.force, r.Linked && k.force
			} else if r.Made() || r.Linked {
				s.leaves, s.made = append(s.leaves, old), s.made || r.Made()
			}
		}
	}
	return nil
}

// nameOfHeld gives the want that a tracked key or match would be. It has the slot of the share if it is another spelling of that.
func (k *keyChecker) nameOfHeld(ctx context.Context, c *candidate, s *share, stored []byte) (want, error) {
	values, err := coord.DecodeKey(stored)
	if err != nil {
		return want{}, err
	}
	names, err := s.key.Target.Canonical(ctx, []item.Object{values})
	if err != nil {
		return want{}, err
	}
	held := k.newWant(c, s.keys, kindOf(s.key.Match), values, names[0].Text)
	held.key.Unused = false
	return held, nil
}

// isFree reports whether an item can go for a share now, whatever else is on its way.
func (k *keyChecker) isFree(ctx context.Context, c *candidate, s *share) (bool, error) {
	self, claimed := holderOf(c.id), k.sharers.claims.Get(s.scope())
	switch {
	case s.made:
		return false, nil
	case k.sharers.onlyLinks(s), claimed.by == self:
		return true, nil
	case s.mayRemake:
		return false, nil
	case claimed.by != nobody:
		// The items of a line are written one after another.
		return claimed.line > 0 && int(claimed.line) == c.entry.Line && claimed.name == holderOf(s.slot), nil
	}
	by, err := k.holders.tracked(ctx, s.keys, s.name)
	return by == nobody || by == self, err
}

func (ss *sharers) onlyLinks(s *share) bool { return s.has || ss.present.Get(s.slot) }

// grant lets an entry make the record of a share or, if it only links, tells it not to.
func (ss *sharers) grant(entry *events.Entry, id item.Hash, s *share, onlyLinks bool) {
	entry.Shared = entry.Shared || s.key.Target.Traits.FixedContent && ss.present.Get(s.slot)
	if onlyLinks {
		entry.Joins = append(entry.Joins, s.key.Target.Name)
		return
	}
	claimed := ss.claims.At(s.scope())
	if claimed.name != holderOf(s.slot) {
		claimed.tries = 0
	}
	*claimed = claim{holderOf(id), holderOf(s.slot), int32(entry.Line), claimed.tries + 1}
}

// serveSharers writes the waiting sharers in the middle of a scan if they are many. Later ones then find their records there.
func (d *discovery) serveSharers(ctx context.Context) error {
	if len(d.sharers.waiting) < max(minWaiting, d.position/16) {
		return nil
	}
	d.sharers.served = true
	return d.endPass(ctx)
}

func (ss *sharers) add(entry events.Entry, id item.Hash, shares []share) error {
	ref, err := ss.entries.put(entry)
	ss.waiting = append(ss.waiting, sharer{id, entry.Identity, ref, shares})
	return err
}
