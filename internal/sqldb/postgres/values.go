package postgres

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (d dialect) Encode(c *sqldb.Column, v any) (sqldb.Cell, error) {
	switch c.Kind {
	case sqldb.Integer:
		_, digits, err := c.ParseInteger(v)
		return sqldb.TextCell(digits, v), err
	case sqldb.Decimal, sqldb.Float:
		return encodeFraction(c, v)
	case sqldb.Boolean:
		bit, err := sqldb.ParseBoolean(v)
		return bitCells[bit], err
	case sqldb.JSON:
		return encodeJSON(c, v)
	case sqldb.Date, sqldb.Timestamp, sqldb.Instant:
		return sqldb.EncodeDate(c, v)
	default:
		return d.encodeOther(c, v)
	}
}

var bitCells = [2]sqldb.Cell{"0", "1"}

func encodeFraction(c *sqldb.Column, v any) (sqldb.Cell, error) {
	if v == "NaN" || v == "Infinity" || v == "-Infinity" {
		return v, nil
	}
	if c.Kind == sqldb.Float {
		_, text, err := c.ParseFloat(v)
		return sqldb.TextCell(text, v), err
	}
	_, text, err := c.ParseDecimal(v)
	return sqldb.TextCell(text, v), err
}

func encodeJSON(c *sqldb.Column, v any) (sqldb.Cell, error) {
	text, err := sqldb.JSONText(v)
	if !c.Verbatim && strings.Contains(strings.ReplaceAll(text, `\\`, ""), `\u0000`) {
		return nil, errors.New("jsonb cannot store a NUL character; remove it in the mapping")
	}
	return text, err
}

// strictForms has the one unambiguous form of each type whose parser makes something of nearly any text.
var strictForms = map[string]struct {
	form *regexp.Regexp
	why  string
}{
	// The server would read 10 as 10.0.0.0/8.
	"cidr": {regexp.MustCompile(`[:/]|\..*\..*\.`), "it is not a whole network, such as 10.0.0.0/8"},
	// It would read 2024-07-01 as 20:24:00:07:00:01.
	"macaddr": {regexp.MustCompile(`^\s*(?:(?:[[:xdigit:]]{2}[:.-]?){6}|[[:xdigit:]]{1,2}(?:[:-][[:xdigit:]]{1,2}){5})\s*$`), "it is not an address such as 08:00:2b:01:02:03"},
	// It would ignore other punctuation, and round a longer fraction.
	"interval": {regexp.MustCompile(`^(?:[\w\s:+@,-]|\.\d{0,6}0*(?:[^\d.]|$))*$`), `it is not an interval such as P1DT2H or "1 day 2 hours", with at most 6 digits after a point`},
}

var timeOffset = regexp.MustCompile(` ?(?:[Zz]|UTC|[+-]\d\d(?::?[0-5]\d){0,2})$`)

func (d dialect) encodeOther(c *sqldb.Column, v any) (sqldb.Cell, error) {
	text, _ := item.Text(v)
	switch c.OwnClass {
	case sqldb.ClassMoney:
		return encodeMoney(c, v)
	case sqldb.ClassTime:
		// The server would also take a timestamp for a timetz, and drop its date.
		return text, c.CheckTime(timeOffset.ReplaceAllString(text, ""))
	}
	if strict, known := strictForms[c.Cast]; known && !strict.form.MatchString(text) {
		return nil, errors.New(strict.why)
	}
	return d.EncodeText(c, v)
}

// An amount is digits, in groups of three or not, and perhaps a fraction, with signs and a currency around them.
var amount = regexp.MustCompile(`^(?:\D*[^\d.,])?(?:\d+|\d{1,3}(?:(\D)\d{3})+?)(?:(\D)(\d+))?\D*$`)

// encodeMoney writes a number with the server's decimal mark. The server would take any other mark for
// a separator of thousands, so text that is no plain number must be in the server's own form.
func encodeMoney(c *sqldb.Column, v any) (sqldb.Cell, error) {
	if _, _, err := sqldb.NumberOf(v); err == nil {
		n, _, err := c.ParseDecimal(v)
		return strings.Replace(n.String(), ".", c.DecimalMark, 1), err
	}
	text, _ := v.(string)
	if !isAmount(c, text) {
		return nil, errors.New("it is neither a number nor an amount as the server's lc_monetary writes one; make it a number in the mapping")
	}
	return text, nil
}

func isAmount(c *sqldb.Column, text string) bool {
	m := amount.FindStringSubmatch(text)
	if m == nil {
		return false
	}
	separator, lastMark, lastDigits := m[1], m[2], m[3]
	switch {
	case separator != "" && separator == c.DecimalMark:
		return false
	case lastMark == "":
		return true
	case lastMark == c.DecimalMark:
		return len(strings.TrimRight(lastDigits, "0")) <= c.Scale
	default:
		return len(lastDigits) == 3
	}
}

// octalByte is how the server prints a "char" that is not ASCII.
var octalByte = regexp.MustCompile(`^\\[23][0-7][0-7]$`)

func (dialect) EncodeText(c *sqldb.Column, v any) (sqldb.Cell, error) {
	text, err := c.ParseText(v)
	switch {
	case strings.Contains(text, "\x00"):
		return nil, errors.New(`PostgreSQL cannot store a NUL character; remove it in the mapping, as with gsub("\u0000"; "")`)
	case err != nil:
		return nil, err
	case c.Cast == "name" && len(text) > c.Size, c.Cast == `"char"` && len(text) > 1 && !octalByte.MatchString(text):
		return nil, fmt.Errorf("it has %d bytes, and PostgreSQL would cut it; shorten it in the mapping, or use a text column", len(text))
	default:
		return sqldb.TextCell(text, v), nil
	}
}

func (dialect) EncodeBytes(data []byte) sqldb.Cell { return `\x` + hex.EncodeToString(data) }

func (dialect) Restore(c *sqldb.Column, v any) (sqldb.Cell, bool) {
	_, isText := v.(string)
	return v, isText && (c.Kind == sqldb.Text || c.OwnClass == sqldb.ClassMoney)
}

func (dialect) Decode(c *sqldb.Column, cell sqldb.Cell, fidelity sqldb.Fidelity) any {
	text, _ := cell.(string)
	switch {
	case c.Kind == sqldb.Boolean:
		return text == "t"
	case c.Kind == sqldb.Bytes:
		data, _ := hex.DecodeString(strings.TrimPrefix(text, `\x`)) // Each transaction asks for this format.
		return base64.StdEncoding.EncodeToString(data)
	case c.Kind == sqldb.Instant && c.Zone != "" && !strings.HasSuffix(text, "+00"):
		return decodeInstant(text)
	default:
		return sqldb.DecodeText(c, text, fidelity)
	}
}

func (dialect) Normal(c *sqldb.Column, cell sqldb.Cell) string {
	text := sqldb.CellText(cell)
	if c.Kind == sqldb.Boolean {
		return strconv.FormatBool(text == "t" || text == "1")
	}
	return sqldb.NormalText(c, text)
}

func (dialect) Canonical(c *sqldb.Column, cell sqldb.Cell) (string, bool) {
	if c.Collation != "" || c.Kind == sqldb.Other || c.Kind == sqldb.JSON {
		return "", false
	}
	return sqldb.CanonicalText(c, sqldb.CellText(cell)), true
}

func (dialect) SinceArg(text string) string { return text }
