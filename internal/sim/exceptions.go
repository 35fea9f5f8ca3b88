package sim

import (
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// This file holds every case that the oracle does not judge, because no engine could decide it, and one known limit.
// A row that meets one is marked with it. A violation about that row then ends the schedule without failing it.
const (
	// An outage hides a record of someone else, and jetferry has no record that could show the outage.
	exceptionFirstWrite = "a create during an outage, with no witness"
	// The 404 looks like the API's own, jetferry's own request may have caused it, and no record could show the outage.
	exceptionOwnAbsence = "an absence in doubt, with no witness"
	// All records are gone, by the API's own word, and the user says with --force that this is so.
	exceptionForcedAbsence = "--force during an outage that looks like an emptied destination"
	// The user asks with --force for the values before a run, at a key that others have used or emptied since.
	exceptionForcedRevert = "a forced revert over what others did"
	// Jetferry has not seen what the destination fills by itself in a new record, so any field may be that.
	exceptionUnseenFill = "a field filled in before the record was first read"
	// An unset field that keeps its value may have taken its default, and the user says with --force that it has.
	exceptionForcedDefault = "a forced unset that is ignored"
	// To the item that held the key, the record is its own with edits, which --force writes over. Another item adopts it.
	exceptionForcedMatch = "a forced run that matches a record of others at a reused key"
)

// apiReplies are what the API has shown jetferry during one command.
type apiReplies struct {
	// hidden gives the kind of 404 for each row that an outage hid.
	hidden map[string]string
	// deleted holds the keys whose delete was accepted.
	deleted map[string]bool
	// own404 says that a read got the API's own 404.
	own404 bool
}

// markHiddenRows marks the rows that an outage hid during a command, where jetferry could not have known.
func (w *world) markHiddenRows(c endedCommand) {
	witnessed := func(s snapshot, key string) bool {
		return len(s.held(func(h trackedRecord) bool {
			return h.key != key && !h.record.State.MayBeAbsent() && w.store.rows[h.key] != nil && !w.replies.deleted[h.key]
		})) > 0
	}
	for _, r := range slices.Concat(w.store.sorted(), w.store.removed) {
		absence, holders := w.replies.hidden[r.key()], c.before.holders(r.key())
		mayBeAbsent := w.replies.deleted[r.key()] || slices.ContainsFunc(holders, func(h trackedRecord) bool { return h.record.State.MayBeAbsent() })
		switch {
		case absence == "":
		case len(holders) == 0 && !witnessed(c.before, r.key()):
			r.exception = exceptionFirstWrite
		case absence == gatewayAbsence && w.own404Known:
		case c.has("--force"):
			r.exception = exceptionForcedAbsence
		case mayBeAbsent && !witnessed(c.before, r.key()):
			r.exception = exceptionOwnAbsence
		}
	}
}

// markWrittenRow marks the row that a forced write is about to change, if an exception applies. r is nil for a create.
func (s *store) markWrittenRow(r *row, request connector.Request) {
	if r == nil || !request.Force {
		return
	}
	if r.givenUp && request.Restore {
		r.exception = exceptionForcedRevert
	}
	writtenByAnother := r.writer != "" && r.writer != request.Item
	if r.keyHeldBy != "" && s.traits.has("matches") && writtenByAnother {
		r.exception = exceptionForcedMatch
	}
	ignored := s.traits.value("ignores")
	if slices.Contains(request.Unset, ignored) && r.fields[ignored] != nil && !request.Final {
		r.exception = exceptionForcedDefault
	}
}

// markRecreatedRow marks a row that a write has just made, if an exception applies.
func (s *store) markRecreatedRow(r *row, request connector.Request) {
	theirs := slices.ContainsFunc(s.deletedByOthers, func(old *row) bool { return old.writer == request.Item && old.base != nil })
	if theirs && request.Restore && request.Force {
		r.exception = exceptionForcedRevert
	}
}

// markFilledRow marks a row of which others have just set a field, if an exception applies.
func (w *world) markFilledRow(r *row, name string) {
	for _, h := range w.tracking.holders(r.key()) {
		neverRead := h.record.State.InDoubt() && h.record.Before == nil && h.record.Filled == nil
		if neverRead && !h.record.Fields.Has(name) {
			r.exception = exceptionUnseenFill
		}
	}
}

// looksNormalised reports whether an update was ignored that would only have changed case, spaces
// or order. A destination that normalises the field gives the very same answers.
func (w *world) looksNormalised(r *row, name string, want any) bool {
	normalising := newStore(Step{Options: []string{"normalises"}})
	return name == w.traits.value("ignores") && same(normalising.normal(name, r.fields[name]), normalising.normal(name, want))
}

// rowWithException gives a row that has an exception, for violations that are about a whole command.
func (w *world) rowWithException() *row {
	for _, r := range w.store.sorted() {
		if r.exception != "" {
			return r
		}
	}
	return nil
}

// mayShareKey reports whether two items may hold one key for now. That a destination folds or
// reuses a key shows only in its reply to a write, so it takes a command that finishes to settle it.
func (w *world) mayShareKey(c endedCommand, a, b trackedRecord) bool {
	settled := c.exit == exitOK && whole(c.Step) && a.record.Create == nil && b.record.Create == nil
	return w.traits.has("assigns") && !settled || w.foldsUnseen()
}

// takenOverUnseen reports whether an item may have changed another's record before any reply showed that they share
// a key, in a command that was cut off before it could put that right.
func (w *world) takenOverUnseen(c endedCommand) bool {
	return w.foldsUnseen() || w.traits.has("assigns") && c.has("--force") && !c.finished()
}

// foldsUnseen reports whether a command may have learnt too late that the API folds two keys into one.
func (w *world) foldsUnseen() bool {
	return w.traits.Verb == "api" && w.traits.has("folds") && w.faultSinceCleanRun
}

// predictable reports whether a plan can know what a command will do. It sends no write, so it
// cannot know what the destination would refuse, ignore, fold, assign or give `stored`, nor what became of an earlier create.
func (w *world) predictable(c endedCommand) bool {
	open := len(c.before.held(func(h trackedRecord) bool { return h.record.Create != nil })) > 0
	folds := w.traits.Verb == "api" && w.traits.has("folds")
	keyFreed := w.traits.has("assigns") && w.othersChanged
	remembers := w.traits.has("normalises") && w.traits.has("refers", "mirrored")
	return w.reliable() && !w.traits.has("unique") && !open && !remembers && !folds && !keyFreed
}

// deadlocked reports whether every failure is about a unique value that no order of writes can free. Either
// records exchange such values and no single call carries them all, or a record that was there before
// cannot get its own value back, because the source has given it to another.
func (w *world) deadlocked(c endedCommand) bool {
	if !c.blocked() {
		return false
	}
	for _, r := range w.store.rows {
		holder := w.store.withMail(r.base["mail"])
		if c.Verb == "run" && len(holder) > 0 && holder[0] != r {
			return true
		}
	}
	return w.traits.Verb == "api" || w.traits.has("batch")
}

// mixedRing reports whether items wait for each other's keys and unique values together. That is the known limit.
func (c endedCommand) mixedRing() bool {
	return c.blocked() && slices.ContainsFunc(c.Causes, func(cause kv.Cause) bool { return cause.Category == item.Collision })
}

// keepsSaved reports whether all that failed was the undo of records that were there before and are gone, with no record
// left to show that the API is up. Saved values are never dropped on absence alone, even under --force.
func (w *world) keepsSaved(c endedCommand) bool {
	gone := w.tracking.held(func(h trackedRecord) bool { return h.record.Before != nil && w.store.rows[h.key] == nil })
	present := w.tracking.held(func(h trackedRecord) bool { return w.store.rows[h.key] != nil })
	return w.traits.Verb == "api" && c.exit == exitFailed && c.Failed <= len(gone) && len(present) == 0
}

// blocked reports whether items failed, and all for a unique value.
func (c endedCommand) blocked() bool {
	return c.exit == exitFailed && !slices.ContainsFunc(c.Causes, func(cause kv.Cause) bool { return !strings.Contains(cause.Message, mailTaken) })
}

// keepsDropped reports whether dropped fields stay, since `owned` tracks no fields.
func (w *world) keepsDropped() bool { return w.traits.has("owned") }

// verifyCannotCompare reports whether verify cannot tell an edit from a conversion, since `owned` tracks nothing of what was stored.
func (w *world) verifyCannotCompare() bool {
	return w.traits.has("owned") && w.traits.has("normalises", "folds")
}

// waitsForLater reports whether items of an ordered run have failed where the order rules out that each moves after the holder of its key or unique value.
func (w *world) waitsForLater(c endedCommand) bool {
	return c.exit == exitFailed && w.underWay.stuck
}

// keepsSharedBytes reports whether an item has failed for new bytes, which would have a record deleted that other items link to.
func (w *world) keepsSharedBytes() bool {
	return w.traits.value("uploads") == "once" && len(w.tracking.held(func(h trackedRecord) bool {
		r := w.store.rows[h.key]
		return h.item.Error != nil && strings.Contains(h.item.Error.Message, "other items link") && r != nil && r.shared && r.content != w.store.files.of(w.mapped(idOf(h.item.Identity)))
	})) > 0
}

// changedUnderLink reports whether the maker of a record that the API once named for an item has given it another mail since.
// With no `match`, jetferry does not know by which field items share it.
func (w *world) changedUnderLink(r *row) bool {
	return w.traits.has("names") && !w.traits.has("matches") && r.mailChanged
}

// rowHiddenWithException gives a row that an outage hid where jetferry could not have known, so that any write may have gone wrong.
func (w *world) rowHiddenWithException() *row {
	for _, r := range slices.Concat(w.store.sorted(), w.store.removed) {
		if r.exception != "" && w.replies.hidden[r.key()] != "" {
			return r
		}
	}
	return nil
}

// bytesInDoubt reports whether a fault may have kept jetferry from seeing that an upload landed.
func (w *world) bytesInDoubt() bool { return w.underWay.inDoubt }

// refersToHolder reports whether an item wants the key or the unique value of an orphan that a record still refers to.
// The orphan is not pruned before its referrers are written, which may have to wait for that item.
func (w *world) refersToHolder(c endedCommand) bool {
	return c.has("--prune") && slices.ContainsFunc(w.orphans(), func(h trackedRecord) bool {
		referred := slices.ContainsFunc(c.before.items, func(t *tracking.Item) bool { return slices.Contains(t.Refers, h.item.Identity) })
		return referred && slices.ContainsFunc(w.source.ids(), func(id int) bool { return w.holds(idOf(h.item.Identity), w.mapped(id)) })
	})
}
