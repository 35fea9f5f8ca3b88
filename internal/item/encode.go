package item

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes a value as compact JSON with sorted names and numbers as they came.
func Encode(v any) ([]byte, error) {
	out, err := appendValue(make([]byte, 0, 256), v, false, 0)
	if err == nil && len(out) > MaxSize {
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

func appendValue(dst []byte, v any, canonical bool, depth int) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return jsontext.AppendQuote(dst, v)
	case []any:
		return appendArray(dst, v, canonical, depth+1)
	case Object:
		return appendObject(dst, v, canonical, depth+1)
	}
	digits, ok := NumberText(v)
	if !ok {
		return nil, fmt.Errorf("%v is not a JSON value", v)
	}
	if canonical {
		digits = canonicalNumber(digits)
	}
	return append(dst, digits...), nil
}

func appendArray(dst []byte, list []any, canonical bool, depth int) (_ []byte, err error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	dst = append(dst, '[')
	for i, v := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendValue(dst, v, canonical, depth); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func appendObject(dst []byte, obj Object, canonical bool, depth int) (_ []byte, err error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	names := make([]string, 0, 16)
	for name := range obj {
		names = append(names, name)
	}
	slices.Sort(names)
	dst = append(dst, '{')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = jsontext.AppendQuote(dst, name); err != nil {
			return nil, err
		}
		if dst, err = appendValue(append(dst, ':'), obj[name], canonical, depth); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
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
