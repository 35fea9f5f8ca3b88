package tracking

import (
	"html"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/jetferry/jetferry/internal/item"
)

// similar reports whether a stored value is one that destinations commonly make of a sent one:
// reformatted, in another order, with more members, or wrapped in an object.
func similar(sent, stored any) bool {
	if equivalent(sent, stored) {
		return true
	}
	if isScalar(sent) && isScalar(stored) {
		return isReformatted(sent, stored)
	}
	sentObject, sentIsObject := sent.(item.Object)
	storedObject, storedIsObject := stored.(item.Object)
	switch {
	case sentIsObject && storedIsObject:
		for name, member := range sentObject {
			if !Shows(storedObject, name, member) && !similar(member, storedObject[name]) {
				return false
			}
		}
		return len(sentObject) > 0
	case storedIsObject:
		return wraps(storedObject, sent)
	case sentIsObject:
		return wraps(sentObject, stored)
	}
	sentList, _ := sent.([]any)
	storedList, _ := stored.([]any)
	switch {
	case len(sentList) == 0 || len(storedList) == 0:
		return false
	case len(sentList) > maxPaired:
		return normalize(sent) == normalize(stored)
	case len(sentList) != len(storedList) && normalize(sent) != normalize(stored):
		return false
	}
	return !slices.ContainsFunc(sentList, func(a any) bool {
		return !slices.ContainsFunc(storedList, func(b any) bool { return similar(a, b) })
	})
}

// maxPaired bounds the lists whose elements are compared each with each.
const maxPaired = 200

// wraps reports whether some member of an object is a form of v.
func wraps(object item.Object, v any) bool {
	for _, member := range object {
		_, isBool := member.(bool)
		bothScalar := !isBool && isScalar(member) && isScalar(v)
		if bothScalar && (isReformatted(v, member) || isReformatted(member, v)) {
			return true
		}
	}
	return false
}

// isReformatted reports whether a stored text or number is a sent one in the destination's own format.
func isReformatted(sent, stored any) bool {
	a, b := canonicalText(sent), canonicalText(stored)
	switch {
	case sent == nil || stored == nil:
		return Empty(sent) && strings.TrimSpace(b) == "" || Empty(stored) && strings.TrimSpace(a) == ""
	case isRounded(a, b), isSameDate(a, b), isSamePhone(a, b):
		return true
	case normalize(sent) != normalize(stored):
		return false
	}
	// Punctuation may go, or become that of a slug. Any other change of it is a change of the value.
	a, b = plainText(a), plainText(b)
	_, isTime := parseTime(canonicalText(stored))
	return isTime || isSubsequence(b, a) || slug.MatchString(b) || decimal.MatchString(a) && decimal.MatchString(b)
}

var (
	slug  = regexp.MustCompile(`^[\pL\pN]+([-_][\pL\pN]+)+$`)
	phone = regexp.MustCompile(`^\+?[\d ()/-]{7,}$|^\d{3}\.\d{3}\.\d{4}$`)
	// writtenDate has a year of four digits first or last.
	writtenDate = regexp.MustCompile(`^(\d{1,2})[-./](\d{1,2})[-./](\d{4})$|^(\d{4})[./](\d{1,2})[./](\d{1,2})$`)
	nonDigits   = regexp.MustCompile(`\D`)
)

func isSubsequence(part, whole string) bool {
	for _, r := range part {
		_, rest, found := strings.Cut(whole, string(r))
		if !found {
			return false
		}
		whole = rest
	}
	return true
}

// isRounded reports whether a number has lost its decimals after the second.
func isRounded(sent, stored string) bool {
	_, decimals, _ := strings.Cut(sent, ".")
	_, kept, _ := strings.Cut(stored, ".")
	if !number.MatchString(sent) || !number.MatchString(stored) || len(decimals) <= max(len(kept), 2) {
		return false
	}
	a, _ := strconv.ParseFloat(sent, 64)
	b, _ := strconv.ParseFloat(stored, 64)
	return math.Abs(a-b) < math.Pow10(-max(len(kept), 2))
}

// isSameDate reports whether a time was cut short, or a date put in ISO 8601.
func isSameDate(sent, stored string) bool {
	to, ok := parseTime(stored)
	if !ok {
		return false
	}
	if from, ok := parseTime(sent); ok {
		return slices.ContainsFunc([]time.Duration{time.Millisecond, time.Second, time.Minute, 24 * time.Hour}, func(unit time.Duration) bool {
			return from.Truncate(unit).Equal(to)
		})
	}
	parts := writtenDate.FindStringSubmatch(sent)
	if parts == nil {
		return false
	}
	var numbers []int
	for _, part := range parts[1:] {
		if n, err := strconv.Atoi(part); err == nil {
			numbers = append(numbers, n)
		}
	}
	date := []int{to.Year(), int(to.Month()), to.Day()}
	slices.Sort(numbers)
	slices.Sort(date)
	return slices.Equal(numbers, date)
}

// isSamePhone reports whether a phone number has other punctuation, or has gained its country code.
func isSamePhone(sent, stored string) bool {
	if !phone.MatchString(sent) || !phone.MatchString(stored) || number.MatchString(sent) && number.MatchString(stored) {
		return false
	}
	a, b := strings.TrimLeft(nonDigits.ReplaceAllString(sent, ""), "0"), strings.TrimLeft(nonDigits.ReplaceAllString(stored, ""), "0")
	gainsCode := stored[0] == '+' && sent[0] != '+' && strings.HasSuffix(b, a) && len(b)-len(a) <= 3
	return len(a) >= 6 && (a == b || gainsCode)
}

var (
	markup  = regexp.MustCompile(`</?[a-zA-Z][^<>@]*>`)
	decimal = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

// normalize gives a value's normal form: its text without letter case, accents, space, punctuation, markup and order.
func normalize(v any) string {
	var parts []string
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			parts = append(parts, strconv.Quote(normalize(element)))
		}
	case item.Object:
		for name, member := range v {
			parts = append(parts, strconv.Quote(name)+strconv.Quote(normalize(member)))
		}
	case string:
		return normalizeText(canonicalText(strings.TrimSpace(v)))
	default:
		return normalizeText(canonicalText(v))
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), "")
}

func normalizeText(text string) string {
	if t, ok := parseTime(text); ok {
		return t.Format(time.DateTime)
	}
	// A sign or a point is part of a number.
	if decimal.MatchString(text) && strings.ContainsAny(text, "-.") {
		return text
	}
	plain := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.Is(unicode.So, r) {
			return r
		}
		return -1
	}, plainText(text))
	if plain == "" {
		return text
	}
	if decimal.MatchString(plain) {
		return "0" + strings.TrimLeft(plain, "0")
	}
	return plain
}

// plainText is a text without markup, letter case, accents and space.
func plainText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsMark(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(html.UnescapeString(markup.ReplaceAllLiteralString(text, ""))))
}

func normalHash(v any) uint64 { return ValueHash(normalize(v)) }
