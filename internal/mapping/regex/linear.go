package regex

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode/utf8"
)

// A linear is a pattern compiled for Go's engine.
type linear struct {
	whole *regexp.Regexp
	// afterOne matches one character and then the pattern, as a group. Go's engine cannot start in the middle of a text,
	// so a search starts one character early. It is nil if a match does not depend on the character before it.
	afterOne func() (*regexp.Regexp, error)
	// size gives the number of instructions, each of which may have to be tried on each character.
	size func() int
}

const (
	// quickWork bounds the steps of a search that cannot be stopped. No pattern exceeds it on a text of tinyText bytes.
	quickWork = 50_000_000
	tinyText  = 256
)

func compileLinear(pattern translation, longest bool) (*linear, error) {
	compile := func(text string) (*regexp.Regexp, error) {
		re, err := regexp.Compile(text)
		if err == nil && longest {
			re.Longest()
		}
		return re, err
	}
	whole, err := compile(pattern.text)
	if err != nil {
		return nil, err
	}
	l := &linear{whole: whole, size: sync.OnceValue(func() int {
		// Neither fails, since the pattern has been compiled.
		tree, _ := syntax.Parse(pattern.text, syntax.Perl)
		program, _ := syntax.Compile(tree.Simplify())
		return len(program.Inst)
	})}
	if pattern.features.looksBack {
		l.afterOne = sync.OnceValues(func() (*regexp.Regexp, error) { return compile(`(?s:.)(` + pattern.text + `)`) })
	}
	return l, nil
}

func (l *linear) isQuickOn(text string) bool {
	return len(text) <= tinyText || len(text) <= quickWork/l.size()
}

func (l *linear) search(text string, from int, budget Budget) (match Match, err error) {
	re := l.whole
	if from > 0 && l.afterOne != nil {
		re, err = l.afterOne()
		if err != nil {
			return nil, err
		}
		_, width := utf8.DecodeLastRuneInString(text[:from])
		from -= width
	}
	if rest := text[from:]; l.isQuickOn(rest) {
		match = re.FindStringSubmatchIndex(rest)
	} else {
		reader := &stoppableReader{text: strings.NewReader(rest), budget: budget}
		match = re.FindReaderSubmatchIndex(reader)
		if reader.err != nil {
			return nil, reader.err
		}
	}
	if match != nil && re != l.whole {
		match = match[2:]
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += from
		}
	}
	return match, nil
}

// A stoppableReader ends a text early once the budget is spent.
type stoppableReader struct {
	text   *strings.Reader
	budget Budget
	reads  int
	err    error
}

func (s *stoppableReader) ReadRune() (rune, int, error) {
	s.reads++
	if s.reads%1024 == 0 && s.err == nil {
		s.err = s.budget.Check()
	}
	if s.err != nil {
		return 0, 0, s.err
	}
	return s.text.ReadRune()
}
