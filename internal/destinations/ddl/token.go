package ddl

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/template"
)

// A token is a word, a quoted name, a string or one other character.
type token struct {
	text string
	// start is its offset in the file.
	start int
	// isName says that it is a word or a quoted name.
	isName bool
}

func (t token) end() int { return t.start + len(t.text) }

// is compares a word or a sign, whatever its case.
func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

var errUnclosed = errors.New("a quote or a comment is never closed")

// tokenize leaves out spaces and comments. Beside an error, its last token is the one at fault.
func tokenize(sql string, syntax template.QuerySyntax) (tokens []token, _ error) {
	pattern := regexp.MustCompile(`^(?:(\s+|` + syntax.Ignored + `)|(` + syntax.Strings + `)|([\pL\d_][\pL\pM\d_$]*))`)
	for at := 0; at < len(sql); {
		rest := sql[at:]
		first, size := utf8.DecodeRuneInString(rest)
		t := token{text: rest[:size], start: at}
		found := pattern.FindStringSubmatch(rest)
		if found != nil {
			t.text = found[0]
		}
		unclosed, skipped := false, false
		switch {
		case found == nil && unicode.In(first, unicode.Z, unicode.Cf):
			// The database would take it for part of a name.
			return append(tokens, t), fmt.Errorf("this line has the invisible character %U outside quotes; delete it, or type a plain space", first)
		case found == nil:
			unclosed = strings.ContainsAny(t.text, "'\"`") || strings.HasPrefix(rest, "/*")
		case found[2] != "" && t.text[0] == '$':
			length := strings.Index(rest[len(t.text):], t.text)
			unclosed = length < 0
			if !unclosed {
				t.text = rest[:length+2*len(t.text)]
			}
		case found[1] != "":
			t.isName = t.text[0] == '"' || t.text[0] == '`'
			skipped = !t.isName
		default:
			t.isName = found[3] != ""
		}
		at = t.end()
		if last := len(tokens) - 1; last >= 0 && t.text[0] == '`' && tokens[last].text[0] == '`' && tokens[last].end() == t.start {
			// Two backticks in a name stand for one.
			tokens[last].text += t.text
		} else if !skipped {
			tokens = append(tokens, t)
		}
		if unclosed {
			return tokens, errUnclosed
		}
	}
	return tokens, nil
}

// unquote gives the name that a token stands for.
func (t token) unquote() (name string, quoted bool) {
	quote := t.text[:1]
	if quote != `"` && quote != "`" {
		return t.text, false
	}
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote), true
}

// A cursor reads the tokens of one statement.
type cursor struct {
	tokens []token
	// fold gives a name as the catalogue has it.
	fold func(name string, quoted bool) string
}

// take passes over these words, if they all come next.
func (c *cursor) take(words ...string) bool {
	for i, word := range words {
		if i >= len(c.tokens) || !c.tokens[i].is(word) {
			return false
		}
	}
	c.tokens = c.tokens[len(words):]
	return true
}

// name gives "" unless a name comes next.
func (c *cursor) name() string {
	if len(c.tokens) == 0 || !c.tokens[0].isName {
		return ""
	}
	name := c.fold(c.tokens[0].unquote())
	c.tokens = c.tokens[1:]
	return name
}

// qualifiedName reads `name` or `schema.name`.
func (c *cursor) qualifiedName() (schema, name string) {
	name = c.name()
	if name != "" && c.take(".") {
		return name, c.name()
	}
	return "", name
}

// hasOutsideBrackets reports whether a word or a sign is among the tokens that are left.
func (c *cursor) hasOutsideBrackets(word string) bool {
	depth := 0
	for _, t := range c.tokens {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case depth == 0 && t.is(word):
			return true
		}
	}
	return false
}
