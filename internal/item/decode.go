// Package item holds what every layer shares: exact JSON values, their hashes,
// identities and failure categories. Start with [Decode], [HashOf] and [Identity].
//
// A JSON value is nil, bool, string, json.Number, []any or map[string]any.
// jq may also produce int, float64 and *big.Int.
package item

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object: a record, a key, or most items.
type Object = map[string]any

// Limits on one item or record.
const (
	MaxSize  = 64 << 20
	MaxDepth = 1000
)

// Errors for a value past a limit.
var (
	ErrTooLarge = errors.New("larger than the limit of 64 MiB")
	ErrTooDeep  = errors.New("nested deeper than the limit of 1,000 levels")
)

// Decode parses one JSON value, keeping every number digit for digit. It refuses
// invalid UTF-8 and repeated names, since either would silently change a value.
func Decode(data []byte) (any, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	d := newDecoder(data)
	defer d.close()
	v, err := d.value(0)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimLeft(data[d.json.InputOffset():], " \t\r\n")) > 0 {
		return nil, errors.New("more text follows the JSON value")
	}
	return v, nil
}

// maxShared bounds the texts whose strings share one allocation, since each string keeps all of it alive.
const maxShared = 16 << 10

// A decoder builds values from the tokens of a JSON text.
type decoder struct {
	json  jsontext.Decoder
	input bytes.Buffer
	// shared is a copy of a short input, from which strings are sliced.
	shared string
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.input, d.shared = *bytes.NewBuffer(data), ""
	if len(data) <= maxShared {
		d.shared = string(data)
	}
	// The method object finds repeated names at no cost.
	d.json.Reset(&d.input, jsontext.AllowDuplicateNames(true))
	return d
}

func (d *decoder) close() { decoders.Put(d) }

// raw reads the next value and gives its JSON text, in memory that no other value has. Origins depends on that.
func (d *decoder) raw() (string, error) {
	raw, err := d.json.ReadValue()
	if err != nil || d.shared == "" {
		return string(raw), err
	}
	end := int(d.json.InputOffset())
	return d.shared[end-len(raw) : end], nil
}

func (d *decoder) string() (string, error) {
	quoted, err := d.raw()
	if err != nil {
		return "", err
	}
	return unquote(quoted), nil
}

// unquote reads a JSON string that is known to be valid.
func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return string(text)
}

func (d *decoder) value(depth int) (any, error) {
	switch d.json.PeekKind() {
	case '"':
		return d.string()
	case '0':
		digits, err := d.raw()
		return json.Number(digits), err
	}
	token, err := d.json.ReadToken()
	switch kind := token.Kind(); {
	case err != nil, kind == 'n':
		return nil, err
	case kind == 't', kind == 'f':
		return kind == 't', nil
	case depth >= MaxDepth:
		return nil, ErrTooDeep
	case kind == '{':
		return d.object(depth + 1)
	}
	return d.array(depth + 1)
}

func (d *decoder) object(depth int) (any, error) {
	obj := Object{}
	for d.json.PeekKind() == '"' {
		name, err := d.string()
		if err != nil {
			return nil, err
		}
		size := len(obj)
		obj[name], err = d.value(depth)
		if err != nil {
			return nil, err
		}
		if len(obj) == size {
			return nil, fmt.Errorf("an object has the field %q twice", name)
		}
	}
	// The decoder refuses anything here but the closing brace.
	_, err := d.json.ReadToken()
	return obj, err
}

func (d *decoder) array(depth int) (any, error) {
	list := []any{}
	for d.json.PeekKind() != ']' {
		v, err := d.value(depth)
		if err != nil {
			return nil, err
		}
		list = append(list, v)
	}
	_, err := d.json.ReadToken()
	return list, err
}

// Limits on what one item from a source may hold. They bound the memory that it takes once
// decoded, which its size does not: `{"":0},` takes fifty times its bytes.
const (
	MaxObjects = 1_000_000
	MaxValues  = 5_000_000
)

// ErrTooMany is the error for an item past MaxObjects or MaxValues.
var ErrTooMany = errors.New("past the limit of 1,000,000 objects or 5,000,000 values")

// DecodeInput is Decode for JSON that others wrote. It refuses a text past MaxObjects or
// MaxValues before it builds any of it.
func DecodeInput(data []byte) (any, error) {
	// A shorter text cannot reach either limit.
	if len(data) > 2*MaxObjects && len(data) <= MaxSize && holdsTooMany(data) {
		return nil, ErrTooMany
	}
	return Decode(data)
}

func holdsTooMany(data []byte) bool {
	objects, values := Count(data)
	return objects > MaxObjects || values > MaxValues
}

// Count counts the objects and all the values in JSON without checking it, and stops past a limit.
func Count(data []byte) (objects, values int) {
	// Each value but the outermost follows a comma, or is the first in its object or array.
	values = 1
	for i := 0; i < len(data) && objects <= MaxObjects && values <= MaxValues; i++ {
		switch data[i] {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case ',':
			values++
		case '{':
			objects++
			fallthrough
		case '[':
			if rest := bytes.TrimLeft(data[i+1:], " \t\r\n"); len(rest) > 0 && rest[0] != '}' && rest[0] != ']' {
				values++
			}
		}
	}
	return objects, values
}
