package sim

import (
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// checkLiveness demands that every command ends, and with exit 0 if nothing stands in its way.
func (w *world) checkLiveness(c endedCommand) error {
	if errors.Is(c.err, errHung) {
		return violated(ruleLiveness, nil, "the command does not end")
	}
	if !c.mustSucceed || c.faulted || c.exit == exitOK {
		return nil
	}
	if w.deadlocked(c) || c.mixedRing() || w.keepsSaved(c) {
		return nil
	}
	if w.waitsForLater(c) || w.keepsSharedBytes() || w.refersToHolder(c) {
		return nil
	}
	return violated(ruleLiveness, w.rowWithException(), "nothing is in the way, and the "+c.Verb+" gives %s", c.counts())
}

// reliable reports whether the destination does what it says, and can always say what it did.
func (w *world) reliable() bool {
	return !w.traits.has("ignores", "keeps", "trashes", "untraceable") && len(w.store.rejected) == 0
}

// mustSucceed reports whether a command that meets no fault must end with exit 0.
func (w *world) mustSucceed(step Step) bool {
	overrides := step.has("--force") && !w.traits.has("unique", "matches")
	if !whole(step) || !w.reliable() || w.othersChanged && !overrides {
		return false
	}
	return step.Verb == "rollback" || w.fits(step.has("--prune")) && !w.meetsTheirs()
}

// fits reports whether the destination can hold the whole source, beside the records that stay.
func (w *world) fits(pruning bool) bool {
	var records []item.Object
	for _, id := range w.source.ids() {
		records = append(records, w.mapped(id))
	}
	for _, h := range w.orphans() {
		if r := w.store.rows[h.key]; !pruning && r != nil {
			records = append(records, r.fields)
		} else if !pruning {
			return false
		}
	}
	if w.keeps() && !w.traits.has("unique") {
		return !w.traits.has("matches") || !repeats(w.store.records(), "mail")
	}
	if !w.traits.has("assigns") && repeats(records, "key") {
		return false
	}
	// An item that has a record keeps it, so only a first run is sure to adopt those that match.
	adoptsByMatch := w.traits.has("matches") && len(w.tracking.items) == 0
	for _, r := range w.store.rows {
		if adoptsByMatch && len(w.store.withMail(r.fields["mail"])) > 1 {
			return false
		}
		adopted := slices.ContainsFunc(records, func(record item.Object) bool {
			// Under `keep`, a record that is linked to goes on having its own mail.
			return record["key"] == r.key() && (!w.keeps() || same(record["mail"], r.base["mail"]))
		})
		if r.base != nil && !adopted && !adoptsByMatch {
			records = append(records, r.base)
		}
	}
	return !w.traits.has("unique", "matches") || !repeats(records, "mail")
}

func repeats(records []item.Object, name string) bool {
	seen := map[any]bool{}
	for _, record := range records {
		if seen[record[name]] {
			return true
		}
		seen[record[name]] = true
	}
	return false
}
