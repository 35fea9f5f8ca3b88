package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// theirValue gives a value that no source has, and that the destination stores as it is.
func (s *store) theirValue(name string) any {
	text := fmt.Sprint("THEIRS", s.changes)
	if name == "tags" {
		return []any{text}
	}
	return text
}

// othersMake adds a record of someone else, unless its key or its unique value is taken.
func (w *world) othersMake(step Step) {
	s, key := w.store, w.store.keyOf(item.Object{"key": step.Args[0]})
	mail := cmp.Or(step.value("mail"), s.theirValue("mail").(string))
	if w.traits.has("unique") && len(s.withMail(mail)) > 0 {
		return
	}
	if w.traits.has("assigns") {
		key = s.assignKey()
	}
	if s.rows[key] != nil {
		return
	}
	r := s.insert(key)
	r.fields["name"], r.fields["mail"] = s.theirValue("name"), mail
	if step.has("note") {
		r.fields["note"] = s.theirValue("note")
	}
	s.touch(r)
	r.givenUp = w.tracking.givenUp(key)
	r.renamed = true
	holders := w.tracking.writers(key)
	if len(holders) == 0 {
		r.base = maps.Clone(r.fields)
		return
	}
	// Under a key that jetferry holds, a new record is an edit of the old.
	w.othersChanged, r.keyHeldBy = true, holders[0].item.Identity
	for _, old := range s.deletedByOthers {
		if old.key() == key && (old.writer != "" || holders[0].record.Before != nil) {
			r.base = maps.Clone(old.base)
		}
	}
	for _, name := range r.names() {
		r.protect(name)
	}
}

// othersEdit changes or fills in a field.
func (w *world) othersEdit(key, name string) {
	r := w.store.rows[key]
	if r == nil {
		return
	}
	r.fields[name] = w.store.theirValue(name)
	w.store.touch(r)
	if name == createOnlyField {
		// It is never compared, so this is in nobody's way.
		return
	}
	r.renamed = r.renamed || name == "name"
	r.givenUp = r.givenUp || w.tracking.givenUp(key)
	w.othersChanged = true
	if r.base != nil && !w.tracking.covers(key, name) {
		r.base[name] = r.fields[name]
		delete(r.protected, name)
	} else {
		r.protect(name)
		w.markFilledRow(r, name)
	}
}

func (w *world) othersDelete(key string) {
	r := w.store.rows[key]
	if r == nil {
		return
	}
	delete(w.store.rows, key)
	w.store.deletedByOthers = append(w.store.deletedByOthers, r)
	w.store.changes++
	w.othersChanged = true
	for _, h := range w.tracking.holders(key) {
		if h.item.Identity == r.writer || h.record.Create != nil || w.keeps() {
			w.store.gone[h.item.Identity] = r
		}
	}
}

// othersTruncate deletes every record, and starts the keys again.
func (w *world) othersTruncate() {
	for _, r := range w.store.sorted() {
		w.othersDelete(r.key())
	}
	*w.store.sequence = 0
}

// checkOthers demands that what others made, edited or filled in is still there, unless --force took it.
func (w *world) checkOthers(c endedCommand) error {
	for _, r := range w.store.removed {
		if r.base != nil {
			return violated(ruleOthers, r, "the record %s of someone else was deleted", r.key())
		}
		if len(r.protected)+len(r.displaced) > 0 && !c.has("--force") {
			return violated(ruleOthers, r, "the record %s was deleted with the edits %s %s", r.key(), brief(r.protected), brief(r.displaced))
		}
	}
	for _, r := range w.store.sorted() {
		if r.base == nil && r.writer == "" && len(w.tracking.writers(r.key())) == 0 {
			// It was made under a key that jetferry has now given up.
			r.base = maps.Clone(r.fields)
		}
		if err := cmp.Or(w.checkProtected(c, r), w.checkDisplaced(c, r)); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) checkProtected(c endedCommand, r *row) error {
	for _, name := range slices.Sorted(maps.Keys(r.protected)) {
		kept, forced := same(r.fields[name], r.protected[name]), c.has("--force")
		switch {
		case !kept && forced, forced && w.tracking.inDoubt(r.key()):
			// A forced write that is in doubt is finished by any later command.
		case !c.before.covers(r.key(), name) && w.tracking.covers(r.key(), name) && r.base == nil:
			r.displaced[name] = r.protected[name]
		case !kept:
			return violated(ruleOthers, r, "the edit of %s in the record %s was written over", name, r.key())
		case r.base != nil && !w.tracking.covers(r.key(), name):
			// The field is theirs again. Jetferry may write it anew, if it saves the value.
			r.base[name] = r.fields[name]
		default:
			continue
		}
		delete(r.protected, name)
	}
	return nil
}

// checkDisplaced demands that a field which jetferry no longer writes has a value of others again.
func (w *world) checkDisplaced(c endedCommand, r *row) error {
	for _, name := range slices.Sorted(maps.Keys(r.displaced)) {
		if w.tracking.covers(r.key(), name) {
			continue
		}
		delete(r.displaced, name)
		if r.edited(name) {
			r.protected[name] = r.fields[name]
		} else if !c.has("--force") {
			return violated(ruleOthers, r, "what someone filled into %s of the record %s was not put back", name, r.key())
		}
	}
	return nil
}
