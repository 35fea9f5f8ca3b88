package schema

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// literal writes a constant as a value of a type, or returns "" if it is none.
func literal(n *node, t *Type, from, to Dialect) string {
	text := n.text
	switch {
	case n.op == opNull:
		return "NULL"
	case t.Kind == sqldb.Bytes && n.op != opNumber:
		if digits, isHex := strings.CutPrefix(text, `\x`); isHex && from.Traits().HexBytes {
			data, _ := hex.DecodeString(digits) // The server has printed it.
			return to.Bytes(data)
		}
		return to.Bytes([]byte(text))
	case t.Kind == sqldb.Text:
		if t.Labels != nil && !slices.Contains(t.Labels, text) || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return ""
		}
		return to.Text(text)
	case n.op == opBytes:
		return ""
	case t.isNumber():
		if _, digits, err := sqldb.NumberOf(text); err == nil {
			return digits
		}
	case t.Kind == sqldb.Boolean:
		if bit, err := sqldb.ParseBoolean(text); err == nil {
			return []string{"FALSE", "TRUE"}[bit]
		}
	case t.Kind == sqldb.Bits:
		return bitsLiteral(text, t, to)
	case t.Kind == sqldb.JSON && t.StandIn:
		// Of PostgreSQL's arrays, only the empty one is known.
		if text == "{}" {
			return to.Text("[]")
		}
	case t.Kind == sqldb.JSON && json.Valid([]byte(text)), t.Kind == sqldb.UUID, t.Kind == sqldb.Time && t.takes(text, to):
		return to.Text(text)
	case t.Kind == sqldb.Date || t.Kind == sqldb.Timestamp || t.Kind == sqldb.Instant:
		return dateLiteral(text, t, to)
	}
	return ""
}

func bitsLiteral(digits string, t *Type, to Dialect) string {
	n, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case err != nil:
		return ""
	case to.Traits().DynamicTypes:
		return digits
	}
	return fmt.Sprintf("B'%0*b'", t.Size, n)
}

// dateLiteral spells a date as the loaded ones are spelt.
func dateLiteral(text string, t *Type, to Dialect) string {
	column := &sqldb.Column{Dialect: to, Kind: t.Kind}
	cell, err := sqldb.EncodeDate(column, text)
	switch {
	case err != nil:
		return ""
	case to.Traits().DynamicTypes:
		cell = sqldb.DecodeText(column, sqldb.CellText(cell), sqldb.Plain)
	}
	return to.Text(sqldb.CellText(cell))
}

// dateFunctions are those among Syntax.Functions that give no time of day.
var dateFunctions = []string{"current_date", "curdate", "utc_date", "date"}

// translateDefault returns "" if a default does not carry over.
func translateDefault(c *Column, from, to Dialect) string {
	n, t := parse(from.Syntax().Tokenize(c.Default.SQL)), c.Type
	cutsTime := false
	// The column's own type does the work of a cast, unless that rounds a number or cuts off the time of day.
	for n.op == opCast && (n.args[0].op != opNumber || castKinds[n.text] != sqldb.Integer) {
		cutsTime, n = cutsTime || n.text == "date", n.args[0]
	}
	cutsTime = cutsTime || n.op == opCall && slices.Contains(dateFunctions, n.text)
	switch {
	case c.Default.Garbled, cutsTime && t.Kind != sqldb.Date:
		return ""
	case n.op == opList && len(n.args) == 0, n.op == opCall && n.text == "json_array" && len(n.args) == 0:
		return "(" + to.Text("[]") + ")"
	case n.op == opCall && n.text == "json_object" && len(n.args) == 0:
		return "(" + to.Text("{}") + ")"
	case n.op == opCall && isPlainCall(n):
		if function, known := from.Syntax().Functions[n.text]; known {
			if c.kept && t.Kind == sqldb.Instant {
				// Its type is MySQL's TIMESTAMP, which takes the session's time.
				t = &Type{Kind: sqldb.Timestamp, Scale: t.Scale, Scaled: t.Scaled}
			}
			return to.Function(function, t)
		}
	case n.isLiteral():
		value := literal(n, t, from, to)
		if value == "" || value == "NULL" {
			return value
		}
		if t.isNumber() && !t.takes(json.Number(sqldb.NormalNumber(value)), to) || t.Kind == sqldb.Text && t.Size > 0 && utf8.RuneCountInString(n.text) > t.Size {
			return ""
		}
		if to.Syntax().BracketedDefaults && (t.Kind == sqldb.JSON || t.isLarge()) {
			return "(" + value + ")"
		}
		return value
	}
	return ""
}

// isPlainCall reports whether a call has no argument but a precision, or SQLite's 'now'.
func isPlainCall(n *node) bool {
	if n.text == "datetime" || n.text == "date" {
		return len(n.args) == 1 && n.args[0].op == opString && n.args[0].text == "now"
	}
	return len(n.args) == 0 || len(n.args) == 1 && n.args[0].op == opNumber
}
