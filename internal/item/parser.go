package item

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxShared bounds the texts whose strings share one allocation, since each string keeps all of it alive.
	maxShared = 16 << 10
	// maxKeptMembers bounds the stack that an idle parser keeps.
	maxKeptMembers = 4096
)

var errSyntax = errors.New("invalid JSON")

// isPlain marks the ASCII characters that stand for themselves in a JSON string.
var isPlain = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

// A parser builds the value of a JSON text. Every row passes through it, and it is a third quicker
// than reading the library's tokens. It leaves escapes, and the description of a fault, to the library.
type parser struct {
	data []byte
	at   int
	// shared is a copy of a short text, from which strings are sliced.
	shared string
	// members is a stack of those of the open objects, so that each map is made at its final size.
	members []member
}

type member struct {
	name  string
	value any
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func newParser(data []byte) *parser {
	p := parsers.Get().(*parser)
	p.data = data
	if len(data) <= maxShared {
		p.shared = string(data)
	}
	return p
}

func (p *parser) close() {
	if cap(p.members) <= maxKeptMembers {
		clear(p.members)
		*p = parser{members: p.members[:0]}
		parsers.Put(p)
	}
}

// peek skips white space, and gives the byte after it, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take consumes a delimiter if it comes next, after any white space.
func (p *parser) take(delimiter byte) bool {
	if p.peek() != delimiter {
		return false
	}
	p.at++
	return true
}

// textFrom gives what was read since start, in memory that no other value has. Origins depends on that.
func (p *parser) textFrom(start int) string {
	if p.shared == "" {
		return string(p.data[start:p.at])
	}
	return p.shared[start:p.at]
}

func (p *parser) value(depth int) (any, error) {
	switch p.peek() {
	case '"':
		return p.string()
	case '{':
		return p.object(depth + 1)
	case '[':
		return p.array(depth + 1)
	case 't':
		return true, p.word("true")
	case 'f':
		return false, p.word("false")
	case 'n':
		return nil, p.word("null")
	}
	return p.number()
}

func (p *parser) word(word string) error {
	if !bytes.HasPrefix(p.data[p.at:], []byte(word)) {
		return errSyntax
	}
	p.at += len(word)
	return nil
}

func (p *parser) number() (any, error) {
	start := p.at
	p.takeEither('-', '-')
	valid := p.takeEither('0', '0') || p.takeDigits()
	if valid && p.takeEither('.', '.') {
		valid = p.takeDigits()
	}
	if valid && p.takeEither('e', 'E') {
		p.takeEither('+', '-')
		valid = p.takeDigits()
	}
	if !valid {
		return nil, errSyntax
	}
	return json.Number(p.textFrom(start)), nil
}

func (p *parser) takeEither(one, other byte) bool {
	found := p.at < len(p.data) && (p.data[p.at] == one || p.data[p.at] == other)
	if found {
		p.at++
	}
	return found
}

func (p *parser) takeDigits() bool {
	start := p.at
	for p.at < len(p.data) && p.data[p.at] >= '0' && p.data[p.at] <= '9' {
		p.at++
	}
	return p.at > start
}

// string reads from an opening quote.
func (p *parser) string() (string, error) {
	data, start := p.data, p.at
	escaped, ascii := false, true
	for i := start + 1; i < len(data); i++ {
		switch c := data[i]; {
		case isPlain[c]:
		case c == '"':
			p.at = i + 1
			if escaped {
				return unescape(data[start:p.at])
			}
			if !ascii && !utf8.Valid(data[start:i]) {
				return "", errSyntax
			}
			return p.textFrom(start)[1 : i-start], nil
		case c == '\\':
			escaped = true
			i++
		case c < ' ':
			return "", errSyntax
		default:
			ascii = false
		}
	}
	return "", errSyntax
}

func unescape(quoted []byte) (string, error) {
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	if err != nil {
		return "", errSyntax
	}
	return string(text), nil
}

func (p *parser) object(depth int) (any, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	p.at++
	first := len(p.members)
	for !p.take('}') {
		if len(p.members) > first && !p.take(',') || p.peek() != '"' {
			return nil, errSyntax
		}
		name, err := p.string()
		if err != nil || !p.take(':') {
			return nil, errSyntax
		}
		value, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		p.members = append(p.members, member{name, value})
	}
	obj := make(Object, len(p.members)-first)
	for i, m := range p.members[first:] {
		obj[m.name] = m.value
		if len(obj) == i {
			return nil, fmt.Errorf("an object has the field %q twice", m.name)
		}
	}
	clear(p.members[first:])
	p.members = p.members[:first]
	return obj, nil
}

func (p *parser) array(depth int) (any, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	p.at++
	list := []any{}
	for !p.take(']') {
		if len(list) > 0 && !p.take(',') {
			return nil, errSyntax
		}
		value, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		list = append(list, value)
	}
	return list, nil
}
