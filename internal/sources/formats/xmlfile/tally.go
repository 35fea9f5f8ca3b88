package xmlfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const maxCounted = 1000

// A tally counts a document's elements until a row is found, to suggest a value for `element`.
type tally struct{ counts []*count }

type count struct {
	name string
	// all counts the elements, and parts their attributes and children. Rows tend to have the most.
	all, parts int
}

// counter gives the count of a name, and adds it if it is new.
func (t *tally) counter(name string) *count {
	if i := slices.IndexFunc(t.counts, func(known *count) bool { return known.name == name }); i >= 0 {
		return t.counts[i]
	}
	counted := &count{name: name}
	if len(t.counts) < maxCounted {
		t.counts = append(t.counts, counted)
	}
	return counted
}

// explain gives the error for a document with no element of this name.
func (t *tally) explain(element string) error {
	problem := fmt.Sprintf("the XML has no <%s>", element)
	if element == "" {
		problem = "XML needs `element`"
	}
	// The first is the document's own element.
	likely := t.counts[min(1, len(t.counts)-1):]
	if slices.ContainsFunc(likely, func(e *count) bool { return e.parts > 0 }) {
		likely = slices.DeleteFunc(likely, func(e *count) bool { return e.parts == 0 })
	}
	slices.SortStableFunc(likely, func(a, b *count) int { return cmp.Compare(b.parts, a.parts) })
	var names []string
	for _, e := range likely[:min(len(likely), 8)] {
		names = append(names, fmt.Sprintf("%s (%d)", e.name, e.all))
	}
	return fmt.Errorf("%s; set `element` to the name of the element that is a row. Inside <%s>, the likely ones are: %s", problem, t.counts[0].name, strings.Join(names, ", "))
}
