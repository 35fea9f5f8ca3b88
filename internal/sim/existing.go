package sim

import (
	"cmp"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// keeps reports whether the destination has `existing: keep`, so that items may share a record.
func (w *world) keeps() bool { return w.traits.value("existing") == "keep" }

// isNamedBy reports whether a row is the one that a mapped record would find in its place.
func (w *world) isNamedBy(r *row, record item.Object) bool {
	if w.traits.has("assigns") {
		return w.traits.has("matches", "names") && same(r.fields["mail"], record["mail"])
	}
	return r.key() == record["key"]
}

// judgeExisting demands that under `keep` and `fail` no write or delete reaches a record of others.
func (s *store) judgeExisting(r *row) {
	if s.traits.has("existing") && r != nil && r.base != nil {
		s.breach(ruleExisting, r.key(), "the record %s was there before jetferry, and is changed", r.key())
	}
}

// judgeDouble demands that under `keep` no write gives a second record the values by which items find theirs.
func (s *store) judgeDouble(r *row, request connector.Request) {
	mail := request.Record["mail"]
	gains := r == nil || !same(r.fields["mail"], mail)
	if others := s.withMail(mail); s.traits.value("existing") == "keep" && s.traits.has("matches") && !s.traits.has("unique") && gains && len(others) > 0 {
		s.breach(ruleExisting, others[0].key(), "item %s doubles the record %s", request.Item, others[0].key())
	}
}

// markPassedOnRows marks the rows that another item shares with, or has taken over from their writer.
func (w *world) markPassedOnRows() {
	for _, h := range w.tracking.all() {
		// A row that others have deleted can be handed over too.
		r := cmp.Or(w.store.rows[h.key], w.store.gone[h.item.Identity])
		if w.keeps() && r != nil && r.writer != "" && r.writer != h.item.Identity {
			r.shared, r.passedOn = true, r.passedOn || !h.record.Linked
		}
	}
}

// checkLinks demands that jetferry deletes no record to which an item links.
func (w *world) checkLinks(endedCommand) error {
	for _, r := range w.store.removed {
		for _, h := range w.tracking.holders(r.key()) {
			if h.record.Linked && w.store.rows[r.key()] == nil {
				return violated(ruleExisting, r, "the record %s was deleted while item %s links to it", r.key(), h.item.Identity)
			}
		}
	}
	return nil
}

// checkSharer is checkItem for an item that need not have written its record.
func (w *world) checkSharer(id int, r *row, rewritten bool) error {
	switch {
	case r != nil && (w.isNamedBy(r, w.mapped(id)) || w.changedUnderLink(r)):
		return nil
	case w.store.gone[identity(id)] != nil && !rewritten:
		return nil
	case r == nil:
		return violated(ruleMapped, w.store.gone[identity(id)], "item %d links to no record", id)
	}
	return violated(ruleMapped, r, "item %d links to the record %s, which is not the one that it names", id, r.key())
}

// meetsTheirs reports whether an item names a record of others that it may neither write nor link to.
func (w *world) meetsTheirs() bool {
	if w.keeps() || !w.traits.has("existing", "uploads") {
		return false
	}
	return slices.ContainsFunc(w.source.ids(), func(id int) bool { return w.namesTheirs(id) })
}

func (w *world) namesTheirs(id int) bool {
	want := w.mapped(id)
	return slices.ContainsFunc(w.store.sorted(), func(r *row) bool { return r.base != nil && w.isNamedBy(r, want) })
}
