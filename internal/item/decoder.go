package item

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxShared bounds the texts whose strings share one allocation, since each string keeps all of it alive.
	maxShared = 16 << 10
	// maxKeptMembers bounds the stack that an idle decoder keeps.
	maxKeptMembers = 4096
)

// A decoder builds values from the tokens of a JSON text.
type decoder struct {
	json  jsontext.Decoder
	input bytes.Buffer
	// shared is a copy of a short input, from which strings are sliced.
	shared string
	// members is a stack of those of the open objects, so that each map is made at its final size.
	members []member
}

type member struct {
	name  string
	value any
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.input = *bytes.NewBuffer(data)
	if len(data) <= maxShared {
		d.shared = string(data)
	}
	// The method object finds repeated names at no cost.
	d.json.Reset(&d.input, jsontext.AllowDuplicateNames(true))
	return d
}

func (d *decoder) close() {
	if cap(d.members) <= maxKeptMembers {
		clear(d.members)
		d.shared, d.members = "", d.members[:0]
		decoders.Put(d)
	}
}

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
	first := len(d.members)
	for d.json.PeekKind() == '"' {
		name, err := d.string()
		if err != nil {
			return nil, err
		}
		value, err := d.value(depth)
		if err != nil {
			return nil, err
		}
		d.members = append(d.members, member{name, value})
	}
	// The library refuses anything here but the closing brace.
	if _, err := d.json.ReadToken(); err != nil {
		return nil, err
	}
	obj := make(Object, len(d.members)-first)
	for i, m := range d.members[first:] {
		obj[m.name] = m.value
		if len(obj) == i {
			return nil, fmt.Errorf("an object has the field %q twice", m.name)
		}
	}
	clear(d.members[first:])
	d.members = d.members[:first]
	return obj, nil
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
