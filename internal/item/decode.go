// Package item holds what every layer shares: exact JSON values, their hashes,
// identities and failure categories.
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

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// Decode parses one JSON value, keeping every number digit for digit. It refuses
// invalid UTF-8 and repeated names, since either would silently change a value.
func Decode(data []byte) (any, error) {
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	if len(data) <= maxQuick {
		q := quick{text: string(data)}
		if v, ok := q.value(0); ok && q.ended() {
			return v, nil
		}
	}
	return decodeStrictly(data)
}

func decodeStrictly(data []byte) (any, error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	// decodeObject finds repeated names at no cost.
	dec.Reset(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	v, err := decodeValue(dec, 0)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimLeft(data[dec.InputOffset():], " \t\r\n")) > 0 {
		return nil, errors.New("more text follows the JSON value")
	}
	return v, nil
}

func decodeValue(dec *jsontext.Decoder, depth int) (any, error) {
	tok, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch kind := tok.Kind(); kind {
	case '"':
		return tok.String(), nil
	case '0':
		return json.Number(tok.String()), nil
	case 't', 'f':
		return kind == 't', nil
	case 'n':
		return nil, nil
	default:
		if depth >= MaxDepth {
			return nil, ErrTooDeep
		}
		if kind == '{' {
			return decodeObject(dec, depth+1)
		}
		return decodeArray(dec, depth+1)
	}
}

func decodeObject(dec *jsontext.Decoder, depth int) (any, error) {
	obj := Object{}
	for {
		tok, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		if tok.Kind() == '}' {
			return obj, nil
		}
		name, size := tok.String(), len(obj)
		if obj[name], err = decodeValue(dec, depth); err != nil {
			return nil, err
		}
		if len(obj) == size {
			return nil, fmt.Errorf("an object has the field %q twice", name)
		}
	}
}

func decodeArray(dec *jsontext.Decoder, depth int) (any, error) {
	list := []any{}
	for dec.PeekKind() != ']' {
		v, err := decodeValue(dec, depth)
		if err != nil {
			return nil, err
		}
		list = append(list, v)
	}
	_, err := dec.ReadToken()
	return list, err
}
