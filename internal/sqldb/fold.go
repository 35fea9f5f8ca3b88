package sqldb

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// FoldCase gives the same text for texts that differ only in letter case, and lower case for ASCII.
// Unlike in strings.EqualFold, no other letter equals an ASCII one, as the Kelvin sign would equal k.
// So a database that can fold only ASCII still finds every spelling of an ASCII text.
func FoldCase(text string) string {
	var folded strings.Builder
	folded.Grow(len(text))
	for i, r := range text {
		switch {
		case r < utf8.RuneSelf:
			folded.WriteRune(unicode.ToLower(r))
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			folded.WriteByte(text[i])
		default:
			folded.WriteRune(foldBeyondASCII(r))
		}
	}
	return folded.String()
}

// foldBeyondASCII returns the highest of a letter's cases, which is never ASCII.
func foldBeyondASCII(r rune) rune {
	highest := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		highest = max(highest, other)
	}
	return highest
}
