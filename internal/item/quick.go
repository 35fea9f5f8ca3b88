package item

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxQuick bounds the texts that quick reads, since each of its strings keeps the whole text alive.
const maxQuick = 16 << 10

// quick reads the usual JSON several times faster than a general decoder. It never explains a
// fault: whatever it does not take, the general decoder reads again.
type quick struct {
	text string
	at   int
}

// peek gives the next byte that is not white space, or 0 at the end.
func (q *quick) peek() byte {
	for ; q.at < len(q.text); q.at++ {
		if c := q.text[q.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (q *quick) take(c byte) bool {
	if q.peek() != c {
		return false
	}
	q.at++
	return true
}

func (q *quick) ended() bool { return q.peek() == 0 && q.at == len(q.text) }

func (q *quick) value(depth int) (any, bool) {
	switch c := q.peek(); {
	case c == '"':
		return q.string()
	case c == '{' && depth < MaxDepth:
		q.at++
		return q.object(depth + 1)
	case c == '[' && depth < MaxDepth:
		q.at++
		return q.array(depth + 1)
	case c == 't':
		return true, q.word("true")
	case c == 'f':
		return false, q.word("false")
	case c == 'n':
		return nil, q.word("null")
	}
	return q.number()
}

func (q *quick) word(word string) bool {
	found := strings.HasPrefix(q.text[q.at:], word)
	if found {
		q.at += len(word)
	}
	return found
}

func (q *quick) digits() bool {
	start := q.at
	for q.at < len(q.text) && q.text[q.at]-'0' <= 9 {
		q.at++
	}
	return q.at > start
}

func (q *quick) number() (any, bool) {
	start := q.at
	q.word("-")
	ok := q.word("0") || q.digits()
	if q.word(".") {
		ok = ok && q.digits()
	}
	if q.word("e") || q.word("E") {
		_ = q.word("+") || q.word("-")
		ok = ok && q.digits()
	}
	return json.Number(q.text[start:q.at]), ok
}

func (q *quick) string() (string, bool) {
	if !q.take('"') {
		return "", false
	}
	start, escaped, seen := q.at, false, byte(0)
	for i := start; i < len(q.text); i++ {
		switch c := q.text[i]; {
		case c == '"':
			if q.at = i + 1; !escaped {
				return q.text[start:i], seen < utf8.RuneSelf || utf8.ValidString(q.text[start:i])
			}
			text, err := jsontext.AppendUnquote(nil, q.text[start-1:q.at])
			return string(text), err == nil
		case c == '\\':
			escaped = true
			i++
		case c < ' ':
			return "", false
		default:
			seen |= c
		}
	}
	return "", false
}

func (q *quick) object(depth int) (any, bool) {
	obj := Object{}
	for !q.take('}') {
		size := len(obj)
		if size > 0 && !q.take(',') {
			return nil, false
		}
		name, ok := q.string()
		if !ok || !q.take(':') {
			return nil, false
		}
		if obj[name], ok = q.value(depth); !ok || len(obj) == size {
			return nil, false
		}
	}
	return obj, true
}

func (q *quick) array(depth int) (any, bool) {
	list := []any{}
	for !q.take(']') {
		if len(list) > 0 && !q.take(',') {
			return nil, false
		}
		v, ok := q.value(depth)
		if !ok {
			return nil, false
		}
		list = append(list, v)
	}
	return list, true
}

// skip passes over one value without checking it, and gives its text.
func (q *quick) skip() string {
	q.peek()
	start := q.at
	for depth := 0; q.at < len(q.text); q.at++ {
		switch c := q.text[q.at]; {
		case c == '"':
			q.skipString()
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']'):
			return q.text[start:q.at]
		case c == '}' || c == ']':
			depth--
		}
	}
	q.at = len(q.text)
	return ""
}

// skipString moves from a string's opening quote to its closing one.
func (q *quick) skipString() {
	text, at := q.text, q.at+1
	for ; at < len(text) && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	q.at = at
}

// Members passes on the name and the unchecked text of each member of an object, or with no name
// each element of an array. It is for reading back what jetferry wrote, and reports whether all went well.
func Members(text string, each func(name, value string) bool) bool {
	q, end := quick{text: text}, byte(']')
	if q.take('{') {
		end = '}'
	} else if !q.take('[') {
		return false
	}
	for first := true; !q.take(end); first = false {
		name, ok := "", first || q.take(',')
		if ok && end == '}' {
			name, ok = q.string()
			ok = ok && q.take(':')
		}
		if value := q.skip(); !ok || value == "" || !each(name, value) {
			return false
		}
	}
	return q.ended()
}

// Unquote reads a JSON string.
func Unquote(text string) (string, bool) {
	q := quick{text: text}
	s, ok := q.string()
	return s, ok && q.ended()
}

// Quote appends text as a JSON string. It fails on text that is not UTF-8.
func Quote(dst []byte, text string) ([]byte, error) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			return jsontext.AppendQuote(dst, text)
		}
	}
	return append(append(append(dst, '"'), text...), '"'), nil
}
