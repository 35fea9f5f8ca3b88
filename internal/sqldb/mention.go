package sqldb

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mentions reports whether text has name as a whole word.
func Mentions(text, name string) bool {
	inWord := func(r rune, _ int) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	for i := range text {
		rest, found := strings.CutPrefix(text[i:], name)
		if found && !inWord(utf8.DecodeLastRuneInString(text[:i])) && !inWord(utf8.DecodeRuneInString(rest)) {
			return true
		}
	}
	return false
}

// Mentions reports whether the trigger's text has a name, in any case, and also with its quotes doubled.
func (t Trigger) Mentions(name string) bool {
	text, name := strings.ToLower(t.Text), strings.ToLower(name)
	return Mentions(text, name) || Mentions(strings.NewReplacer(`""`, `"`, "``", "`", "''", "'").Replace(text), name)
}
