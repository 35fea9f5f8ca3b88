// Package regex matches the regular expressions of jq, which are Oniguruma's in its Perl syntax.
//
// A pattern is translated for two engines. Go's takes time linear in the text, and is used wherever it gives jq's
// result. The rest, such as look-around, goes to a backtracking engine under a time limit.
//
// Start with Compile, and then with translate.go.
package regex

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// ErrTooSlow ends a search that backtracks past its limit.
var ErrTooSlow = errors.New("the regular expression backtracks for too long on this text; avoid a repeat inside a repeat, as in (a+)+")

// A Regex is a compiled pattern with its flags. It is safe for concurrent use.
type Regex struct {
	// Names has the name of each group, or "".
	Names []string

	global, notEmpty, longest bool
	features                  features
	// linear is nil if the pattern needs backtracking.
	linear *linear
	// These compile the pattern for backtracking. A short text gets less time, so that many bad items do not add up.
	forShortText, forLongText func() (*regexp2.Regexp, error)
}

// A Budget bounds a search.
type Budget interface {
	// Check gives an error once the search must end.
	Check() error
}

// Compile prepares a pattern under jq's flags.
func Compile(pattern, flags string) (*Regex, error) {
	r := &Regex{}
	var modes modes
	for _, flag := range flags {
		switch flag {
		case 'g':
			r.global = true
		case 'n':
			r.notEmpty = true
		case 'l':
			r.longest = true
		case 'i':
			modes.ignoreCase = true
		case 'x':
			modes.extended = true
		case 'm', 'p':
			modes.dotAll = true
		case 's':
			// This flag keeps ^ and $ from matching at each line, which is the default anyway.
		default:
			return nil, fmt.Errorf("%q is not a flag of regular expressions; the flags are g, i, x, m, p, n, l and s", flag)
		}
	}
	forGo, err := translate(pattern, modes, false)
	if err != nil {
		return nil, err
	}
	r.Names, r.features = forGo.names, forGo.features
	// Go's engine refuses a pattern that needs backtracking, which leaves linear nil.
	r.linear, _ = compileLinear(forGo, r.longest)
	backtracking := func(limit time.Duration) func() (*regexp2.Regexp, error) {
		return sync.OnceValues(func() (*regexp2.Regexp, error) { return r.compileBacktracking(pattern, modes, limit) })
	}
	r.forShortText, r.forLongText = backtracking(shortTextLimit), backtracking(longTextLimit)
	if r.linear == nil {
		_, err = r.forShortText()
	}
	return r, err
}

// A Match holds the byte offsets at which the whole match and then each group start and end. They are -1 for a group that took no part.
type Match []int

func (m Match) length() int { return m[1] - m[0] }

// A searcher finds the first match that starts at or after a byte offset, or nil. Offsets never decrease.
type searcher func(from int) (Match, error)

// Test reports whether the pattern matches.
func (r *Regex) Test(text string, budget Budget) (bool, error) {
	if r.suitsLinear(text) && !r.notEmpty && r.linear.isQuickOn(text) {
		return r.linear.whole.MatchString(text), nil
	}
	search, err := r.searcher(text, budget)
	if err != nil {
		return false, err
	}
	match, err := search(0)
	return match != nil, err
}

// Find gives the first match, or all under the flag g.
func (r *Regex) Find(text string, budget Budget) (matches []Match, err error) {
	search, err := r.searcher(text, budget)
	if err != nil {
		return nil, err
	}
	for from := 0; from <= len(text); {
		match, err := search(from)
		if match == nil || err != nil {
			return matches, err
		}
		matches = append(matches, match)
		if !r.global {
			break
		}
		from = match[1]
		if match.length() == 0 {
			from = next(text, from)
		}
		if err := budget.Check(); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// next gives the offset after the character at this one. At the end of the text it goes past that.
func next(text string, offset int) int {
	_, width := utf8.DecodeRuneInString(text[offset:])
	return offset + max(width, 1)
}

func (r *Regex) searcher(text string, budget Budget) (searcher, error) {
	linear := r.suitsLinear(text)
	switch {
	case r.longest && !linear:
		return nil, errors.New(`the flag l is not supported with look-around, back-references, \b beside letters outside ASCII, or $ before a last newline`)
	case r.longest:
		return r.longestSearcher(text, budget), nil
	case linear && !r.notEmpty:
		return func(from int) (Match, error) { return r.linear.search(text, from, budget) }, nil
	}
	return r.backtrackingSearcher(text, budget)
}

// suitsLinear reports whether Go's engine agrees with jq's on this text. Its \b knows only ASCII,
// and its anchors treat a last newline as any other.
func (r *Regex) suitsLinear(text string) bool {
	if r.linear == nil {
		return false
	}
	boundariesAgree := !r.features.wordBoundary || isASCII(text)
	anchorsAgree := !r.features.lineAnchor || !strings.HasSuffix(text, "\n")
	return boundariesAgree && anchorsAgree
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(char rune) bool { return char >= utf8.RuneSelf })
}

// longestSearcher finds the longest match wherever it starts, and the first among equals.
func (r *Regex) longestSearcher(text string, budget Budget) searcher {
	return func(from int) (best Match, _ error) {
		for from <= len(text) {
			match, err := r.linear.search(text, from, budget)
			if match == nil || err != nil {
				return best, err
			}
			allowed := match.length() > 0 || !r.notEmpty
			if allowed && (best == nil || match.length() > best.length()) {
				best = match
			}
			if err := budget.Check(); err != nil {
				return nil, err
			}
			from = next(text, match[0])
		}
		return best, nil
	}
}
