package httpsource

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A hint is a field or header whose name is one that APIs use for paging.
type hint struct {
	field
	kind hintKind
	// number is the value of a count.
	number int
}

type hintKind int

const (
	// A moreFlag is true while there are more pages, and a lastFlag is true on the last.
	moreFlag hintKind = iota + 1
	lastFlag
	// nextPointer leads to the next page. A cursor may too, but some APIs also give one on the last page.
	nextPointer
	cursorPointer
	rowCount
	pageCount
)

// These match names in lower case and without punctuation.
var (
	moreName   = regexp.MustCompile(`^((has|is)?(more|next)(pages?|results|items|records|available|itemsincollection)?|(is)?truncated)$`)
	lastName   = regexp.MustCompile(`^((is)?last(page)?|done|endofstream)$`)
	nextName   = regexp.MustCompile(`^(odata)?next(page|records|results?|continuation)?(url|uri|link|href|token|cursor|marker|key|offset|id|number|start)?$`)
	cursorName = regexp.MustCompile(`^((end)?cursor|continu.*|after|marker|bookmark|pagetoken|lastevaluatedkey|offset)$`)
	totalName  = regexp.MustCompile(`^(total(count|results?|resultscount|size|elements|items|entries|rows|records|hits)?|(odata)?count|numfound)$`)
	pagesName  = regexp.MustCompile(`^(totalpages|pagecount|lastpage|pages|nbpages|numpages)$`)
	holderName = regexp.MustCompile(`^((response)?meta(data)?|pagina.*|paging|page(s|context)?|(page|result)?info|links|view|cursor|continue|total|additionaldata|lastevaluatedkey)$`)
	// headerPrefix matches what header names have before those names, as in X-WP-Total.
	headerPrefix = regexp.MustCompile(`^x?(wp|ms|pagination)?`)
)

const headersRoot = "$headers"

// plainName returns a name's letters in lower case, without a namespace such as hydra:.
func plainName(name string) string {
	name = name[strings.LastIndexByte(name, ':')+1:]
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// holdsHints reports whether an object of this name is about paging.
func holdsHints(name string) bool {
	name = plainName(name)
	return holderName.MatchString(name) || nextName.MatchString(name)
}

// findHints returns the hints of a reply, except those that the definition says to ignore.
// A reply for a parent or a key may be a record, whose own fields are not hints.
func findHints(e *envelope, header http.Header, ignored []string, related bool) (hints []hint) {
	for _, f := range slices.Concat(e.fields, headerFields(header)) {
		if len(f.path) == 0 || ignores(ignored, f.path...) {
			continue
		}
		h := classify(f)
		ownField := related && h.kind != moreFlag && h.kind != nextPointer && e.inRecord(f)
		if h.kind != 0 && !ownField {
			hints = append(hints, h)
		}
	}
	return hints
}

// ignores reports whether `ignore_hints` names any part of a path.
func ignores(ignored []string, path ...string) bool {
	return slices.ContainsFunc(ignored, func(name string) bool {
		return slices.ContainsFunc(path, func(part string) bool { return strings.EqualFold(part, name) })
	})
}

func headerFields(header http.Header) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		var value any = header.Get(name)
		if value == "true" || value == "false" {
			value = value == "true"
		}
		fields = append(fields, field{path: []string{headersRoot, strings.ToLower(name)}, value: value})
	}
	return fields
}

// classify returns a field as a hint, whose kind is 0 if it is none.
func classify(f field) hint {
	name, holder := plainName(f.path[len(f.path)-1]), ""
	if len(f.path) > 1 {
		holder = plainName(f.path[len(f.path)-2])
	}
	text, _ := item.Text(f.value)
	switch {
	case f.path[0] == headersRoot && name == "contentrange" && !strings.HasPrefix(text, "bytes"):
		_, text, _ = strings.Cut(text, "/")
		name = "total"
	case f.path[0] == headersRoot:
		name = headerPrefix.ReplaceAllString(name, "")
	case name == "value" && holder == "total", nextName.MatchString(holder), holder == "lastevaluatedkey":
		name = holder
	}
	_, isBool := f.value.(bool)
	number, err := strconv.Atoi(text)
	h := hint{field: f, number: number}
	switch isNumber := err == nil; {
	case isBool && moreName.MatchString(name):
		h.kind = moreFlag
	case isBool && lastName.MatchString(name):
		h.kind = lastFlag
	case nextName.MatchString(name):
		h.kind = nextPointer
	case isNumber && totalName.MatchString(name):
		h.kind = rowCount
	case isNumber && pagesName.MatchString(name):
		h.kind = pageCount
		// A number under such a name is the offset of this page, not of the next.
	case !isNumber && cursorName.MatchString(name):
		h.kind = cursorPointer
	}
	return h
}

// String returns the jq that selects the hint.
func (h hint) String() string {
	if h.path[0] == headersRoot {
		return fmt.Sprintf(`'$headers[%q]'`, h.path[1])
	}
	return cmp.Or(h.expr, mapping.PathText(h.path))
}
