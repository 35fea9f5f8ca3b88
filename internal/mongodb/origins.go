package mongodb

import (
	"encoding/json"
	"reflect"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
)

// A shape is connector.Types, parsed. A nil one says nothing.
type shape struct {
	// typeName is that of a scalar.
	typeName string
	fields   map[string]*shape
	// order lists the fields of a document that came from MongoDB.
	order []string
	// An array has a shape for each element, or one for all.
	elements []*shape
	each     *shape
}

func parseShape(types connector.Types) *shape {
	if types == "" {
		return nil
	}
	return readShape(jsontext.NewDecoder(strings.NewReader(string(types)), jsontext.AllowDuplicateNames(true)))
}

// readShape takes what is malformed for null.
func readShape(d *jsontext.Decoder) *shape {
	more := func(end jsontext.Kind) bool {
		if next := d.PeekKind(); next != end && next != 0 {
			return true
		}
		_, _ = d.ReadToken()
		return false
	}
	token, _ := d.ReadToken()
	switch token.Kind() {
	case '"':
		name, isArray := strings.CutSuffix(token.String(), "[]")
		s := &shape{typeName: name}
		if isArray {
			// It describes the elements of nested arrays too.
			s.each = s
		}
		return s
	case '[':
		s := &shape{}
		for more(']') {
			s.elements = append(s.elements, readShape(d))
		}
		return s
	case '{':
		s := &shape{fields: map[string]*shape{}}
		s.each = s
		for more('}') {
			token, _ := d.ReadToken()
			name := token.String()
			s.fields[name] = readShape(d)
			if name == orderedMember {
				s.order = []string{}
			} else if s.order != nil {
				s.order = append(s.order, name)
			}
		}
		return s
	}
	return nil
}

// An origin is a value of an item, with what the source knows of it.
type origin struct {
	value any
	shape *shape
}

func (o origin) typeName() string {
	if o.shape == nil {
		return ""
	}
	return o.shape.typeName
}

func (o origin) order() []string {
	if o.shape == nil {
		return nil
	}
	return o.shape.order
}

func (o origin) field(name string) origin {
	object, _ := o.value.(connector.Object)
	if object == nil || o.shape == nil {
		return origin{value: object[name]}
	}
	return origin{object[name], o.shape.fields[name]}
}

func (o origin) element(i int) origin {
	list, _ := o.value.([]any)
	switch {
	case i >= len(list):
		return origin{}
	case o.shape == nil:
		return origin{value: list[i]}
	case i < len(o.shape.elements):
		return origin{list[i], o.shape.elements[i]}
	}
	return origin{list[i], o.shape.each}
}

// An address tells a value of an item from an equal one that jq has computed, since jq passes
// strings, numbers and objects on without copying them. Addresses are only compared.
// Unlike connector.Typed's own index, this covers numbers and objects.
type address struct {
	start    unsafe.Pointer
	length   int
	isNumber bool
}

// addressOf gives the zero address for a value that has none.
func addressOf(v any) address {
	switch v := v.(type) {
	case string:
		if v != "" {
			return address{start: unsafe.Pointer(unsafe.StringData(v)), length: len(v)}
		}
	case json.Number:
		return address{start: unsafe.Pointer(unsafe.StringData(string(v))), length: len(v), isNumber: true}
	case connector.Object:
		return address{start: reflect.ValueOf(v).UnsafePointer()}
	}
	return address{}
}

// origins finds the values of one item again in the record that was mapped from it.
type origins struct {
	root origin
	// index is built for the first value that has moved.
	index map[address]origin
	// emptyBytes is set with index.
	emptyBytes bool
}

// find gives the origin of a mapped value, and whether it is the item's own. inPlace is what the
// item has where the record has v. Null and "" are known only there.
func (o *origins) find(v any, inPlace origin) (_ origin, own bool) {
	at := addressOf(v)
	switch {
	case v == nil || v == "":
		return inPlace, inPlace.value == v
	case at == address{}:
		return origin{}, false
	case at == addressOf(inPlace.value):
		return inPlace, true
	}
	o.buildIndex()
	found, own := o.index[at]
	return found, own
}

// hasEmptyBytes reports whether the item has binary data of no length, which a mapping sees as "".
func (o *origins) hasEmptyBytes() bool {
	o.buildIndex()
	return o.emptyBytes
}

func (o *origins) buildIndex() {
	if o.index == nil {
		o.index = map[address]origin{}
		o.add(o.root)
	}
}

func (o *origins) add(part origin) {
	if part.value == "" && strings.HasPrefix(part.typeName(), connector.ClassBytes) {
		o.emptyBytes = true
	}
	if at := addressOf(part.value); at != (address{}) {
		// Go may keep all equal strings of one byte at one address.
		if other, shared := o.index[at]; shared && other.typeName() != part.typeName() {
			part.shape = nil
		}
		o.index[at] = part
	}
	switch v := part.value.(type) {
	case connector.Object:
		for name := range v {
			o.add(part.field(name))
		}
	case []any:
		for i := range v {
			o.add(part.element(i))
		}
	}
}
