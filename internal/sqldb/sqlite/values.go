package sqlite

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (d dialect) Encode(c *sqldb.Column, v any) (sqldb.Cell, error) {
	text, isText := v.(string)
	switch {
	case c.Kind == sqldb.Integer:
		n, _, err := c.ParseInteger(v)
		return n, err
	case c.Kind == sqldb.Decimal:
		return encodeDecimal(c, v)
	case c.Kind == sqldb.Float:
		return encodeFloat(c, v)
	case c.Kind == sqldb.Boolean:
		return sqldb.ParseBoolean(v)
	case c.Kind == sqldb.Timestamp && isText:
		return v, c.CheckDate(text)
	default:
		// This includes a date that is a Unix time or a Julian day.
		return d.encodeAny(c, v)
	}
}

func encodeDecimal(c *sqldb.Column, v any) (sqldb.Cell, error) {
	n, text, err := c.ParseDecimal(v)
	switch {
	case err != nil:
		return nil, err
	case !c.Verbatim:
		return encodeNumber(n)
	case sqldb.IsJSONNumber(text):
		return text, nil
	default:
		return n.String(), nil
	}
}

// encodeFloat refuses NaN, which SQLite would store as NULL.
func encodeFloat(c *sqldb.Column, v any) (sqldb.Cell, error) {
	switch v {
	case "Infinity":
		return math.Inf(1), nil
	case "-Infinity":
		return math.Inf(-1), nil
	}
	f, _, err := c.ParseFloat(v)
	return f, err
}

func encodeNumber(n sqldb.Number) (sqldb.Cell, error) {
	if i, err := strconv.ParseInt(n.String(), 10, 64); err == nil {
		return i, nil
	}
	if f, exact := n.Float(64); exact {
		return f, nil
	}
	return nil, errors.New("SQLite would round it to a floating-point number; declare the column as DECIMAL TEXT, which keeps every digit")
}

func (d dialect) encodeAny(c *sqldb.Column, v any) (sqldb.Cell, error) {
	if _, isBool := v.(bool); isBool {
		return sqldb.ParseBoolean(v)
	}
	n, digits, err := sqldb.NumberOf(v)
	text, isText := v.(string)
	if err != nil || isText && c.Verbatim {
		return d.EncodeText(c, v)
	}
	if isText && text != n.String() {
		return nil, fmt.Errorf("SQLite would store it as the number %s; declare the column as TEXT", n)
	}
	if f, exact := n.Float(64); exact && c.Verbatim && strings.ContainsAny(digits, ".eE") {
		return f, nil
	}
	return encodeNumber(n)
}

func (dialect) EncodeText(c *sqldb.Column, v any) (sqldb.Cell, error) { return c.ParseText(v) }

// EncodeBytes never returns a nil slice, which the driver would bind as NULL.
func (dialect) EncodeBytes(data []byte) sqldb.Cell { return append([]byte{}, data...) }

func (dialect) Restore(c *sqldb.Column, v any) (sqldb.Cell, bool) {
	digits, isNumber := item.NumberText(v)
	if !isNumber || isDecimalText(c) {
		_, isText := v.(string)
		return v, isText && c.Kind != sqldb.Bytes
	}
	if i, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return i, true
	}
	f, _ := strconv.ParseFloat(digits, 64) // A number out of range gives the infinity that was read.
	return f, true
}

func isDecimalText(c *sqldb.Column) bool { return c.Kind == sqldb.Decimal && c.Verbatim }

func (dialect) Decode(c *sqldb.Column, cell sqldb.Cell, fidelity sqldb.Fidelity) any {
	switch cell := cell.(type) {
	case int64:
		if c.Kind == sqldb.Boolean && (cell == 0 || cell == 1) {
			return cell == 1
		}
		return json.Number(strconv.FormatInt(cell, 10))
	case float64:
		return decodeReal(cell, fidelity)
	case []byte:
		text := base64.StdEncoding.EncodeToString(cell)
		if c.Kind == sqldb.Bytes || fidelity == sqldb.Plain {
			return text
		}
		return sqldb.MarkBytes(text)
	}
	text := sqldb.CellText(cell)
	switch {
	case c.Kind == sqldb.Bytes:
		return sqldb.MarkText(text, fidelity)
	case isDecimalText(c) && sqldb.IsJSONNumber(text):
		return json.Number(text)
	default:
		return text
	}
}

func decodeReal(f float64, fidelity sqldb.Fidelity) any {
	if math.IsInf(f, 0) {
		sign := ""
		if f < 0 {
			sign = "-"
		}
		if fidelity == sqldb.Restorable {
			return json.Number(sign + "9e999")
		}
		return sign + "Infinity"
	}
	text := sqldb.FormatFloat(f, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0" // This tells a real from an integer.
	}
	return json.Number(text)
}

func (dialect) Normal(c *sqldb.Column, cell sqldb.Cell) string {
	_, isText := cell.(string)
	if blob, isBlob := cell.([]byte); isBlob {
		return "x'" + string(blob)
	}
	if isText && c.Kind != sqldb.Decimal {
		return "'" + sqldb.CellText(cell)
	}
	return sqldb.NormalNumber(sqldb.CellText(cell))
}

func (dialect) Canonical(c *sqldb.Column, cell sqldb.Cell) (string, bool) {
	switch cell := cell.(type) {
	case string:
		return "'" + fold(cell, c.Collation), true
	case []byte:
		return "x" + hex.EncodeToString(cell), true
	default:
		return sqldb.NormalNumber(sqldb.CellText(cell)), true
	}
}

// fold returns the same text for all texts that a collation takes as equal.
func fold(text, collation string) string {
	switch collation {
	case "RTRIM":
		return strings.TrimRight(text, " ")
	case "NOCASE":
		return strings.Map(func(r rune) rune {
			if r >= 'A' && r <= 'Z' {
				return r + 'a' - 'A'
			}
			return r
		}, text)
	default:
		return text
	}
}

func (dialect) SinceArg(text string) string { return text }
