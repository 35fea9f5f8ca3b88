package regex

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
)

const (
	maxNesting = 200
	// maxTranslated bounds a translation. It allows a few hundred uses of a class as large as \w.
	maxTranslated = 4 << 20
	maxRepeat     = 100_000
)

// modes are the flags that a pattern can switch for part of itself.
type modes struct{ ignoreCase, extended, dotAll, multiline, lazy bool }

// features lists what needs care in Go's engine.
type features struct {
	// With wordBoundary or lineAnchor, it gives jq's result only on some texts. See suitsLinear.
	wordBoundary, lineAnchor bool
	// looksBack says that a match depends on the character before it.
	looksBack bool
}

// A translation is a pattern with no modes and no group names, and with every class spelt out.
type translation struct {
	text     string
	names    []string
	features features
}

type translator struct {
	translation
	// rest is what is left of the pattern.
	rest         string
	modes        modes
	backtracking bool
	depth        int
	// quoting says that rest is between \Q and \E.
	quoting bool
}

func translate(pattern string, modes modes, backtracking bool) (translation, error) {
	t := &translator{rest: pattern, modes: modes, backtracking: backtracking}
	text, err := t.alternatives()
	if err == nil && t.rest != "" {
		err = errors.New("a ) has no (")
	}
	if err != nil {
		return translation{}, invalid(pattern, err)
	}
	t.text = text
	return t.translation, nil
}

func invalid(pattern string, cause error) error {
	return fmt.Errorf("invalid regular expression %s: %w", item.Preview(pattern), cause)
}

// take consumes a prefix, if it is there.
func (t *translator) take(prefix string) bool {
	rest, found := strings.CutPrefix(t.rest, prefix)
	t.rest = rest
	return found
}

// takeMatch consumes a match of an anchored expression, and gives its groups.
func (t *translator) takeMatch(re *regexp.Regexp) []string {
	groups := re.FindStringSubmatch(t.rest)
	if groups != nil {
		t.rest = t.rest[len(groups[0]):]
	}
	return groups
}

func (t *translator) takeRune() rune {
	r, width := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[width:]
	return r
}

// skipIgnored consumes comments, the marks around quoted text, and under the flag x white space.
func (t *translator) skipIgnored() {
	for t.rest != "" {
		switch {
		case t.take(`\E`):
			t.quoting = false
		case t.quoting:
			return
		case t.take(`\Q`):
			t.quoting = true
		case strings.HasPrefix(t.rest, "(?#") && strings.Contains(t.rest, ")"):
			_, t.rest, _ = strings.Cut(t.rest, ")")
		case t.modes.extended && t.take("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case t.modes.extended && strings.ContainsAny(t.rest[:1], " \t\n\r\f"):
			t.rest = t.rest[1:]
		default:
			return
		}
	}
}

// alternatives translates up to the end of the pattern or of the present group.
func (t *translator) alternatives() (string, error) {
	var out strings.Builder
	// word collects consecutive characters, since with case ignored several can match one letter, as ss does ß.
	var word []rune
	endWord := func() {
		out.WriteString(literal(word, t.modes.ignoreCase))
		word = word[:0]
	}
	for {
		t.skipIgnored()
		if t.atGroupEnd() {
			break
		}
		char, isChar, err := t.character()
		if err != nil {
			return "", err
		}
		t.skipIgnored()
		if isChar && !t.atRepeat() {
			word = append(word, char)
			continue
		}
		endWord()
		var atom string
		switch {
		case isChar:
			atom = "(?:" + literal([]rune{char}, t.modes.ignoreCase) + ")"
		case t.take("|"):
			out.WriteString("|")
			continue
		case t.takeModes(modeSwitch):
			continue
		default:
			atom, err = t.atom()
		}
		if err == nil {
			atom, err = t.repeated(atom)
		}
		if err != nil {
			return "", err
		}
		out.WriteString(atom)
		if out.Len() > maxTranslated {
			return "", errors.New("it is too large")
		}
	}
	endWord()
	return out.String(), nil
}

func (t *translator) atGroupEnd() bool { return t.rest == "" || !t.quoting && t.rest[0] == ')' }

// character consumes a literal character, if one comes next.
func (t *translator) character() (char rune, ok bool, err error) {
	switch {
	case t.quoting:
	case t.rest[0] == '\\':
		return t.escapedCharacter(false)
	case t.atRepeat() || strings.ContainsAny(t.rest[:1], "|([.^$"):
		return 0, false, nil
	}
	return t.takeRune(), true, nil
}

// atom translates anything but a character into text that a repeat can follow.
func (t *translator) atom() (string, error) {
	switch {
	case t.take("("):
		return t.group()
	case t.take("["):
		return t.class()
	case t.take(`\`):
		return t.escape()
	case t.take("."):
		if t.modes.dotAll {
			return `(?s:.)`, nil
		}
		return ".", nil
	case t.take("^"):
		t.features.looksBack = true
		if t.modes.multiline {
			return t.lineAnchor(`(?m:^)`, `(?:\A|(?<=\n)(?!\z))`), nil
		}
		return `(?:\A)`, nil
	case t.take("$"):
		if t.modes.multiline {
			return `(?m:$)`, nil
		}
		return t.textEnd(), nil
	}
	return "", fmt.Errorf("%s has nothing to repeat", t.rest[:1])
}

// textEnd matches at the end, and before a last newline.
func (t *translator) textEnd() string { return t.lineAnchor(`(?:\z)`, `(?:\Z)`) }

func (t *translator) lineAnchor(linear, backtracking string) string {
	t.features.lineAnchor = true
	if t.backtracking {
		return backtracking
	}
	return linear
}

var repeatSyntax = regexp.MustCompile(`^([*+?]|\{(\d+)(?:,(\d*))?\})([?+]?)`)

func (t *translator) atRepeat() bool { return !t.quoting && repeatSyntax.MatchString(t.rest) }

// repeated adds the repeats that follow an atom.
func (t *translator) repeated(atom string) (string, error) {
	for repeats := 0; ; repeats++ {
		t.skipIgnored()
		if !t.atRepeat() {
			return atom, nil
		}
		parts := t.takeMatch(repeatSyntax)
		repeat, suffix := parts[1], parts[4]
		// A missing bound counts as 0, and one that overflows as the largest int.
		least, _ := strconv.Atoi(parts[2])
		most, _ := strconv.Atoi(parts[3])
		switch {
		case repeats > maxNesting || max(least, most) > maxRepeat:
			return "", fmt.Errorf("the repeat %s is too large", repeat)
		case parts[3] != "" && most < least:
			return "", fmt.Errorf("the bounds of %s are in the wrong order", repeat)
		case repeats > 0:
			atom = "(?:" + atom + ")"
		}
		// Go's engine would take a bound with a leading zero for text.
		atom += leadingZeros.ReplaceAllString(repeat, "$1")
		if suffix == "+" {
			atom = "(?>" + atom + ")"
		} else if (suffix == "?") != t.modes.lazy {
			atom += "?"
		}
	}
}

var leadingZeros = regexp.MustCompile(`\b0+(\d)`)
