package usage

import (
	"maps"
	"slices"
)

// A Value tells which parts of a row a jq value may be, or may hold. The zero Value has none.
type Value struct {
	origins []origin
	// members and elements are the contents of an object or array that jq has built.
	members  map[string]Value
	elements *Value
	// typeOf is set for the result of `type`.
	typeOf *Value
	presence
}

// An origin is a field that a value may be.
type origin struct {
	field *Field
	// single marks the row, or one element of a list, as opposed to what may be a list.
	single bool
	// replaced names the fields that jq has deleted or assigned since.
	replaced []string
}

func (o origin) equal(other origin) bool {
	return o.field == other.field && o.single == other.single && slices.Equal(o.replaced, other.replaced)
}

func (o origin) use() {
	if !o.field.Whole {
		o.field.Whole, o.field.replaced = true, slices.Clone(o.replaced)
		return
	}
	o.field.replaced = slices.DeleteFunc(o.field.replaced, func(name string) bool { return !slices.Contains(o.replaced, name) })
}

// Use notes that v is used as it is.
func (v Value) Use() {
	for _, o := range v.origins {
		o.use()
	}
	for _, member := range v.members {
		member.Use()
	}
	if v.elements != nil {
		v.elements.Use()
	}
}

// Field notes that v is used as an object with this field, and gives the field. It does not make the field required.
func (v Value) Field(name string) Value {
	out := v.members[name].withoutPresence()
	for _, o := range v.origins {
		if slices.Contains(o.replaced, name) {
			continue
		}
		if o.field.Fields == nil {
			o.field.Fields = map[string]*Field{}
		}
		if o.field.Fields[name] == nil {
			o.field.Fields[name] = new(Field)
		}
		out = out.or(Value{origins: []origin{{field: o.field.Fields[name]}}})
	}
	if v.item && v.related != "" && name == v.related {
		out.presence = presence{analysed: true, unsure: v.unsure}
	}
	return out
}

// with gives v with one field set to member.
func (v Value) with(name string, member Value) Value {
	out := Value{members: map[string]Value{}}
	maps.Copy(out.members, v.members)
	out.members[name] = member
	for _, o := range v.origins {
		o.replaced = append(slices.Clone(o.replaced), name)
		out.origins = append(out.origins, o)
	}
	return out
}

// Array gives an array that holds v.
func (v Value) Array() Value { return Value{elements: &v, presence: presence{analysed: v.analysed}} }

// each notes that v is iterated, and gives its elements.
func (v Value) each() Value {
	var out Value
	if v.elements != nil {
		out = *v.elements
	}
	for _, member := range v.members {
		out = out.or(member)
	}
	for _, o := range v.origins {
		if o.single {
			// These are the values of an object, whatever their names.
			o.use()
			continue
		}
		o.field.List, o.single = true, true
		out = out.or(Value{origins: []origin{o}})
	}
	return out.withoutPresence()
}

// useAsList notes that v is expected to be an array at times. Its elements are not used.
func (v Value) useAsList() {
	for _, o := range v.origins {
		o.field.List = o.field.List || !o.single
	}
}

// useLength notes that v's length is taken.
func (v Value) useLength() {
	for _, o := range v.origins {
		if o.single {
			o.use()
		} else {
			o.field.Measured = true
		}
	}
}

// or gives a value that may be either.
func (v Value) or(other Value) Value {
	out := Value{origins: slices.Clone(v.origins), members: maps.Clone(v.members), elements: v.elements, presence: v.presence.or(other.presence)}
	for _, o := range other.origins {
		if !slices.ContainsFunc(out.origins, o.equal) {
			out.origins = append(out.origins, o)
		}
	}
	for name, member := range other.members {
		if out.members == nil {
			out.members = map[string]Value{}
		}
		out.members[name] = out.members[name].or(member)
	}
	if v.elements == nil {
		out.elements = other.elements
	} else if other.elements != nil {
		out.elements = new(v.elements.or(*other.elements))
	}
	return out
}

func (v Value) withPresence(p presence) Value {
	v.presence = p
	return v
}

func (v Value) withoutPresence() Value { return v.withPresence(presence{}) }
