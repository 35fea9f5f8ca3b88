package sqlsource

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

// A binder collects the parameters of a query. No value ever becomes part of the SQL.
type binder struct {
	dialect sqldb.Dialect
	// decodesBase64 says that the query mentions base64, and so is taken to decode bytes by itself.
	decodesBase64 bool
	args          []sqldb.Cell
	err           error
}

// bind returns the placeholders for a value: several for a list, and a row of them for a composite key.
func (b *binder) bind(field string, value any) string {
	switch value := value.(type) {
	case template.List:
		return b.list(field, value)
	case []any:
		return "(" + b.list(field, value) + ")"
	}
	b.args = append(b.args, b.cell(field, value))
	return b.dialect.Placeholder(len(b.args))
}

func (b *binder) list(field string, values []any) string {
	return strings.Join(sqldb.Map(values, func(value any) string { return b.bind(field, value) }), ", ")
}

func (b *binder) cell(field string, value any) sqldb.Cell {
	switch value := value.(type) {
	case nil:
		return nil
	case bool:
		bit, _ := sqldb.ParseBoolean(value)
		return bit
	case connector.Bytes:
		if b.decodesBase64 {
			return string(value)
		}
		cell, err := (&sqldb.Column{Name: field, Dialect: b.dialect, Kind: sqldb.Bytes}).Encode(string(value), false)
		b.err = cmp.Or(b.err, err)
		return cell
	case string:
		if field == connector.Since {
			return b.dialect.SinceArg(value)
		}
		return value
	}
	text, ok := item.Text(value)
	if !ok {
		b.err = fmt.Errorf("{%s} is %s; it must be a string, a number, true, false or null", field, item.Preview(value))
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	// Such a database would not convert text, and takes it for greater than every number.
	if f, err := strconv.ParseFloat(text, 64); err == nil && b.dialect.Traits().DynamicTypes && strings.Contains(text, ".") {
		return f
	}
	return text
}
