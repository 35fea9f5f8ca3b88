// Package usage finds how jq expressions use the rows of one source, without running them.
//
// One pass over the syntax tree answers two questions:
//   - Which columns must a row have? A table that lacks one would give null in every row. See presence.go.
//   - Is a field, at any depth, used as a list, as an object or as a whole? XML does not say, and a shape that
//     is taken from the definition is the same for every file. See value.go.
//
// Start with Analysis, and then with scope.query in query.go.
package usage

import (
	"maps"
	"slices"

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

// An Analysis collects what expressions use of the rows of one source. Pass Row through each expression in turn.
// Where it cannot tell whether a column is required, it takes it not to be. The zero Analysis is ready to use.
type Analysis struct {
	// Field describes the row.
	Field
	// These list columns, in the order of their first use. A column may be in several.
	mentioned, required, optional []string
	// attached says that the row is a parent or a joined row, and so is in a field of the item.
	attached bool
	// requiredInItem lists the columns that are required by a path through that field, as in `.parent.name`.
	requiredInItem []string
	// reshaped says that the field is piped or assigned to. That may test or change its columns, and voids requiredInItem.
	reshaped bool
	// probes counts the places that may test which fields the item has.
	probes int
}

// Row gives a row of the analysed source.
func (a *Analysis) Row() Value {
	return Value{origins: []origin{{field: &a.Field, single: true}}, presence: presence{item: true, analysed: true}}
}

// OtherRow gives a row of any other source.
func OtherRow() Value { return Value{presence: presence{item: true}} }

// Attach gives an item with its parent or its joined rows in one field.
func (a *Analysis) Attach(item Value, field string, rows Value) Value {
	out := item.with(field, rows).withPresence(item.adding(field))
	if rows.analysed {
		a.attached, out.related = true, field
	}
	return out
}

// Through notes what e uses of its input, and gives its result. A nil e passes its input on.
func (a *Analysis) Through(e *mapping.Expr, in Value) Value {
	if e == nil {
		return in
	}
	return a.scopeOf(e).query(e.Query(), in)
}

// Evaluate is Through for an expression whose whole result is used. A nil e uses nothing.
func (a *Analysis) Evaluate(e *mapping.Expr, in Value) {
	if e != nil {
		a.Through(e, in).Use()
	}
}

// Filter notes what a condition uses, and gives the values that pass it. A nil e passes them all.
func (a *Analysis) Filter(e *mapping.Expr, in Value) Value {
	if e == nil {
		return in
	}
	return a.scopeOf(e).filter(e.Query(), in)
}

// Require notes that a value must have these fields.
func (a *Analysis) Require(of Value, names ...string) {
	for _, name := range names {
		scope{Analysis: a}.noteRead(of, name)
	}
}

// Required lists the columns that every row must have.
func (a *Analysis) Required() (names []string) {
	candidates := a.required
	if !a.reshaped {
		candidates = slices.Concat(a.requiredInItem, a.required)
	}
	for _, name := range candidates {
		if !slices.Contains(a.optional, name) {
			names = appendNew(names, name)
		}
	}
	return names
}

// Mentioned lists the required columns, and those that are read only if they are there.
func (a *Analysis) Mentioned() []string {
	names := slices.Clone(a.mentioned)
	if a.attached {
		// A presence follows such a row only along a plain path. Fields has the other reads, as in `.lines | map(.price)`.
		for _, name := range slices.Sorted(maps.Keys(a.Fields)) {
			names = appendNew(names, name)
		}
	}
	return names
}

func appendNew(list []string, name string) []string {
	if slices.Contains(list, name) {
		return list
	}
	return append(list, name)
}
