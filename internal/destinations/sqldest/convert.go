package sqldest

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A conversion applies sqldb's table of conversions to the records for one table.
type conversion struct {
	table  *sqldb.Table
	fields []field
	// types are those of the item that was converted last. Successive items nearly always have the same.
	types item.Types
	// typedFields has what those types say of the item's own fields.
	typedFields []typedField
	// derived is nil unless those types include bytes.
	derived *derivedFields
	d       *destination
}

// A field is a column, and what is known of the values that go into it.
type field struct {
	*sqldb.Column
	encoding sqldb.Encoding
	// binary is set for a binary column that has no encoding.
	binary *binaryField

	// These say what the column takes as it is: a number, true or false, an object or array, any string of an item with the
	// current types, and the string in such an item's field of the same name. They let most values skip the table of conversions.
	takesNumbers, takesBooleans, takesDocuments, takesStrings, takesSameField bool
}

func (d *destination) Conversion(ctx context.Context) (connector.Conversion, error) {
	table, err := d.freshTable(ctx)
	// Check and Begin report a missing table.
	if isMissing(err) {
		table = &sqldb.Table{}
	} else if err != nil {
		return nil, err
	}
	v := &conversion{table: table, d: d}
	for _, c := range table.Columns {
		f := field{Column: c, encoding: d.config.Bytes[c.Name]}
		f.takesNumbers, f.takesBooleans = c.TakesAsIs(string(sqldb.ClassNumber)), c.TakesAsIs(string(sqldb.ClassBoolean))
		f.takesDocuments = c.TakesAsIs(string(sqldb.ClassDocument))
		if c.Leaf().Kind == sqldb.Bytes && f.encoding == "" {
			f.binary = &binaryField{encoded: d.mapsToBase64(c.Name)}
		}
		v.fields = append(v.fields, f)
	}
	v.setTypes("")
	return v, nil
}

// setTypes prepares for items with these types.
func (v *conversion) setTypes(types item.Types) {
	v.types = types
	names, typeOfField := append(types.Names(), string(sqldb.ClassUntyped)), types.Fields()
	v.derived, v.typedFields = nil, nil
	for name, typeName := range typeOfField {
		v.typedFields = append(v.typedFields, typedField{name, typeName})
	}
	if slices.Contains(names, string(sqldb.ClassBytes)) {
		v.derived = v.d.derivedFor(v.table, v.fields)
	}
	for i := range v.fields {
		f := &v.fields[i]
		f.takesStrings = f.encoding == "" && !slices.ContainsFunc(names, func(name string) bool { return !f.TakesAsIs(name) })
		f.takesSameField = f.encoding == "" && f.TakesAsIs(typeOfField[f.Name])
	}
}

// originsOf prepares for an item.
func (v *conversion) originsOf(from item.Typed) origins {
	if from.Types != v.types {
		v.setTypes(from.Types)
	}
	return origins{Typed: from, fields: v.typedFields}
}

func (v *conversion) Convert(record item.Object, from item.Typed) (item.Object, *item.Failure) {
	o, changes, known := v.originsOf(from), item.Object{}, 0
	if v.derived != nil {
		if err := v.derived.check(record, &o); err != nil {
			return nil, rejected(err)
		}
	}
	for i := 0; i < len(v.fields) && known < len(record); i++ {
		f := &v.fields[i]
		mapped, given := record[f.Name]
		if given {
			known++
		}
		if f.takesAsIs(mapped, from) {
			continue
		}
		converted, err := f.convert(mapped, &o)
		if err != nil {
			return nil, rejected(err)
		}
		changes[f.Name] = converted
	}
	if known < len(record) {
		v.markBytesWithNoColumn(record, &o, changes)
	}
	if len(changes) > 0 {
		record = maps.Clone(record)
		maps.Copy(record, changes)
	}
	return record, nil
}

func (f *field) takesAsIs(mapped any, from item.Typed) bool {
	switch mapped := mapped.(type) {
	case nil:
		return true
	case json.Number:
		return f.takesNumbers
	case bool:
		return f.takesBooleans
	case []any, item.Object:
		return f.takesDocuments && !sqldb.IsMark(mapped)
	case string:
		return (f.takesStrings || f.takesSameField && from.Holds(f.Name, mapped)) && f.CheckAmbiguity(mapped) == nil
	}
	return false
}

func (f *field) convert(mapped any, o *origins) (any, error) {
	if f.binary != nil && !f.isArrayText(mapped) {
		return f.convertBinary(mapped, o)
	}
	return f.Convert(mapped, o.typeOf, f.encoding)
}

// markBytesWithNoColumn lets Check suggest a binary type for the missing column.
func (v *conversion) markBytesWithNoColumn(record item.Object, o *origins, changes item.Object) {
	for name, mapped := range record {
		if text, isText := mapped.(string); isText && v.table.Column(name) == nil && o.typeOf(text) == string(sqldb.ClassBytes) {
			changes[name] = sqldb.MarkBytes(text)
		}
	}
}

// origins finds the types of an item's strings when the first is asked for, since most records need none.
type origins struct {
	item.Typed
	fields   []typedField
	searches int
	found    item.Origins
}

// maxSearches is how many searches through an item's fields cost about as much as finding all its strings.
const maxSearches = 8

type typedField struct{ name, typeName string }

// of returns the type of a string, and whether the item holds that string.
func (o *origins) of(text string) (typeName string, fromItem bool) {
	// Most strings are a field of the item. One of a single byte may share its address with others.
	if o.searches < maxSearches && len(text) > 1 {
		o.searches++
		for _, field := range o.fields {
			if o.Holds(field.name, text) {
				return field.typeName, true
			}
		}
	}
	if o.found == nil {
		o.found = o.Origins()
	}
	return o.found.Of(text)
}

func (o *origins) typeOf(text string) string {
	name, _ := o.of(text)
	return name
}
