package coord

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Only the retries show whether a blocked item stays. Until then, the undos of what it refers to are postponed.

// An undoResult is what has become of an item's undo.
type undoResult int

const (
	undoFailed undoResult = iota
	undoBlocked
	undoDone
)

func undoResultOf(t *tracking.Item) undoResult {
	switch {
	case t == nil || t.Error == nil:
		return undoDone
	case t.Error.Blocked:
		return undoBlocked
	}
	return undoFailed
}

// A blockedReferrer is an item whose undo was blocked at first, with the result of the latest try.
type blockedReferrer struct {
	identity item.Identity
	result   undoResult
}

// holdBackReferred makes all that an item refers to wait, and what those refer to in turn.
func (u *InUse) holdBackReferred(id item.Identity) {
	for queue := []item.Identity{id}; len(queue) > 0; queue = queue[1:] {
		for _, referred := range u.undone[queue[0]].refers {
			if undone := u.undone[referred]; undone != nil && undone.deletes && undone.waitsFor == "" {
				undone.waitsFor = queue[0]
				queue = append(queue, referred)
			}
		}
	}
}

// waits reports whether an item's undo has to be postponed.
func (u *InUse) waits(id item.Identity) bool {
	return u != nil && u.undone[id] != nil && u.undone[id].waitsFor != "" && u.undone[id].kept == nil
}

// postpone puts an undo aside if it has to wait, and reports that.
func (u *InUse) postpone(undo *Undo) bool {
	if undo.Row > 0 || !u.waits(undo.Identity) {
		return false
	}
	u.postponed = append(u.postponed, *undo)
	if l := u.leader; !slices.Contains(l.postponing, u) {
		l.postponing = append(l.postponing, u)
	}
	return true
}

// Postponed lists the items whose undo waits for a blocked one.
func (l *Leader) Postponed() (ids []item.Identity) {
	for _, u := range l.postponing {
		for _, undo := range u.postponed {
			ids = append(ids, undo.Identity)
		}
	}
	return ids
}

// noteRetried takes in a change to tracking that a retry may have made.
func (l *Leader) noteRetried(change kv.Change) {
	for _, u := range l.postponing {
		if referrer := u.blocked[change.Token]; referrer != nil {
			referrer.result = undoResultOf(change.Tracking)
		}
	}
}

// release takes out the postponed undos that need not wait any more.
func (u *InUse) release() (released []Undo) {
	for _, undone := range u.undone {
		undone.waitsFor = ""
	}
	for token, referrer := range u.blocked {
		if referrer.result == undoBlocked {
			u.holdBackReferred(referrer.identity)
			continue
		}
		if referrer.result != undoDone {
			u.keepAllReferred(referrer.identity)
		}
		delete(u.blocked, token)
	}
	postponed := u.postponed
	u.postponed = nil
	for _, undo := range postponed {
		if !u.postpone(&undo) {
			released = append(released, undo)
		}
	}
	return released
}

// addPostponed queues the undos whose referrers have gone or, if there are none, fails the rest. It reports whether it has queued any.
func (l *Leader) addPostponed(ctx context.Context) (added bool, _ error) {
	// Whoever has called RetryBlocked has yet to see the changes of its pass.
	defer func(began kv.Position) { l.passBegan = began }(l.passBegan)
	for _, u := range l.postponing {
		if released := u.release(); released != nil {
			return true, l.AddUndos(ctx, undosOf(released), true, u)
		}
	}
	for _, u := range l.postponing {
		for i, undo := range u.postponed {
			if undo.again {
				continue
			}
			// It fails as blocked and stays postponed, since a later RetryBlocked may yet free its referrer.
			undo.Error = u.stillReferred(l.Migration.Name, u.undone[undo.Identity].waitsFor)
			undo.Error.Blocked = true
			if err := l.Add(ctx, undo.entry()); err != nil {
				return false, err
			}
			u.postponed[i].again, u.postponed[i].Tracking, added = true, nil, true
		}
	}
	return added, nil
}

// retriable lists the blocked items that are not postponed.
func (l *Leader) retriable() []*tracking.Item {
	postponed := map[item.Identity]bool{}
	for _, id := range l.Postponed() {
		postponed[id] = true
	}
	return slices.DeleteFunc(l.Blocked(), func(t *tracking.Item) bool { return postponed[t.Identity] })
}

func undosOf(list []Undo) Undos {
	return func(each func(Undo) error) error {
		for _, undo := range list {
			if err := each(undo); err != nil {
				return err
			}
		}
		return nil
	}
}
