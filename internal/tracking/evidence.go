package tracking

import (
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// An Effect is what became of a field that the destination does not show as it was sent.
type Effect int

// An Altered field was stored as something else. An Ignored one should have changed and did
// not, or is a saved value that has not come back.
const (
	Altered Effect = iota + 1
	Ignored
)

// A Write is a request that the destination accepted, with the record before and after it.
type Write struct {
	Before, Sent, Stored item.Object
	// Restores says that Sent holds saved values, and Force that the user accepts their being altered.
	Restores, Force bool
	// Applied says that the destination is known to have carried the write out.
	Applied bool
}

// NoteDifference tells whether a field that is not stored as it was sent was altered or ignored.
// It remembers an alteration in the record.
func (r *Record) NoteDifference(w Write, name string) Effect {
	sent, stored := w.Sent[name], w.Stored[name]
	isSimilar := similar(sent, stored)
	// The same value sent again leaves the same result, and that is no sign of being ignored.
	changed := !Empty(stored) && (FieldHash(w.Before, name) != FieldHash(w.Stored, name) || r.knownToStore(name, sent, w.Stored))
	// A trigger that has rewritten the field before may give every value the same form.
	if w.Applied && !w.Restores && !Empty(stored) && slices.Contains(r.Opaque, name) {
		changed = true
	}
	if changed || isSimilar && (!w.Restores || w.Force) {
		r.NoteAltered(name, sent, w.Stored)
	}
	// A saved value must come back, so it needs both signs, unless the user accepts one.
	oneSignSuffices := !w.Restores || w.Force
	if isSimilar && changed || oneSignSuffices && (isSimilar || changed) {
		return Altered
	}
	return Ignored
}

// Edited lists the written fields whose current value is none that jetferry may have left there.
func (r *Record) Edited(current item.Object) (names []string) {
	var sending item.Object
	for _, field := range r.Fields {
		if field.accepts(FieldHash(current, field.Name)) {
			continue
		}
		if sending == nil {
			sending = r.sending()
		}
		now := current[field.Name]
		// A destination that does not keep the order of a list may give another at each read.
		_, isList := now.([]any)
		sent, inDoubt := sending[field.Name]
		switch {
		case isList && r.resembles(field.Name, now):
		case inDoubt && (Shows(current, field.Name, sent) || similar(sent, now)):
		default:
			names = append(names, field.Name)
		}
	}
	if len(r.Opaque) == 0 || len(names) == 0 {
		return names
	}
	unexplained := r.Unexplained(current)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(r.Opaque, name) && slices.Contains(unexplained, name) })
}

// Unexplained lists the fields that a write in doubt changes, and that show neither it nor what came before.
// It lists none if some field shows that the write has not landed.
func (r *Record) Unexplained(current item.Object) (names []string) {
	for name, sent := range r.sending() {
		i, found := r.Fields.find(name)
		sentHash, altered := r.alteredFrom(name)
		switch {
		case !found, Shows(current, name, sent), similar(sent, current[name]), altered && sentHash == normalHash(sent):
		case r.Fields[i].accepts(FieldHash(current, name)) && !slices.Contains(r.Opaque, name) && !r.State.MayBeAbsent():
			return nil
		case !r.Fields[i].accepts(FieldHash(current, name)):
			names = append(names, name)
		}
	}
	return names
}

// LostReference reports whether a field held one of these keys and is now empty, as when the destination clears references to a deleted record.
func (r *Record) LostReference(name string, current item.Object, keys []any) bool {
	i, found := r.Fields.find(name)
	return found && isZero(current[name]) && slices.ContainsFunc(keys, func(key any) bool { return r.Fields[i].accepts(ValueHash(key)) })
}

// StillIgnored lists the ignored fields that have not changed since.
func (r *Record) StillIgnored(current item.Object) []string {
	return slices.DeleteFunc(slices.Clone(r.Ignored), func(name string) bool {
		i, found := r.Fields.find(name)
		return found && r.Fields[i].Hash != FieldHash(current, name)
	})
}

// SentEmpty reports whether the write in doubt has no value for a field.
func (r *Record) SentEmpty(name string) bool { return Empty(r.sending()[name]) }

// sending gives the fields of the request in doubt.
func (r *Record) sending() item.Object {
	if r.Sending == nil {
		return item.Object{}
	}
	v, _ := item.Decode(r.Sending) // It was decoded with the record.
	fields, _ := v.(item.Object)
	return fields
}

// CatchUp notes what the current record shows of the request in doubt, before another request changes the record.
func (r *Record) CatchUp(current item.Object) {
	for name, sent := range r.sending() {
		i, found := r.Fields.find(name)
		landed := r.State.MayBeAbsent() || found && !r.Fields[i].accepts(FieldHash(current, name))
		if landed && !Empty(current[name]) && !Shows(current, name, sent) {
			r.NoteAltered(name, sent, current)
		}
	}
	if r.Before == nil {
		r.Filled = r.selfFilled(current)
	}
	r.AcceptAll(current)
}

// NoteUnrecordedAlterations notes the fields of a record that are sent again as last time, and are stored as
// something else. The first release recorded an alteration only as a second hash.
func (r *Record) NoteUnrecordedAlterations(current, sent item.Object, except []string) {
	for _, field := range r.Fields {
		name := field.Name
		again := len(field.More) > 0 && field.accepts(FieldHash(sent, name))
		if again && !slices.Contains(except, name) && !Shows(current, name, sent[name]) {
			r.NoteAltered(name, sent[name], current)
		}
	}
}
