package regex

import (
	"fmt"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/rangetable"
)

// enclose makes one atom of a translated text.
func enclose(text string, ignoreCase bool) string {
	if ignoreCase {
		return "(?i:" + text + ")"
	}
	return "(?:" + text + ")"
}

func quoteAll(chars []rune) string {
	var text strings.Builder
	for _, char := range chars {
		text.WriteString(quote(char))
	}
	return text.String()
}

// literal translates a run of characters. The engines fold case one character at a time,
// so a letter that folds to several, as ß does to ss, is written in both forms.
func literal(word []rune, ignoreCase bool) string {
	if !ignoreCase || len(word) == 0 {
		return quoteAll(word)
	}
	var text strings.Builder
	for rest := []rune(cases.Fold().String(string(word))); len(rest) > 0; {
		length := min(longestFold, len(rest))
		for length > 1 && foldingTo()[string(rest[:length])] == nil {
			length--
		}
		if length == 1 {
			text.WriteString(quote(rest[0]))
		} else {
			fmt.Fprintf(&text, "(?:%s|[%s])", quoteAll(rest[:length]), quoteAll(foldingTo()[string(rest[:length])]))
		}
		rest = rest[length:]
	}
	return enclose(text.String(), true)
}

const longestFold = 3

// foldingTo maps a sequence of characters to the single letters that fold to it.
var foldingTo = sync.OnceValue(func() map[string][]rune {
	letters, fold := map[string][]rune{}, cases.Fold()
	rangetable.Visit(rangetable.Merge(unicode.Lu, unicode.Ll, unicode.Lt), func(letter rune) {
		if folded := fold.String(string(letter)); utf8.RuneCountInString(folded) > 1 {
			letters[folded] = append(letters[folded], letter)
		}
	})
	return letters
})
