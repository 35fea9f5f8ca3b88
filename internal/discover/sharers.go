package discover

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxCreates is how many items in a run may try to make one shared record. The others can then only link to it.
const maxCreates = 3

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

func (ss *sharers) add(entry events.Entry, id item.Hash, shares []share) error {
	ref, err := ss.entries.put(entry)
	ss.waiting = append(ss.waiting, sharer{id, entry.Identity, ref, shares})
	return err
}

// A sharingPass picks the sharers that can go together.
type sharingPass struct {
	sharers *sharers
	force   bool
	// holders has the present holders of each name.
	holders map[item.Hash]*coord.WantedKey
	// busy says, for each scope in use, whether one item has it to itself.
	busy map[item.Hash]bool
}

// queueSharers queues the waiting sharers that can go in one pass, which is at least the first. All must be settled.
func (d *discovery) queueSharers(ctx context.Context) error {
	ss := &d.sharers
	pass, err := d.newSharingPass(ctx)
	if err != nil {
		return err
	}
	var ready, left []sharer
	leaving := map[item.Identity][]share{}
	for _, s := range ss.waiting {
		pass.noteMade(s)
		if !pass.take(s) {
			left = append(left, s)
			continue
		}
		ready = append(ready, s)
		if slices.ContainsFunc(s.shares, func(one share) bool { return one.made }) {
			leaving[s.identity] = s.shares
		}
	}
	ss.waiting = left
	if len(leaving) > 0 {
		err := d.leader.HandOver(ctx, func(id item.Identity, r *tracking.Record) bool {
			return slices.ContainsFunc(leaving[id], func(s share) bool { return s.made && s.key.Target.Name == r.Destination })
		})
		if err != nil {
			return err
		}
	}
	for _, s := range ready {
		if err := d.disownGone(ctx, pass, s); err != nil {
			return err
		}
	}
	for _, s := range ready {
		if err := d.queueSharer(ctx, pass, s); err != nil {
			return err
		}
	}
	return nil
}

// disownGone keeps a record that --force makes again under its key from having two makers, either of which would delete it.
func (d *discovery) disownGone(ctx context.Context, pass *sharingPass, s sharer) error {
	for i := range s.shares {
		one := &s.shares[i]
		if !pass.force || one.key.Match || pass.onlyLinks(s.identity, one) {
			continue
		}
		for _, h := range pass.holders[one.slot].Holders {
			// The sharer may just have handed its own record to a holder.
			if h.Identity == s.identity || !h.Record.Made() && !one.made {
				continue
			}
			if err := d.leader.DisownIfGone(ctx, one.key.Target, h); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *discovery) queueSharer(ctx context.Context, pass *sharingPass, s sharer) error {
	ss := &d.sharers
	entry, err := ss.entries.get(s.entry)
	if err != nil {
		return err
	}
	for i := range s.shares {
		one := &s.shares[i]
		ss.grant(&entry, s.id, one, !pass.busy[one.scope()] || pass.onlyLinks(s.identity, one))
		for _, old := range one.leaves {
			*ss.present.At(old.slot) = ss.present.Get(old.slot) && !one.made
		}
	}
	return d.leader.Add(ctx, entry)
}

// newSharingPass finds out from tracking which of the wanted records are there.
func (d *discovery) newSharingPass(ctx context.Context) (*sharingPass, error) {
	ss := &d.sharers
	pass := &sharingPass{sharers: ss, force: d.opts.Force, holders: map[item.Hash]*coord.WantedKey{}, busy: map[item.Hash]bool{}}
	var wants []*want
	var keys []*coord.WantedKey
	add := func(w *want) {
		if pass.holders[w.slot] == nil {
			pass.holders[w.slot] = &w.key
			wants, keys = append(wants, w), append(keys, &w.key)
		}
	}
	for _, s := range ss.waiting {
		for i := range s.shares {
			add(&s.shares[i].want)
			for j := range s.shares[i].leaves {
				add(&s.shares[i].leaves[j])
			}
		}
	}
	if err := d.m.FindHolders(ctx, keys, []*definition.Migration{d.def}); err != nil {
		return nil, err
	}
	for _, w := range wants {
		*ss.present.At(w.slot) = slices.ContainsFunc(w.key.Holders, func(h coord.KeyHolder) bool {
			// Under --force, only an item of this run shows that the record is there.
			seen := !pass.force || ss.claims.Get(w.scope()).by == holderOf(idOf(h.Identity))
			return seen && h.Record.Exists() && !h.Unproven && h.ReadFailure == nil
		})
	}
	return pass, nil
}

// onlyLinks reports whether an item may not make the record of a share, since that is there, may be, or cannot be made.
func (pass *sharingPass) onlyLinks(id item.Identity, s *share) bool {
	claimed := pass.sharers.claims.Get(s.scope())
	if pass.sharers.onlyLinks(s) || claimed.name == holderOf(s.slot) && claimed.tries >= maxCreates {
		return true
	}
	return !pass.force && slices.ContainsFunc(pass.holders[s.slot].Holders, func(h coord.KeyHolder) bool {
		return h.Identity != id && h.Record.State.InDoubt()
	})
}

// noteMade finds out whether a sharer has been handed a record that it is to leave.
func (pass *sharingPass) noteMade(s sharer) {
	for i := range s.shares {
		one := &s.shares[i]
		for _, old := range one.leaves {
			one.made = one.made || slices.ContainsFunc(pass.holders[old.slot].Holders, func(h coord.KeyHolder) bool {
				return h.Identity == s.identity && h.Record.Made()
			})
		}
	}
}

// take reports whether a sharer fits in the pass, and if so marks its names as in use.
func (pass *sharingPass) take(s sharer) bool {
	needs := map[item.Hash]bool{}
	for i := range s.shares {
		one := &s.shares[i]
		needs[one.scope()] = !pass.onlyLinks(s.identity, one)
		for _, old := range one.leaves {
			needs[old.scope()] = needs[old.scope()] || one.made
		}
	}
	for scope, alone := range needs {
		if taken, inUse := pass.busy[scope]; inUse && (alone || taken) {
			return false
		}
	}
	maps.Copy(pass.busy, needs)
	return true
}
