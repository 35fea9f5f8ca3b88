package schema

import (
	"regexp"
	"slices"
	"strings"
)

// A TokenKind says what a Token is.
type TokenKind int

// The kinds. A Group is what stands between brackets.
const (
	Symbol TokenKind = iota + 1
	Word
	QuotedName
	String
	Number
	Group
)

// A Token is a piece of SQL from a catalogue.
type Token struct {
	Kind TokenKind
	// Text has no quotes or escapes. Raw is as it was written, and Lead is the space and the comments before that.
	Text, Raw, Lead string
	Inside          Tokens
}

// Is reports whether the token is one of these keywords or symbols.
func (t Token) Is(words ...string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.Text, word) })
}

// Tokens are the tokens at one depth of brackets.
type Tokens []Token

// At returns an empty token beyond either end.
func (list Tokens) At(i int) Token {
	if i < 0 || i >= len(list) {
		return Token{}
	}
	return list[i]
}

// Index returns the position of a keyword, or -1.
func (list Tokens) Index(words ...string) int {
	return slices.IndexFunc(list, func(t Token) bool { return t.Is(words...) })
}

// After returns what follows a keyword, or nil.
func (list Tokens) After(word string) Tokens {
	if i := list.Index(word); i >= 0 {
		return list[i+1:]
	}
	return nil
}

// FromGroup returns the first Group and what follows it, or nil.
func (list Tokens) FromGroup() Tokens {
	if i := slices.IndexFunc(list, func(t Token) bool { return t.Kind == Group }); i >= 0 {
		return list[i:]
	}
	return nil
}

// Split cuts at commas.
func (list Tokens) Split() (parts []Tokens) {
	for len(list) > 0 {
		i := list.Index(",")
		if i < 0 {
			return append(parts, list)
		}
		parts, list = append(parts, list[:i]), list[i+1:]
	}
	return parts
}

// String returns the SQL from the first token to the last.
func (list Tokens) String() string {
	var out strings.Builder
	for i, t := range list {
		if i > 0 {
			out.WriteString(t.Lead)
		}
		out.WriteString(t.Raw)
	}
	return out.String()
}

var (
	leadPattern   = regexp.MustCompile(`^(?:\s|--[^\n]*|(?s:/\*.*?\*/))*`)
	numberPattern = regexp.MustCompile(`^(?:0[xX][[:xdigit:]]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)`)
	wordPattern   = regexp.MustCompile(`^[A-Za-z_[:^ascii:]][\w$[:^ascii:]]*`)
	symbolPattern = regexp.MustCompile(`^(?s:::|<=>|<>|[<>!=]=|\|\||.)`)
)

// maxDepth is more than any database lets brackets nest.
const maxDepth = 5000

// Tokenize splits SQL. An open quote or bracket runs to the end.
func (s *Syntax) Tokenize(sql string) Tokens {
	list, _ := s.tokenize(sql, 0)
	return list
}

// tokenize returns the text after the bracket that ends the list.
func (s *Syntax) tokenize(sql string, depth int) (list Tokens, rest string) {
	for {
		t := Token{Lead: leadPattern.FindString(sql)}
		sql = sql[len(t.Lead):]
		if sql == "" {
			return list, ""
		}
		switch first := sql[0]; {
		case depth > 0 && (first == ')' || first == ']'):
			return list, sql[1:]
		case first == '\'':
			t.Kind = String
			t.Text, rest = unquote(sql[1:], first, s.Backslashes)
		case first == '"' || first == '`':
			t.Kind = QuotedName
			t.Text, rest = unquote(sql[1:], first, false)
		case first == '[' && s.Brackets:
			t.Kind = QuotedName
			t.Text, rest, _ = strings.Cut(sql[1:], "]")
		case (first == '(' || first == '[') && depth < maxDepth:
			t.Kind = Group
			t.Inside, rest = s.tokenize(sql[1:], depth+1)
		default:
			t.Kind, t.Text = plainToken(sql)
			rest = sql[len(t.Text):]
		}
		t.Raw, sql = sql[:len(sql)-len(rest)], rest
		list = append(list, t)
	}
}

func plainToken(sql string) (TokenKind, string) {
	if text := numberPattern.FindString(sql); text != "" {
		return Number, text
	}
	if text := wordPattern.FindString(sql); text != "" {
		return Word, text
	}
	return Symbol, symbolPattern.FindString(sql)
}

var escapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

func unquote(sql string, quote byte, backslashes bool) (text, rest string) {
	var out strings.Builder
	for i := 0; i < len(sql); i++ {
		more := i+1 < len(sql)
		switch {
		case sql[i] == quote && more && sql[i+1] == quote:
			i++
		case sql[i] == quote:
			return out.String(), sql[i+1:]
		case sql[i] == '\\' && backslashes && more:
			i++
			if meant, special := escapes[sql[i]]; special {
				out.WriteString(meant)
				continue
			}
		}
		out.WriteByte(sql[i])
	}
	return out.String(), ""
}

// StandardText is Dialect.Text where only the quote needs an escape.
func StandardText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
