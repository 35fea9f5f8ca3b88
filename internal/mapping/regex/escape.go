package regex

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"
)

var (
	hexEscape     = regexp.MustCompile(`^\\x(?:\{([[:xdigit:]]{1,8})\}|([[:xdigit:]]{1,2}))`)
	octalEscape   = regexp.MustCompile(`^\\(?:o\{([0-7]{1,8})\}|([0-7]{1,3}))`)
	controlEscape = regexp.MustCompile(`^\\c([ -~])`)
	numberEscape  = regexp.MustCompile(`^\\([1-9]\d*)`)
	reference     = regexp.MustCompile(`^(?:(\d+)|k<([^>]+)>|k'([^']+)')`)
)

var controlLetters = map[byte]rune{'a': '\a', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

// escapedCharacter takes a backslash and what follows, if they stand for one character.
func (t *translator) escapedCharacter(inClass bool) (char rune, ok bool, err error) {
	if len(t.rest) == 1 {
		return 0, false, errors.New(`it ends with \`)
	}
	if number := numberEscape.FindStringSubmatch(t.rest); number != nil && !inClass {
		// This is a back-reference. A larger number would be a character in octal.
		if group, _ := strconv.Atoi(number[1]); group <= max(9, len(t.names)) {
			return 0, false, nil
		}
	}
	if parts := t.takeMatch(hexEscape); parts != nil {
		return codePoint(parts, 16)
	}
	if parts := t.takeMatch(octalEscape); parts != nil {
		return codePoint(parts, 8)
	}
	if parts := t.takeMatch(controlEscape); parts != nil {
		return unicode.ToUpper(rune(parts[1][0])) ^ 0x40, true, nil
	}
	letter := t.rest[1]
	char, ok = controlLetters[letter]
	if letter == 'b' && inClass {
		char, ok = '\b', true
	}
	switch {
	case ok:
		t.rest = t.rest[2:]
		return char, true, nil
	case letter < utf8.RuneSelf && unicode.IsLetter(rune(letter)):
		return 0, false, nil
	}
	t.rest = t.rest[1:]
	return t.takeRune(), true, nil
}

func codePoint(parts []string, base int) (char rune, ok bool, err error) {
	code, err := strconv.ParseInt(parts[1]+parts[2], base, 32)
	if err != nil || code > unicode.MaxRune {
		return 0, false, fmt.Errorf("%s is no character", parts[0])
	}
	return rune(code), true, nil
}

// plainEscapes gives the translations that are the same for both engines. Go's refuses those that it cannot match.
var plainEscapes = map[rune]string{
	'z': `(?:\z)`, 'G': `(?:\G)`, 'K': `(?<keep>(?=))`,
	'N': `.`, 'O': `(?s:.)`, 'R': `(?:\R)`, 'X': `(?:\X)`,
}

// escape translates what follows a backslash outside a class, unless that is a single character.
func (t *translator) escape() (string, error) {
	if parts := t.takeMatch(reference); parts != nil {
		return t.backReference(parts[1] + parts[2] + parts[3])
	}
	letter := t.takeRune()
	switch letter {
	case 'A':
		t.features.looksBack = true
		return `(?:\A)`, nil
	case 'Z':
		return t.textEnd(), nil
	case 'b', 'B':
		return t.wordBoundary(letter), nil
	}
	if text, ok := plainEscapes[letter]; ok {
		return text, nil
	}
	set, err := t.escapedSet(letter, bareWord)
	return bracket(set, false), err
}

func (t *translator) wordBoundary(letter rune) string {
	t.features.wordBoundary, t.features.looksBack = true, true
	if !t.backtracking {
		return `(?:\` + string(letter) + `)`
	}
	word := "[" + bareWord() + "]"
	if letter == 'b' {
		return fmt.Sprintf(`(?:(?<=%[1]s)(?!%[1]s)|(?<!%[1]s)(?=%[1]s))`, word)
	}
	return fmt.Sprintf(`(?:(?<=%[1]s)(?=%[1]s)|(?<!%[1]s)(?!%[1]s))`, word)
}
