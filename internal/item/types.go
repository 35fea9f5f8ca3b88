package item

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Types says what the values of an item stand for, where its source knows: "AP8Q" may be text or three bytes.
// It travels beside the item, so that jq and the item's version see only plain JSON.
//
// It is the text of a JSON value in the item's shape, or empty if nothing is known. A string in it names the type of
// the value in its place, or with [] at its end, of every value in an array. An object also describes
// each element of an array.
type Types string

// TypesOf describes an object, given the type of each field.
func TypesOf(fields map[string]string) Types {
	object := make(Object, len(fields))
	for name, typeName := range fields {
		object[name] = typeName
	}
	text, _ := Encode(object) // A name that is not UTF-8 fails the item itself.
	return Types(text)
}

// With describes the object after one of its fields has been set.
func (t Types) With(field string, inner Types) Types {
	if t == "" && inner == "" {
		return ""
	}
	var members []string
	for name, types := range t.members {
		if name != field {
			members = append(members, memberText(name, types))
		}
	}
	if inner != "" {
		members = append(members, memberText(field, inner))
	}
	return objectOf(members)
}

// ObjectTypes describes an object, given its fields' names and types in order.
func ObjectTypes(names []string, types []Types) Types {
	var members []string
	for i, name := range names {
		if types[i] != "" {
			members = append(members, memberText(name, types[i]))
		}
	}
	return objectOf(members)
}

func memberText(name string, types Types) string {
	quoted, _ := jsontext.AppendQuote(nil, name) // A name that is not UTF-8 fails the item itself.
	return string(quoted) + ":" + string(types)
}

func objectOf(members []string) Types { return Types("{" + strings.Join(members, ",") + "}") }

func (t Types) isObject() bool { return strings.HasPrefix(string(t), "{") }
func (t Types) isArray() bool  { return strings.HasPrefix(string(t), "[") }

// name gives the type that t names, or "" if t describes anything but a string.
func (t Types) name() string {
	if len(t) < 2 || t[0] != '"' {
		return ""
	}
	return unquote(string(t))
}

// members yields the members of an object, or with no name the elements of an array.
func (t Types) members(yield func(name string, inner Types) bool) {
	if !t.isObject() && !t.isArray() {
		return
	}
	pooled := decoders.Get().(*decoder)
	defer pooled.close()
	d := &pooled.json
	d.Reset(bytes.NewBufferString(string(t)), jsontext.AllowDuplicateNames(true))
	next := func() (string, error) {
		raw, err := d.ReadValue()
		end := int(d.InputOffset())
		return string(t[end-len(raw) : end]), err
	}
	_, _ = d.ReadToken()
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		name := ""
		if t.isObject() {
			quoted, err := next()
			if err != nil {
				return
			}
			name = unquote(quoted)
		}
		inner, err := next()
		if err != nil || !yield(name, Types(inner)) {
			return
		}
	}
}

// ListTypes describes an array, given the types of its elements.
func ListTypes(elements []Types) Types {
	if !slices.ContainsFunc(elements, func(t Types) bool { return t != "" }) {
		return ""
	}
	if elements[0].isObject() && !slices.ContainsFunc(elements, func(t Types) bool { return t != elements[0] }) {
		return elements[0]
	}
	texts := make([]string, len(elements))
	for i, t := range elements {
		texts[i] = cmp.Or(string(t), "null")
	}
	return Types("[" + strings.Join(texts, ",") + "]")
}

// Names lists the types that occur, without any [].
func (t Types) Names() (names []string) {
	if name := t.name(); name != "" {
		return []string{strings.TrimSuffix(name, "[]")}
	}
	for _, inner := range t.members {
		names = append(names, inner.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Fields gives the type of each field that is a string.
func (t Types) Fields() map[string]string {
	fields := map[string]string{}
	for name, inner := range t.members {
		fields[name] = inner.name()
	}
	return fields
}
