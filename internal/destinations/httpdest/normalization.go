package httpdest

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
)

// plainLength is the length up to which no API is expected to truncate a value.
const plainLength = 64

var (
	// plainValue matches what APIs store unchanged, except for letter case and hyphens: a word, a slug, a UUID or an e-mail address.
	plainValue = regexp.MustCompile(`(?i)^(?:[a-z0-9]+(?:-[a-z0-9]+)*|[a-z0-9]+(?:[._+-][a-z0-9]+)*@[a-z0-9]+(?:[.-][a-z0-9]+)*)$`)
	separators = regexp.MustCompile(`[^\pL\pN]+`)
)

// normalization holds what the API was seen to do to the values of `match` fields. If it normalises a
// value, a search for ours finds nothing, so an empty search proves absence only for a value that it keeps.
type normalization struct {
	// exact is the definition's word that the API keeps every value.
	exact bool

	mu sync.Mutex
	// kept holds the features that stored values were seen to have.
	kept map[feature]bool
	// longest is the length of each field's longest stored value.
	longest map[string]int
	// altered holds the fields in which the API has changed more than letter case.
	altered map[string]bool
}

// A feature is a part of a field's value that an API may change: a run of characters
// that are not letters or digits, or a class of letters outside ASCII.
type feature struct{ field, text string }

func featuresOf(field, value string) (features []feature) {
	// NULs mark the ends, since an API may trim a run there and keep it in the middle.
	for _, run := range separators.FindAllString("\x00"+value+"\x00", -1) {
		if run != "\x00" {
			features = append(features, feature{field, run})
		}
	}
	for _, r := range value {
		if r > unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsNumber(r)) {
			features = append(features, feature{field, fmt.Sprint("letters of ", utf8.RuneLen(r), " bytes")})
		}
	}
	return features
}

// observe records the match fields of a stored record. sent holds what was written to it, if that is known.
func (n *normalization) observe(fields []string, sent, stored item.Object) {
	if len(fields) == 0 || stored == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.kept == nil {
		n.kept, n.longest, n.altered = map[feature]bool{}, map[string]int{}, map[string]bool{}
	}
	for _, field := range fields {
		if _, shown := stored[field]; !shown {
			continue
		}
		ours, value := text(sent[field]), text(stored[field])
		// A change of letter case does not count, since variants covers it.
		if ours != "" && !slices.Contains([]string{ours, strings.ToLower(ours), strings.ToUpper(ours)}, value) {
			n.altered[field] = true
		}
		n.longest[field] = max(n.longest[field], len(value))
		for _, f := range featuresOf(field, value) {
			// A stored `&` may be the start of `&amp;`, so only our own value shows that such characters are kept.
			if len(n.kept) < maxRemembered && (ours == value || !strings.ContainsAny(f.text, `&<>"'\%;`)) {
				n.kept[f] = true
			}
		}
	}
}

// whyUnsure says why the API may have stored these values in a form that variants does not list, or returns "".
func (n *normalization) whyUnsure(match item.Object) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	for field, v := range match {
		value := text(v)
		unseen := slices.ContainsFunc(featuresOf(field, value), func(f feature) bool { return !n.kept[f] })
		switch {
		case n.altered[field]:
			return fmt.Sprintf("the API has stored other values of %q than it was sent", field)
		case n.exact:
		case len(value) > max(n.longest[field], plainLength), unseen && !plainValue.MatchString(value):
			return "the API may have stored " + item.Preview(v) + " in another spelling, unless find.exact says that it never does"
		}
	}
	return ""
}

// variants returns the other forms in which APIs commonly store plain values.
func (n *normalization) variants(match item.Object) (list []item.Object) {
	if n.exact {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	add := func(change func(field, value string) string) {
		variant := overlay(nil, match)
		for field, v := range match {
			if value, isText := v.(string); isText {
				variant[field] = change(field, value)
			}
		}
		if !item.Equal(variant, match) {
			list = append(list, variant)
		}
	}
	add(func(_, value string) string { return strings.ToLower(value) })
	add(func(_, value string) string { return strings.ToUpper(value) })
	add(func(field, value string) string {
		if n.kept[feature{field, "-"}] || strings.Contains(value, "@") {
			return value
		}
		return strings.ReplaceAll(value, "-", "")
	})
	return list
}

// slug is a value without all that servers commonly rewrite: letter case, HTML escapes and punctuation.
func slug(v any) string {
	return strings.Trim(separators.ReplaceAllString(html.UnescapeString(folded(v)), "-"), "-")
}

// resembles reports whether a search result may have these match values, normalised by the API.
func (n *normalization) resembles(record, match item.Object) bool {
	for name, value := range match {
		if n.exact && folded(record[name]) != folded(value) {
			return false
		}
		stored, sought := html.UnescapeString(folded(record[name])), html.UnescapeString(folded(value))
		// A longer value is another record's: a search for "C" by prefix also gives "C++".
		if stored != sought && (slug(stored) != slug(sought) || strings.Contains(stored, sought)) {
			return false
		}
	}
	return true
}
