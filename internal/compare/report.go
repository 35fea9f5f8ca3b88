package compare

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// A Report counts each item by the worst that was found of its records, and the records that no item has.
type Report struct {
	Name      string `json:"name"`
	Equal     int    `json:"equal"`
	Different int    `json:"different"`
	Missing   int    `json:"missing"`
	Extra     int    `json:"extra"`
	// Unchecked items could not be compared.
	Unchecked int `json:"unchecked"`
	// Skipped items are left out by `where`, and Repeats are exactly like an earlier item.
	Skipped int `json:"skipped"`
	Repeats int `json:"repeats"`
	// Linked counts the equal items that have a record of which only the presence counts, under `existing: keep`.
	Linked int `json:"linked"`
	// Listed says that every destination was searched for extra records.
	Listed bool `json:"listed"`

	Differences []Difference `json:"differences"`
	// Unnamed counts the differences past Options.Show.
	Unnamed int `json:"unnamed"`
	// NotCompared lists, by destination, some fields that records have and that were not compared.
	NotCompared map[string][]string `json:"not_compared"`
	// Notes say what else was not seen.
	Notes []string `json:"notes"`
	// Error says why the comparison ended early. The counts are then partial.
	Error string `json:"error,omitempty"`

	show int
}

// maxNotCompared limits the names in NotCompared, since each document may have fields of its own.
const maxNotCompared = 50

func newReport(name string, show int) Report {
	return Report{Name: name, NotCompared: map[string][]string{}, show: show}
}

// Unequal counts the items and records that keep the comparison from being a proof.
func (r Report) Unequal() int { return r.Different + r.Missing + r.Extra + r.Unchecked }

// A Verdict is what was found of one record.
type Verdict string

// The verdicts.
const (
	Equal     Verdict = "equal"
	Unchecked Verdict = "unchecked"
	Different Verdict = "different"
	Missing   Verdict = "missing"
	Extra     Verdict = "extra"
)

// bestFirst ranks the verdicts on an item's records.
var bestFirst = []Verdict{Equal, Unchecked, Different, Missing}

func worse(a, b Verdict) Verdict {
	if slices.Index(bestFirst, a) < slices.Index(bestFirst, b) {
		return b
	}
	return a
}

// A Difference is a record that is not known to be equal. An extra one has no Identity, and an item that has no record no Destination.
type Difference struct {
	Verdict     Verdict        `json:"verdict"`
	Identity    item.Identity  `json:"identity,omitzero"`
	Destination string         `json:"destination,omitzero"`
	Key         jsontext.Value `json:"key,omitzero"`
	Fields      []Field        `json:"fields,omitempty"`
	Reason      string         `json:"reason,omitzero"`
}

// A Field has its mapped value beside its stored one. Either is nil where there is no such field.
type Field struct {
	Name   string         `json:"field"`
	Source jsontext.Value `json:"source,omitzero"`
	Stored jsontext.Value `json:"stored,omitzero"`
}

func (r *Report) count(v Verdict) {
	switch v {
	case Equal:
		r.Equal++
	case Unchecked:
		r.Unchecked++
	case Different:
		r.Different++
	case Missing:
		r.Missing++
	}
}

// name adds a difference, which it builds only if there is room for it.
func (r *Report) name(build func() Difference) {
	if len(r.Differences) < r.show {
		r.Differences = append(r.Differences, build())
	} else {
		r.Unnamed++
	}
}

func (r *Report) note(t *target, format string, args ...any) {
	r.Notes = append(r.Notes, showMessage(t.Name+": "+fmt.Sprintf(format, args...)))
}

func (r *Report) noteNotCompared(t *target, names []string) {
	for _, name := range names {
		name, known := showName(name), r.NotCompared[t.Name]
		if i, found := slices.BinarySearch(known, name); !found && len(known) < maxNotCompared {
			r.NotCompared[t.Name] = slices.Insert(known, i, name)
		}
	}
}
