package sqldest

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// foreignColumns matches the list of a foreign key's own columns. The rest of such a message names the parent's.
var foreignColumns = regexp.MustCompile(`FOREIGN KEY \([^)]*\)`)

// explain turns a refusal into a failure that names the columns at fault and their values.
// Databases name a column, a constraint or a value, but seldom both column and value.
func (t *tx) explain(ctx context.Context, r *row, request connector.Request) (failure *item.Failure, blamed []string, err error) {
	message, err := t.conn.Explain(ctx, t.table, r.refusal, r.cell)
	if err != nil {
		return nil, nil, err
	}
	value := func(c *sqldb.Column) string {
		for _, fields := range []item.Object{request.Record, request.Key} {
			if v, given := fields[c.Name]; given {
				return item.Preview(v)
			}
		}
		return "not in the record"
	}
	var subjects []string
	for _, c := range t.suspects(r, message) {
		blamed, subjects = append(blamed, c.Name), append(subjects, fmt.Sprintf("column %q is %s", c.Name, value(c)))
	}
	if len(subjects) == 0 {
		record, _ := item.Encode(request.Record)
		subjects = []string{"the record is " + item.Shorten(string(record), 300)}
	}
	if detail := r.refusal.Detail; detail != "" {
		message += " (" + strings.TrimSuffix(detail, ".") + ")"
	}
	if len(r.cycle) > 1 {
		message += fmt.Sprintf("; it is one of %d rows that refer to each other, and any of them may be the cause", len(r.cycle))
	}
	if r.swapFailure != "" && r.refusal.Cause == sqldb.NotUnique {
		message += "; " + r.swapFailure
	}
	return item.Fail(item.Rejected, "%s: %s", strings.Join(subjects, ", "), message), blamed, nil
}

// suspects returns the columns that a message seems to be about. It tries the surest clue first.
func (t *tx) suspects(r *row, message string) (found []*sqldb.Column) {
	var constrained strings.Builder
	for name, columns := range t.table.Constraints {
		// MySQL may put the table before the name of an index.
		if quotes(message, name) || strings.HasSuffix(message, "."+name+"'") {
			constrained.WriteString(columns + " ")
		}
	}
	for _, clue := range []func(*sqldb.Column) bool{
		func(c *sqldb.Column) bool {
			return sqldb.Mentions(strings.Join(foreignColumns.FindAllString(message, -1), " "), c.Name)
		},
		func(c *sqldb.Column) bool { return sqldb.Mentions(constrained.String(), c.Name) },
		func(c *sqldb.Column) bool { return quotes(message, c.Name) },
		func(c *sqldb.Column) bool { return r.cell(c) != nil && quotes(message, sqldb.CellText(r.cell(c))) },
		func(c *sqldb.Column) bool { return lacksCharacters(c, sqldb.CellText(r.cell(c)), message) },
		func(c *sqldb.Column) bool { return sqldb.Mentions(message, c.Name) },
		func(c *sqldb.Column) bool { return r.cell(c) != nil && sqldb.Mentions(message, "type "+c.Type) },
	} {
		for _, c := range t.table.Columns {
			if clue(c) {
				found = append(found, c)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	return found
}

// lacksCharacters reports whether a message is about a narrow character set that the text may exceed.
func lacksCharacters(c *sqldb.Column, text, message string) bool {
	return c.Charset != "" && strings.Contains(message, c.Charset) && utf8.RuneCountInString(text) < len(text)
}

// quotes reports whether a message has the text in quotes.
func quotes(message, text string) bool {
	for _, quote := range []string{`"`, "'", "`"} {
		if len(text) < len(message) && strings.Contains(message, quote+text+quote) {
			return true
		}
	}
	return false
}
