package sqlsource

import (
	"cmp"
	"fmt"
	"regexp"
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
	decodes bool
	args    []sqldb.Cell
	err     error
}

// bind gives the marks for a value: several for a list, and a row of them for a composite key.
func (b *binder) bind(field string, value any) string {
	switch value := value.(type) {
	case template.List:
		return b.list(field, value)
	case []any:
		return "(" + b.list(field, value) + ")"
	}
	if b.args = append(b.args, b.cell(field, value)); b.dialect == sqldb.Postgres {
		return "$" + strconv.Itoa(len(b.args))
	}
	return "?"
}

func (b *binder) list(field string, values []any) string {
	marks := make([]string, len(values))
	for i, value := range values {
		marks[i] = b.bind(field, value)
	}
	return strings.Join(marks, ", ")
}

var utcMoment = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)T([\d:.]+)Z?$`)

func (b *binder) cell(field string, value any) sqldb.Cell {
	switch value := value.(type) {
	case nil:
		return nil
	case bool:
		if value {
			return int64(1)
		}
		return int64(0)
	case connector.Bytes:
		if b.decodes {
			return string(value)
		}
		cell, err := (&sqldb.Column{Name: field, Dialect: b.dialect, Kind: sqldb.Bytes}).Encode(string(value), false)
		b.err = cmp.Or(b.err, err)
		return cell
	case string:
		if field == connector.Since && b.dialect == sqldb.MySQL {
			// MySQL knows no Z, and the session is in UTC. As text this form is never the later one.
			return utcMoment.ReplaceAllString(value, "$1 $2")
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
	// SQLite would take any text for greater than every number.
	if f, err := strconv.ParseFloat(text, 64); err == nil && b.dialect == sqldb.SQLite && strings.Contains(text, ".") {
		return f
	}
	return text
}
