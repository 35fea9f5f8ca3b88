// Package usage finds how jq expressions use the fields of a row, at any depth, without running them.
//
// XML does not say which of its elements are lists or objects. Their shapes are taken from
// how the definition uses them, so that they stay the same whatever a file holds.
package usage

import (
	"maps"
	"slices"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping"
)

// A Field tells how a row, or one field in it, is used. The zero Field is not used.
type Field struct {
	// List says that it is used as an array. The rest then describes its elements.
	List bool
	// Measured says that its length is taken, which suits text as well as an array.
	Measured bool
	// Whole says that its value is used as it is: written, compared or given to a function.
	Whole bool
	// Fields are the fields that are read of it by name.
	Fields map[string]*Field
	// replaced names the fields that were deleted or assigned before every use of the whole.
	replaced []string
}

// Copies reports whether the field of this name is used as a part of the whole.
func (f *Field) Copies(name string) bool { return f.Whole && !slices.Contains(f.replaced, name) }

// Row gives the value of a row, whose uses are noted in f.
func (f *Field) Row() Value { return Value{origins: []origin{{field: f, single: true}}} }

// A Value tells which parts of a row a jq value may be, or may hold. The zero Value has none.
type Value struct {
	origins []origin
	// members and elements are the contents of an object or array that jq has built.
	members  map[string]Value
	elements *Value
	// typeOf is set for the result of `type`.
	typeOf *Value
}

// An origin is a field that a value may be.
type origin struct {
	field *Field
	// single marks the row, or one element of a list, as opposed to what may be a list.
	single bool
	// replaced names the fields that jq has deleted or assigned since.
	replaced []string
}

// Through notes what e uses of v, and gives its result. A nil e passes v on.
func (v Value) Through(e *mapping.Expr) Value {
	if e == nil {
		return v
	}
	query, err := gojq.Parse(e.String())
	if err != nil {
		return v.Use()
	}
	s := scope{}
	for _, f := range e.Functions() {
		s[f.Name] = added
	}
	return s.query(query, v)
}

// Use notes that v is used as it is. It gives what is known of anything computed from it.
func (v Value) Use() Value {
	for _, o := range v.origins {
		if o.field.Whole {
			o.field.replaced = slices.DeleteFunc(o.field.replaced, func(name string) bool { return !slices.Contains(o.replaced, name) })
		} else {
			o.field.Whole, o.field.replaced = true, slices.Clone(o.replaced)
		}
	}
	for _, member := range v.members {
		member.Use()
	}
	if v.elements != nil {
		v.elements.Use()
	}
	return Value{}
}

// Field notes that v is an object with this field, and gives the field.
func (v Value) Field(name string) Value {
	out := v.members[name]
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
	return out
}

// With gives v with one field set to member.
func (v Value) With(name string, member Value) Value {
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
func (v Value) Array() Value { return Value{elements: &v} }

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
			Value{origins: []origin{o}}.Use()
			continue
		}
		o.field.List, o.single = true, true
		out = out.or(Value{origins: []origin{o}})
	}
	return out
}

// asList notes that v is expected to be an array at times, without a look at its elements.
func (v Value) asList() Value {
	for _, o := range v.origins {
		o.field.List = o.field.List || !o.single
	}
	return v
}

func (v Value) measure() Value {
	for _, o := range v.origins {
		if o.single {
			Value{origins: []origin{o}}.Use()
		} else {
			o.field.Measured = true
		}
	}
	return Value{}
}

// or gives a value that may be either.
func (v Value) or(other Value) Value {
	out := Value{origins: slices.Clone(v.origins), members: maps.Clone(v.members), elements: v.elements}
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

func (o origin) equal(other origin) bool {
	return o.field == other.field && o.single == other.single && slices.Equal(o.replaced, other.replaced)
}
