package sqldest

import (
	"encoding/base64"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// copiedField matches the mapping of one field that only passes a value on.
var copiedField = regexp.MustCompile(`^\{ \w+(: (\.\w+)+)? \}$|^\{\}$|^\.$`)

// derivedFields are the fields that jq may compute from bytes. Bytes that are copied to a text column arrive as
// their text, so the author of a mapping may expect jq to see text too. But jq sees their base64.
type derivedFields struct {
	table   *sqldb.Table
	columns []*sqldb.Column
	expr    *mapping.Expr
}

// derivedFor compiles an expression for each column, so its result is cached until the table is described again.
func (d *destination) derivedFor(table *sqldb.Table, fields []field) *derivedFields {
	if c := d.derived.Load(); c != nil && c.table == table {
		return c
	}
	c := &derivedFields{table: table}
	if d.env.Map == nil {
		return c
	}
	var names []string
	for _, f := range fields {
		own := d.env.Map.Only([]string{f.Name})
		// A key from `ref` cannot be computed here.
		exempt := copiedField.MatchString(own.String()) || strings.Contains(own.String(), "@base64") || len(own.Targets()) > 0
		if f.binary == nil && f.encoding == "" && !exempt {
			c.columns, names = append(c.columns, f.Column), append(names, f.Name)
		}
	}
	c.expr = d.env.Map.Only(names)
	d.derived.Store(c)
	return c
}

// check rejects a record that would differ if the mapping had seen the item's bytes as text.
func (c *derivedFields) check(record item.Object, o *origins) error {
	var asText, again item.Object
	for _, column := range c.columns {
		mapped, given := record[column.Name]
		if !given {
			continue
		}
		if asText == nil {
			decoded, changed := o.bytesAsText(o.Value)
			if changed {
				asText, _ = c.expr.Object(decoded)
			}
			if asText == nil {
				return nil
			}
		}
		written := mapped
		if _, isText := mapped.(string); isText || column.Kind == sqldb.Array {
			written, _ = o.bytesAsText(mapped)
		}
		if reflect.DeepEqual(written, asText[column.Name]) {
			continue
		}
		if again == nil {
			again, _ = c.expr.Object(o.Value)
		}
		// A value that differs on every call, such as the current time, proves nothing.
		if reflect.DeepEqual(mapped, again[column.Name]) {
			return column.CannotTake(mapped, errors.New("the mapping has computed it from bytes, which jq sees as base64; "+
				"pass them through @base64d first, or set `bytes: {"+column.Name+": base64}` under sql to keep the base64"))
		}
	}
	return nil
}

// bytesAsText returns a value with the item's bytes as text, where they are UTF-8.
func (o *origins) bytesAsText(v any) (decoded any, changed bool) {
	inner := func(v any) any {
		decoded, isChanged := o.bytesAsText(v)
		changed = changed || isChanged
		return decoded
	}
	switch v := v.(type) {
	case string:
		if o.typeOf(v) != string(sqldb.ClassBytes) {
			return v, false
		}
		if data, err := base64.StdEncoding.DecodeString(v); err == nil && utf8.Valid(data) {
			return string(data), true
		}
	case []any:
		list := sqldb.Map(v, inner)
		return list, changed
	case item.Object:
		object := make(item.Object, len(v))
		for name, member := range v {
			object[name] = inner(member)
		}
		return object, changed
	}
	return v, false
}
