package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// InUse keeps a prune or a rollback from deleting a record that a remaining one refers to, since not every destination has foreign keys.
//
// Pass each of the migration's items to Undoes or Remains, call Find, and give it to AddUndos. A nil InUse keeps nothing.
type InUse struct {
	leader *Leader
	// override is the flag that deletes such a record all the same.
	override string
	undone   map[item.Identity]*undoneItem
	// referrers gives a remaining item of the migration for each item to which one refers.
	referrers map[item.Identity]item.Identity
	// wants has the keys that no dependent may hold, and owners the item of each.
	wants  []*WantedKey
	owners []item.Identity
	// queued holds, by token, the items of the current pass that refer to others.
	queued map[string]item.Identity
	// blocked holds, by token, those whose undo was blocked and is tried again. postponed has the undos that wait for them.
	blocked   map[string]*blockedReferrer
	postponed []Undo
}

type undoneItem struct {
	refers  []item.Identity
	deletes bool
	// waitsFor is an item that refers to it and is blocked, or waits itself.
	waitsFor item.Identity
	// kept is nil unless the item has to stay.
	kept *item.Failure
}

// InUse starts a search for the records that are in use.
func (l *Leader) InUse(override string) *InUse {
	return &InUse{
		leader: l, override: override,
		undone: map[item.Identity]*undoneItem{}, referrers: map[item.Identity]item.Identity{},
		queued: map[string]item.Identity{}, blocked: map[string]*blockedReferrer{},
	}
}

// Remains notes an item that is not undone.
func (u *InUse) Remains(t *tracking.Item) {
	if len(t.Held()) == 0 {
		return
	}
	for _, id := range t.Refers {
		u.referrers[id] = t.Identity
	}
}

// Undoes notes an item that is undone, with the records that go back to how they were before jetferry.
func (u *InUse) Undoes(t *tracking.Item, records []*tracking.Record) error {
	m, run := u.leader.Migration, u.leader.Run
	undone := &undoneItem{refers: t.Refers}
	u.undone[t.Identity] = undone
	for _, r := range records {
		undone.deletes = undone.deletes || r.Before == nil
		// The saved values of a dependent that stays may be this migration's, and would outlast the original ones.
		exclusive := r.Before == nil || run.Whole && !r.Linked
		target := m.Target(r.Destination)
		if !exclusive || target == nil || r.Key == nil || !target.HasDependents() {
			continue
		}
		key, err := DecodeKey(r.Key)
		if err != nil {
			return err
		}
		u.wants, u.owners = append(u.wants, &WantedKey{Target: target, Values: key}), append(u.owners, t.Identity)
	}
	return nil
}

// Find decides which items stay. It reads the tracking of dependents, and passes over the references of the items that overlooks names.
func (u *InUse) Find(ctx context.Context, dependents []*definition.Migration, overlooks func(*definition.Migration, *tracking.Item) bool) error {
	m := u.leader.Migration
	shares, err := u.leader.findShares(ctx)
	if err != nil {
		return err
	}
	for _, s := range shares {
		for _, linker := range s.linkers {
			// A shared record is deleted with the last of its items.
			if undone := u.undone[linker.Identity]; undone != nil {
				undone.deletes = true
			}
		}
	}
	for _, def := range dependents {
		if err := u.findReferred(ctx, def, overlooks); err != nil {
			return err
		}
	}
	for id, referrer := range u.referrers {
		u.keepReferred(id, m.Name, referrer)
	}
	return u.findShared(ctx)
}

func (u *InUse) findReferred(ctx context.Context, def *definition.Migration, overlooks func(*definition.Migration, *tracking.Item) bool) error {
	dependent, _, err := u.leader.Migration.OpenOther(ctx, def)
	if err != nil {
		return err
	}
	var byUse map[string]item.Identity
	return dependent.Store.Glance(ctx, func(change kv.Change) error {
		t := change.Tracking
		if t.Uses == nil || len(t.Held()) == 0 || overlooks != nil && overlooks(def, t) {
			return nil
		}
		if byUse == nil {
			byUse = make(map[string]item.Identity, len(u.undone))
			for id := range u.undone {
				byUse[tracking.Use(u.leader.Migration.Name, id.Token())] = id
			}
		}
		for _, use := range t.Uses {
			if id, undone := byUse[use]; undone {
				u.keepReferred(id, def.Name, t.Identity)
			}
		}
		return nil
	})
}

