package item

import (
	"encoding/json"
	"reflect"
	"slices"
	"unsafe"
)

// Parts holds the types of one item's strings, numbers and objects. Like Origins, it knows them by their addresses.
type Parts map[part]Types

type part struct {
	start    unsafe.Pointer
	length   int
	isNumber bool
}

// partOf reports false for a value that has no address.
func partOf(v any) (part, bool) {
	switch v := v.(type) {
	case string:
		return part{start: unsafe.Pointer(unsafe.StringData(v)), length: len(v)}, v != ""
	case json.Number:
		return part{start: unsafe.Pointer(unsafe.StringData(string(v))), length: len(v), isNumber: true}, true
	case Object:
		return part{start: reflect.ValueOf(v).UnsafePointer()}, true
	}
	return part{}, false
}

// Parts finds every part of the item that has a type.
func (t Typed) Parts() Parts {
	p := Parts{}
	p.add(t.Value, t.Types)
	return p
}

func (p Parts) add(v any, types Types) {
	at, hasAddress := partOf(v)
	switch v := v.(type) {
	case Object:
		if types.isObject() {
			p[at] = types
			for name, inner := range types.members {
				p.add(v[name], inner)
			}
		}
	case []any:
		for i, inner := range elementTypes(v, types) {
			p.add(v[i], inner)
		}
	default:
		if hasAddress && types.name() != "" {
			p[at] = types
		}
	}
}

// TypesIn describes a value that jq has made from the item.
func (p Parts) TypesIn(v any) Types {
	at, _ := partOf(v)
	if types, own := p[at]; own {
		return types
	}
	switch v := v.(type) {
	case []any:
		elements := make([]Types, len(v))
		for i, element := range v {
			elements[i] = p.TypesIn(element)
		}
		return ListTypes(elements)
	case Object:
		var members []string
		for name, value := range v {
			if inner := p.TypesIn(value); inner != "" {
				members = append(members, memberText(name, inner))
			}
		}
		if len(members) > 0 {
			slices.Sort(members)
			return objectOf(members)
		}
	}
	return ""
}
