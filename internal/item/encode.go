package item

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes a value as compact JSON with sorted names and numbers as they came.
func Encode(v any) ([]byte, error) {
	size := 32
	if obj, ok := v.(Object); ok {
		size *= len(obj)
	}
	out, err := appendValue(make([]byte, 0, size), v, 0)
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

func appendValue(dst []byte, v any, depth int) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return jsontext.AppendQuote(dst, v)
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

func appendObject(dst []byte, obj Object, depth int) (_ []byte, err error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	type member struct {
		name  string
		value any
	}
	members := make([]member, 0, 16)
	for name, value := range obj {
		members = append(members, member{name, value})
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, err = jsontext.AppendQuote(dst, m.name)
		if err != nil {
			return nil, err
		}
		dst, err = appendValue(append(dst, ':'), m.value, depth)
		if err != nil {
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
