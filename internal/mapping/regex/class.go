package regex

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var (
	posixClass = regexp.MustCompile(`^\[:(\^?)([a-z]+):\]`)
	property   = regexp.MustCompile(`^(?:\{(\^?)([\w =-]+)\}|([A-Z]))`)
)

// class translates what follows an opening bracket.
func (t *translator) class() (string, error) {
	negated := t.take("^")
	var members strings.Builder
	for first := true; first || !t.take("]"); first = false {
		low, set, err := t.member()
		if err == nil && low >= 0 {
			set, err = t.rangeFrom(low)
		}
		if err != nil {
			return "", err
		}
		members.WriteString(set)
		if members.Len() > maxTranslated {
			return "", errors.New("it is too large")
		}
	}
	set, err := normalize(enclose(bracket(members.String(), negated), t.modes.ignoreCase))
	return bracket(set, false), err
}

// member consumes one member of a class. It gives a character, or else -1 and a set.
func (t *translator) member() (char rune, set string, err error) {
	if t.rest == "" {
		return -1, "", errors.New("a [ has no ]")
	}
	if parts := t.takeMatch(posixClass); parts != nil {
		known, ok := posixSets[parts[2]]
		if !ok {
			return -1, "", fmt.Errorf("%s is no POSIX class", parts[0])
		}
		set, err = complementIf(parts[1] != "", known())
		return -1, set, err
	}
	if t.rest[0] != '\\' {
		return t.takeRune(), "", nil
	}
	char, ok, err := t.escapedCharacter(true)
	if ok || err != nil {
		return char, "", err
	}
	t.take(`\`)
	set, err = t.escapedSet(t.takeRune(), posixSets["word"])
	return -1, set, err
}

// rangeFrom gives the range that starts with a character, or that character alone.
func (t *translator) rangeFrom(low rune) (set string, err error) {
	if strings.HasPrefix(t.rest, "-]") || !t.take("-") {
		return quote(low), nil
	}
	high, _, err := t.member()
	if err == nil && high < low {
		err = fmt.Errorf("the range from %q does not end in a later character", low)
	}
	return span(low, high), err
}

// escapedSet gives the set of an escape such as \d or \p{Greek}, whose letter has been taken.
func (t *translator) escapedSet(letter rune, word func() string) (set string, err error) {
	negated := unicode.IsUpper(letter)
	switch unicode.ToLower(letter) {
	case 'd':
		set = posixSets["digit"]()
	case 's':
		set = posixSets["space"]()
	case 'w':
		set = word()
	case 'p':
		parts := t.takeMatch(property)
		if parts == nil {
			return "", fmt.Errorf(`\%c needs a name, as in \%[1]c{Letter}`, letter)
		}
		negated = negated != (parts[1] != "")
		if looseName(parts[2]) == "word" {
			set = word()
			break
		}
		set, err = propertySet(parts[2] + parts[3])
		if err != nil {
			return "", err
		}
	default:
		return "", fmt.Errorf(`\%c is not supported`, letter)
	}
	return complementIf(negated, set)
}
