package tracking

import (
	"regexp"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// FilledIn lists the fields that were empty in a record that jetferry made, and that someone else has filled.
func (r *Record) FilledIn(current item.Object) (names []string) {
	own := r.selfFilled(current)
	for name, value := range current {
		if !r.Fields.Has(name) && !Empty(value) && !slices.Contains(own, name) {
			names = append(names, name)
		}
	}
	if r.Displaced != nil {
		for name := range r.Displaced.Values {
			if !slices.Contains(own, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

var timestampName = regexp.MustCompile(`(?i)updated|modified|changed|edited|last.?(update|change|edit)|(update|change|edit).?(time|date|at)`)

// selfFilled gives Filled, with what else the destination may have filled by itself: a timestamp of
// the last change; if a write is in doubt, any time or any field named like such a timestamp; and
// everything if the record was never seen.
func (r *Record) selfFilled(current item.Object) []string {
	return r.withFilled(current, func(name string) bool {
		text, _ := current[name].(string)
		_, isTime := parseTime(text)
		stamp := timestampName.MatchString(name)
		return r.Filled == nil || isTime && stamp || r.State.InDoubt() && (isTime || stamp)
	})
}

// NoteFilled adds the fields that the destination filled by itself in answer to a request.
func (r *Record) NoteFilled(w Write) {
	r.Filled = r.withFilled(w.Stored, func(name string) bool { return Empty(w.Before[name]) && Empty(w.Sent[name]) })
}

// AcceptFilled treats all that the record has now as filled by the destination.
func (r *Record) AcceptFilled(current item.Object) {
	r.Filled = r.withFilled(current, func(string) bool { return true })
}

// withFilled gives r.Filled plus the unwritten fields that have a value and pass own. The result is never nil.
func (r *Record) withFilled(record item.Object, own func(name string) bool) []string {
	names := slices.Clip(r.Filled)
	if names == nil {
		names = []string{}
	}
	for name, value := range record {
		if !r.Fields.Has(name) && !Empty(value) && !slices.Contains(names, name) && own(name) {
			names = append(names, name)
		}
	}
	if len(names) > len(r.Filled) {
		slices.Sort(names)
	}
	return names
}
