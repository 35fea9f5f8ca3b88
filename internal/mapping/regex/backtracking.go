package regex

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	regexp2syntax "github.com/dlclark/regexp2/v2/syntax"
)

const (
	// A search of up to shortText bytes may take shortTextLimit, and any other longTextLimit.
	shortText      = 16 << 10
	shortTextLimit = 200 * time.Millisecond
	longTextLimit  = 5 * time.Second
	// maxBacktracking bounds the stack, in words of 8 bytes: 64 MiB.
	maxBacktracking = 8 << 20
)

func (r *Regex) compileBacktracking(pattern string, modes modes, limit time.Duration) (*regexp2.Regexp, error) {
	translated, err := translate(pattern, modes, true)
	if err != nil {
		return nil, err
	}
	text := translated.text
	if r.notEmpty {
		// This rules out an empty match at the start of the search. After any other empty match, the searcher restarts there.
		text = `(?:` + text + `)(?!\G)`
	}
	re, err := regexp2.Compile(text, regexp2.OptionMaxBacktrackingStackSize(maxBacktracking))
	if syntaxErr, ok := errors.AsType[*regexp2syntax.Error](err); ok {
		// The library's message would show the translation, not the user's pattern.
		return nil, invalid(pattern, fmt.Errorf(syntaxErr.Code.String(), syntaxErr.Args...))
	}
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = limit
	return re, nil
}

func (r *Regex) backtrackingSearcher(text string, budget Budget) (searcher, error) {
	compile := r.forShortText
	if len(text) > shortText {
		compile = r.forLongText
	}
	re, err := compile()
	if err != nil {
		return nil, err
	}
	runes, cursor := []rune(text), &Cursor{Text: text}
	search := func(from int) (match Match, err error) {
		err = re.FindRunesMatches(runes, cursor.Characters(from), func(view regexp2.MatchView) bool {
			match = r.matchOf(view, cursor)
			return false
		})
		if errors.Is(err, regexp2.ErrMatchTimeout) || errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
			err = ErrTooSlow
		}
		return match, err
	}
	if !r.notEmpty {
		return search, nil
	}
	return func(from int) (Match, error) {
		for {
			match, err := search(from)
			if match == nil || match.length() > 0 || err != nil {
				return match, err
			}
			if err := budget.Check(); err != nil {
				return nil, err
			}
			from = match[1]
		}
	}, nil
}

func (r *Regex) matchOf(view regexp2.MatchView, cursor *Cursor) Match {
	match := make(Match, 0, 2+2*len(r.Names))
	for group := range len(r.Names) + 1 {
		if start, length, ok := view.GroupRange(group); ok {
			match = append(match, cursor.bytes(start), cursor.bytes(start+length))
		} else {
			match = append(match, -1, -1)
		}
	}
	// The group that stands for \K is named, and so numbered after all others.
	if start, _, ok := view.GroupRange(len(r.Names) + 1); ok {
		match[0] = min(cursor.bytes(start), match[1])
	}
	return match
}

// A Cursor converts between offsets in bytes and in characters. Each call costs the distance from the one before.
type Cursor struct {
	Text            string
	offset, counted int
}

// Characters counts the characters before a byte offset.
func (c *Cursor) Characters(offset int) int {
	if offset >= c.offset {
		c.counted += utf8.RuneCountInString(c.Text[c.offset:offset])
	} else {
		c.counted -= utf8.RuneCountInString(c.Text[offset:c.offset])
	}
	c.offset = offset
	return c.counted
}

// bytes gives the byte offset that follows this many characters.
func (c *Cursor) bytes(characters int) int {
	for ; c.counted < characters; c.counted++ {
		c.offset = next(c.Text, c.offset)
	}
	for ; c.counted > characters; c.counted-- {
		_, width := utf8.DecodeLastRuneInString(c.Text[:c.offset])
		c.offset -= width
	}
	return c.offset
}
