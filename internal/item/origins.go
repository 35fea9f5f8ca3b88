package item

import (
	"encoding/json"
	"strings"
	"unsafe"
)

// Typed is an item with its types.
type Typed struct {
	Value any
	Types Types
}

// Origins recognises the strings of one item after jq has renamed, copied or moved them.
//
// jq passes a string on without copying its bytes, so their address tells a string of the item from an equal one
// that jq has computed, or that another field holds. Addresses are only compared.
type Origins map[address]string

type address struct {
	start  *byte
	length int
}

func addressOf(text string) address { return address{unsafe.StringData(text), len(text)} }

// Holds reports whether a string is the very one in a field of the item. It is much quicker than Origins.
func (t Typed) Holds(field, text string) bool {
	object, _ := t.Value.(Object)
	own, _ := object[field].(string)
	return addressOf(own) == addressOf(text)
}

// Origins finds every string of the item.
func (t Typed) Origins() Origins {
	o := Origins{}
	o.add(t.Value, t.Types)
	return o
}

func (o Origins) add(v any, types Types) {
	switch v := v.(type) {
	case string:
		if v != "" {
			o[addressOf(v)] = types.name()
		}
	case Object:
		if types.isObject() {
			for name, inner := range types.members {
				o.add(v[name], inner)
			}
		}
		for _, member := range v {
			o.addUntyped(member)
		}
	case []any:
		for i, inner := range elementTypes(v, types) {
			o.add(v[i], inner)
		}
	}
}

// addUntyped adds the strings that no type has described.
func (o Origins) addUntyped(v any) {
	switch v := v.(type) {
	case string:
		if _, known := o[addressOf(v)]; !known && v != "" {
			o[addressOf(v)] = ""
		}
	case Object:
		for _, member := range v {
			o.addUntyped(member)
		}
	case []any:
		for _, element := range v {
			o.addUntyped(element)
		}
	}
}

func elementTypes(list []any, types Types) []Types {
	each := make([]Types, 0, len(list))
	if types.isArray() {
		for _, inner := range types.members {
			each = append(each, inner)
		}
		return each[:min(len(each), len(list))]
	}
	name, isArray := strings.CutSuffix(string(types), `[]"`)
	for _, element := range list {
		_, isText := element.(string)
		_, isNumber := element.(json.Number)
		isScalar := isText || isNumber
		switch {
		case isScalar && isArray:
			each = append(each, Types(name+`"`))
		case isScalar:
			each = append(each, "")
		default:
			each = append(each, types)
		}
	}
	return each
}

// Of gives the type of a string, and whether the string is the item's own rather than computed.
// The empty string has no address, and so no type.
func (o Origins) Of(text string) (typeName string, own bool) {
	typeName, own = o[addressOf(text)]
	return typeName, own
}
