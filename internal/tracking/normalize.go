package tracking

import (
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/jetferry/jetferry/internal/item"
)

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

func normalHash(v any) uint64 { return valueHash(normalize(v)) }
