package item

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes a value as compact JSON with sorted names and numbers as they came.
func Encode(v any) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	out, err := e.encode(v)
	switch {
	case err != nil:
		return nil, err
	case len(out) > MaxSize:
		return nil, ErrTooLarge
	case cap(out) > maxScratch:
		return out, nil
	}
	e.scratch = out
	return bytes.Clone(out), nil
}

const (
	// maxScratch bounds the buffer that an encoder keeps.
	maxScratch = 64 << 10
	// minRow is the fewest fields whose order is worth keeping. It lets keys pass between rows.
	minRow = 4
)

// An encoder spares sorting the names of a row that has the same as the row before.
type encoder struct {
	scratch []byte
	names   []string
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func (e *encoder) encode(v any) ([]byte, error) {
	row, _ := v.(Object)
	if len(row) < minRow {
		return appendValue(e.scratch[:0], v, 0)
	}
	if len(row) == len(e.names) {
		out, err := appendMembers(e.scratch[:0], row, e.names, 1)
		if !errors.Is(err, errOtherNames) {
			return out, err
		}
	}
	e.names = appendSortedNames(e.names[:0], row)
	return appendMembers(e.scratch[:0], row, e.names, 1)
}

// AppendEncoded appends what Encode gives, for a caller that keeps many small values in one buffer.
func AppendEncoded(dst []byte, v any) ([]byte, error) {
	out, err := appendValue(dst, v, 0)
	if len(out)-len(dst) > MaxSize {
		return nil, ErrTooLarge
	}
	return out, err
}

// Preview shows a value in a message, cut short.
func Preview(v any) string {
	out, err := Encode(v)
	if err != nil {
		return Shorten(fmt.Sprintf("%q", fmt.Sprint(v)), 80)
	}
	return Shorten(string(out), 80)
}

func appendValue(dst []byte, v any, depth int) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return appendString(dst, v)
	case []any:
		return appendArray(dst, v, depth+1)
	case Object:
		return appendObject(dst, v, depth+1)
	}
	digits, ok := NumberText(v)
	if !ok {
		return nil, fmt.Errorf("%v is not a JSON value", v)
	}
	return append(dst, digits...), nil
}

func appendArray(dst []byte, list []any, depth int) (_ []byte, err error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	dst = append(dst, '[')
	for i, v := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendValue(dst, v, depth)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendObject(dst []byte, obj Object, depth int) ([]byte, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	return appendMembers(dst, obj, appendSortedNames(make([]string, 0, 16), obj), depth)
}

func appendSortedNames(names []string, obj Object) []string {
	for name := range obj {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

var errOtherNames = errors.New("the object has other names")

// appendMembers writes an object with its names in the given order.
func appendMembers(dst []byte, obj Object, names []string, depth int) (_ []byte, err error) {
	dst = append(dst, '{')
	for i, name := range names {
		value, found := obj[name]
		if !found {
			return nil, errOtherNames
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = appendString(dst, name)
		if err != nil {
			return nil, err
		}
		dst, err = appendValue(append(dst, ':'), value, depth)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

// isPlain marks the ASCII characters that stand for themselves in a JSON string.
var isPlain = func() (plain [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		plain[c] = c != '"' && c != '\\'
	}
	return plain
}()

func appendString(dst []byte, text string) ([]byte, error) {
	for i := range len(text) {
		if !isPlain[text[i]] {
			return jsontext.AppendQuote(dst, text)
		}
	}
	return append(append(append(dst, '"'), text...), '"'), nil
}

// NumberText gives the JSON text of a number of any Go type, and false for anything else.
func NumberText(v any) (string, bool) {
	switch v := v.(type) {
	case json.Number:
		return string(v), true
	case int:
		return strconv.Itoa(v), true
	case *big.Int:
		return v.String(), true
	case float64:
		if !math.IsNaN(v) && !math.IsInf(v, 0) {
			return string(jsontext.AppendFloat(nil, v, 64)), true
		}
	}
	return "", false
}

// Text gives a string as it is and a number in its canonical form, so that 7, 7.0
// and "7" read alike. It reports false for any other value.
func Text(v any) (string, bool) {
	if s, ok := v.(string); ok {
		return s, true
	}
	digits, ok := NumberText(v)
	return canonicalNumber(digits), ok
}
