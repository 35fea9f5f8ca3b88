package sim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// This file holds every case that the oracle does not judge, because no engine could decide it, and one known limit.
// A row that meets one gets an excuse, and a violation about that row then ends the schedule without failing it.
const (
	// An outage hides a record of someone else, and jetferry has no record that could show the outage.
	excuseFirstWrite = "a create during an outage, with no witness"
	// The 404 looks like the API's own, jetferry's own request may have caused it, and no record could show the outage.
	excuseOwnAbsence = "an absence in doubt, with no witness"
	// All records are gone, by the API's own word, and the user says with --force that this is so.
	excuseForcedAbsence = "--force during an outage that looks like an emptied destination"
	// The user asks with --force for the values before a run, at a key that others have used or emptied since.
	excuseForcedRevert = "a forced revert over what others did"
	// Jetferry has not seen what the destination fills by itself in a new record, so any field may be that.
	excuseUnseenFill = "a field filled in before the record was first read"
	// An unset field that keeps its value may have taken its default, and the user says with --force that it has.
	excuseForcedDefault = "a forced unset that is ignored"
	// To the item that held the key, the record is its own with edits, which --force writes over. Another item adopts it.
	excuseForcedMatch = "a forced run that matches a record of others at a reused key"
)

// sightings are what the API has shown jetferry during one command.
type sightings struct {
	// hidden gives the look of the 404 for each row that an outage hid.
	hidden map[string]string
	// deleted holds the keys whose delete was accepted.
	deleted map[string]bool
	// ownLook says that a read got the API's own 404.
	ownLook bool
}

// excuseHidden gives their excuses to the rows that an outage hid during a command.
func (w *world) excuseHidden(c played) {
	witnessed := func(s snapshot, key string) bool {
		return len(s.held(func(h holding) bool {
			return h.key != key && !h.record.State.MayBeAbsent() && w.store.rows[h.key] != nil && !w.seen.deleted[h.key]
		})) > 0
	}
	for _, r := range slices.Concat(w.store.sorted(), w.store.removed) {
		look, holders := w.seen.hidden[r.key()], c.before.holders(r.key())
		mayBeAbsent := w.seen.deleted[r.key()] || slices.ContainsFunc(holders, func(h holding) bool { return h.record.State.MayBeAbsent() })
		switch {
		case look == "":
		case len(holders) == 0 && !witnessed(c.before, r.key()):
			r.excuse = excuseFirstWrite
		case look == gatewayLook && w.lookShown:
		case c.has("--force"):
			r.excuse = excuseForcedAbsence
		case mayBeAbsent && !witnessed(c.before, r.key()):
			r.excuse = excuseOwnAbsence
		}
	}
}

// excuseWrite takes the row that a write is about to change, if there is one.
func (s *store) excuseWrite(r *row, request connector.Request) {
	if r != nil && r.released && request.Restore && request.Force {
		r.excuse = excuseForcedRevert
	}
	if r != nil && r.squats != "" && request.Force && s.traits.has("matches") && r.writer != "" && r.writer != request.Item {
		r.excuse = excuseForcedMatch
	}
	ignored := s.traits.value("ignores")
	if r != nil && request.Force && slices.Contains(request.Unset, ignored) && r.fields[ignored] != nil && !request.Final {
		r.excuse = excuseForcedDefault
	}
}

// excuseRecreate takes a row that a write has just made.
func (s *store) excuseRecreate(r *row, request connector.Request) {
	theirs := slices.ContainsFunc(s.graves, func(old *row) bool { return old.writer == request.Item && old.base != nil })
	if theirs && request.Restore && request.Force {
		r.excuse = excuseForcedRevert
	}
}

// excuseFill takes a row of which others have just set a field.
func (w *world) excuseFill(r *row, name string) {
	for _, h := range w.tracking.holders(r.key()) {
		if h.record.State.InDoubt() && h.record.Before == nil && h.record.Filled == nil && !h.record.Fields.Has(name) {
			r.excuse = excuseUnseenFill
		}
	}
}

// looksNormalised reports whether an update was ignored that would only have changed case, spaces
// or order. A destination that normalises the field gives the very same answers.
func (w *world) looksNormalised(r *row, name string, want any) bool {
	normalising := newStore(Step{Options: []string{"normalises"}})
	return name == w.traits.value("ignores") && same(normalising.normal(name, r.fields[name]), normalising.normal(name, want))
}

// excused gives a row that has an excuse, for violations that are about a whole command.
func (w *world) excused() (found *row) {
	for _, r := range w.store.sorted() {
		if r.excuse != "" {
			found = cmp.Or(found, r)
		}
	}
	return found
}

// rivalryOpen reports whether two items may hold one key for now. That a destination folds or
// reuses a key shows only in its reply to a write, so it takes a command that finishes to settle it.
func (w *world) rivalryOpen(c played, a, b holding) bool {
	settled := c.exit == exitOK && whole(c.Step) && a.record.Create == nil && b.record.Create == nil
	return w.traits.has("assigns") && !settled || w.foldsUnseen()
}

// takenUnseen reports whether an item may have changed another's record before any reply showed that they share
// a key, in a command that was cut off before it could put that right.
func (w *world) takenUnseen(c played) bool {
	return w.foldsUnseen() || w.traits.has("assigns") && c.has("--force") && !c.finished()
}

// foldsUnseen reports whether a command may have learnt too late that the API folds two keys into one.
func (w *world) foldsUnseen() bool {
	return w.traits.Verb == "api" && w.traits.has("folds") && w.unsettled
}

// predictable reports whether a plan can know what a command will do. It sends no write, so it
// cannot know what the destination would refuse, ignore, fold or assign, nor what became of an earlier create.
func (w *world) predictable(c played) bool {
	open := len(c.before.held(func(h holding) bool { return h.record.Create != nil })) > 0
	folds := w.traits.Verb == "api" && w.traits.has("folds")
	keyFreed := w.traits.has("assigns") && w.meddled
	return w.obedient() && !w.traits.has("unique") && !open && !folds && !keyFreed
}

// deadlocked reports whether all that failed was refused for a unique value that no order of writes frees. That is
// so where no call can carry all the records that exchange such values, and where a record that was there
// before cannot get its own value back, since the source has given that to another.
func (w *world) deadlocked(c played) bool {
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
func (c played) mixedRing() bool {
	return c.blocked() && slices.ContainsFunc(c.Causes, func(cause kv.Cause) bool { return cause.Category == item.Collision })
}

// keepsSaved reports whether all that failed was the undo of records that were there before and are gone, with no record
// left to show that the API is up. Saved values are never dropped on absence alone, even under --force.
func (w *world) keepsSaved(c played) bool {
	gone := w.tracking.held(func(h holding) bool { return h.record.Before != nil && w.store.rows[h.key] == nil })
	present := w.tracking.held(func(h holding) bool { return w.store.rows[h.key] != nil })
	return w.traits.Verb == "api" && c.exit == exitFailed && c.Failed <= len(gone) && len(present) == 0
}

// blocked reports whether items failed, and all for a unique value.
func (c played) blocked() bool {
	return c.exit == exitFailed && !slices.ContainsFunc(c.Causes, func(cause kv.Cause) bool { return !strings.Contains(cause.Message, mailTaken) })
}

// keepsDropped reports whether dropped fields stay, since `owned` tracks no fields.
func (w *world) keepsDropped() bool { return w.traits.has("owned") }

// opaque reports whether verify cannot tell an edit from a conversion, since `owned` tracks nothing of what was stored.
func (w *world) opaque() bool { return w.traits.has("owned") && w.traits.has("normalises", "folds") }
