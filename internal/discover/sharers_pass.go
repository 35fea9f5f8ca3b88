package discover

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A sharingPass picks the sharers that can go together.
type sharingPass struct {
	sharers *sharers
	force   bool
	// holders has the present holders of each name.
	holders map[item.Hash]*coord.WantedKey
	// inDoubt has those of them whose request about the record may or may not have landed.
	inDoubt map[item.Hash][]item.Identity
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
	ready, left := pass.pick(ss.waiting)
	leaving := map[item.Identity][]share{}
	for _, s := range ready {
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
			if _, err := d.leader.DisownIfGone(ctx, one.key.Target, h); err != nil {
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
	pass := &sharingPass{
		sharers: ss, force: d.opts.Force,
		holders: map[item.Hash]*coord.WantedKey{}, inDoubt: map[item.Hash][]item.Identity{}, busy: map[item.Hash]bool{},
	}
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
		if err := d.noteDoubts(ctx, pass, w); err != nil {
			return nil, err
		}
		*ss.present.At(w.slot) = slices.ContainsFunc(w.key.Holders, func(h coord.KeyHolder) bool {
			// Under --force, only an item of this run shows that the record is there.
			seen := !pass.force || ss.claims.Get(w.scope()).by == holderOf(idOf(h.Identity))
			return seen && h.Record.Exists() && !h.Unproven && h.ReadFailure == nil
		})
	}
	return pass, nil
}

// noteDoubts lists the holders that are in doubt about a record. A rollback's delete that has landed is in doubt no more.
func (d *discovery) noteDoubts(ctx context.Context, pass *sharingPass, w *want) (err error) {
	for _, h := range w.key.Holders {
		gone := false
		if h.Record.State == tracking.Deleting {
			gone, err = d.leader.DisownIfGone(ctx, w.key.Target, h)
		}
		if err != nil {
			return err
		}
		if h.Record.State.InDoubt() && !gone {
			pass.inDoubt[w.slot] = append(pass.inDoubt[w.slot], h.Identity)
		}
	}
	return nil
}

// onlyLinks reports whether an item may not make the record of a share, since that is there, may be, or cannot be made.
func (pass *sharingPass) onlyLinks(id item.Identity, s *share) bool {
	claimed := pass.sharers.claims.Get(s.scope())
	if pass.sharers.onlyLinks(s) || claimed.name == holderOf(s.slot) && claimed.tries >= maxCreates {
		return true
	}
	return !pass.force && slices.ContainsFunc(pass.inDoubt[s.slot], func(other item.Identity) bool { return other != id })
}

// pick gives the sharers of the pass. One that wants a record which another has in doubt goes after that one, unless all do.
func (pass *sharingPass) pick(waiting []sharer) (ready, left []sharer) {
	waits := map[item.Identity]bool{}
	for _, s := range waiting {
		waits[s.identity] = true
	}
	yields := func(s sharer) bool {
		return slices.ContainsFunc(s.shares, func(one share) bool {
			return slices.ContainsFunc(pass.inDoubt[one.slot], func(id item.Identity) bool { return id != s.identity && waits[id] })
		})
	}
	allYield := !slices.ContainsFunc(waiting, func(s sharer) bool { return !yields(s) })
	for _, s := range waiting {
		pass.noteMade(s)
		if (allYield || !yields(s)) && pass.take(s) {
			ready = append(ready, s)
		} else {
			left = append(left, s)
		}
	}
	return ready, left
}

// noteMade finds out whether a sharer leaves a record that it made, or that it has been handed since.
func (pass *sharingPass) noteMade(s sharer) {
	for i := range s.shares {
		one := &s.shares[i]
		// Reading has shown whether a key that is spelt otherwise reaches the same record.
		one.leaves = slices.DeleteFunc(one.leaves, func(old want) bool {
			return old.scope() == one.scope() && slices.ContainsFunc(pass.holders[one.slot].Holders, func(h coord.KeyHolder) bool {
				key, _ := item.Encode(old.key.Values) // It came from tracking.
				return h.Identity == s.identity && !h.Unproven && h.ReadFailure == nil && bytes.Equal(h.Record.Key, key)
			})
		})
		one.made = one.made && len(one.leaves) > 0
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
