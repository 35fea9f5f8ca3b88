package tracking

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
)

// Empty reports whether a value is null, "", or a list or object with nothing else in it.
func Empty(v any) bool {
	switch v := v.(type) {
	case nil:
		return true
	case string:
		return v == ""
	case []any:
		return !slices.ContainsFunc(v, func(element any) bool { return !Empty(element) })
	case item.Object:
		for _, member := range v {
			if !Empty(member) {
				return false
			}
		}
		return true
	}
	return false
}

// Shows reports whether a record has a field's value, in any spelling of it: 7.5 for "7.50",
// or a time in another zone.
func Shows(record item.Object, name string, sent any) bool {
	stored, present := record[name]
	if !present {
		// Many APIs leave out false and 0.
		return isZero(sent)
	}
	if text, ok := sent.(string); ok && stored == text {
		return true
	}
	return equivalent(sent, stored)
}

func isZero(v any) bool { return Empty(v) || isScalar(v) && canonicalText(v) == "0" }

// equivalent reports whether two values differ only in how they are written.
func equivalent(sent, stored any) bool {
	if Empty(sent) && Empty(stored) {
		return true
	}
	switch sent := sent.(type) {
	case []any:
		list, ok := stored.([]any)
		return ok && slices.EqualFunc(sent, list, equivalent)
	case item.Object:
		object, ok := stored.(item.Object)
		for name, member := range sent {
			ok = ok && Shows(object, name, member)
		}
		return ok && !KeepsMore(sent, object)
	}
	return sent != nil && stored != nil && isScalar(stored) && canonicalText(sent) == canonicalText(stored)
}

// KeepsMore reports whether a stored value has a member, at any depth, that the sent one lacks.
func KeepsMore(sent, stored any) bool {
	switch sent := sent.(type) {
	case []any:
		list, _ := stored.([]any)
		for i := range min(len(sent), len(list)) {
			if KeepsMore(sent[i], list[i]) {
				return true
			}
		}
	case item.Object:
		object, _ := stored.(item.Object)
		for name, member := range object {
			ours, given := sent[name]
			if !given && !isZero(member) || KeepsMore(ours, member) {
				return true
			}
		}
	}
	return false
}

func isScalar(v any) bool {
	switch v.(type) {
	case []any, item.Object:
		return false
	}
	return true
}

var number = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// canonicalText gives one text for all the ways to write a number, a truth value or a time.
func canonicalText(v any) string {
	text, _ := item.Text(v)
	switch {
	case v == true, text == "true":
		return "1"
	case v == false, text == "false":
		return "0"
	case number.MatchString(text) && strings.Contains(text, "."):
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	if t, ok := parseTime(text); ok {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return text
}

func parseTime(text string) (time.Time, bool) {
	if len(text) < len(time.DateOnly) || text[4] != '-' {
		return time.Time{}, false
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