// findShared keeps the items whose record a dependent holds too.
func (u *InUse) findShared(ctx context.Context) error {
	m := u.leader.Migration
	if err := m.FindHolders(ctx, u.wants, m.Def.Dependents()); err != nil {
		return err
	}
	for i, w := range u.wants {
		if len(w.Holders) > 0 {
			u.keep(u.owners[i], item.Fail(item.Conflict, "item %s of %s has written to the record %s too; prune or roll back that item first. %s undoes it all the same",
				w.Holders[0].Identity, w.Holders[0].Migration, item.Preview(w.Values), u.override))
		}
	}
	u.wants, u.owners = nil, nil
	return nil
}

// keepReferred keeps an item for the sake of one that refers to it, if its undo would delete a record.
func (u *InUse) keepReferred(id item.Identity, migration string, referrer item.Identity) {
	if undone := u.undone[id]; undone != nil && undone.deletes && undone.kept == nil {
		u.keep(id, u.stillReferred(migration, referrer))
	}
}

func (u *InUse) stillReferred(migration string, referrer item.Identity) *item.Failure {
	return item.Fail(item.Conflict, "records of %s still refer to it, such as that of item %s; %s removes it all the same",
		migration, item.Shorten(string(referrer), 100), u.override)
}

// keep makes an item stay, and with it all that it refers to.
func (u *InUse) keep(id item.Identity, failure *item.Failure) {
	u.undone[id].kept = failure
	for queue := []item.Identity{id}; len(queue) > 0; queue = queue[1:] {
		for _, referred := range u.undone[queue[0]].refers {
			if undone := u.undone[referred]; undone != nil && undone.deletes && undone.kept == nil {
				undone.kept = u.stillReferred(u.leader.Migration.Name, queue[0])
				queue = append(queue, referred)
			}
		}
	}
}

// Kept gives the failure of an item that has to stay, or nil.
func (u *InUse) Kept(id item.Identity) *item.Failure {
	if u == nil || u.undone[id] == nil {
		return nil
	}
	return u.undone[id].kept
}

// apply gives the undo of an item that has to stay its failure.
func (u *InUse) apply(undo *Undo) {
	if failure := u.Kept(undo.Identity); failure != nil && undo.Row == 0 {
		undo.Stays, undo.Error = true, failure
	}
}

// noteQueued has endUndoPass look at what becomes of an undo.
func (u *InUse) noteQueued(undo *Undo) {
	if u != nil && undo.Row == 0 && u.undone[undo.Identity] != nil && u.undone[undo.Identity].refers != nil {
		u.queued[undo.Identity.Token()] = undo.Identity
	}
}

// noteUnlinked forgets the references of an item, which are now null.
func (u *InUse) noteUnlinked(id item.Identity) {
	if u != nil && u.undone[id] != nil {
		u.undone[id].refers = nil
	}
}

// endUndoPass ends a pass of undos, and keeps the items that those which failed refer to.
func (l *Leader) endUndoPass(ctx context.Context, u *InUse) error {
	if u == nil || len(u.queued) == 0 {
		return l.EndPass(ctx, nil)
	}
	// A failure of `rollback --run` may leave tracking unchanged, so an item stays unless a change says otherwise.
	results := map[string]undoResult{}
	err := l.EndPass(ctx, func(change kv.Change) error {
		if u.queued[change.Token] != "" {
			results[change.Token] = undoResultOf(change.Tracking)
		}
		return nil
	})
	for token, id := range u.queued {
		switch result := results[token]; {
		case result == undoBlocked && l.Run.Retries:
			u.blocked[token] = &blockedReferrer{id, result}
			u.holdBackReferred(id)
		case result != undoDone:
			u.keepAllReferred(id)
		}
	}
	clear(u.queued)
	return err
}

// keepAllReferred keeps what an item refers to, since its undo has failed.
func (u *InUse) keepAllReferred(id item.Identity) {
	for _, referred := range u.undone[id].refers {
		u.keepReferred(referred, u.leader.Migration.Name, id)
	}
}
