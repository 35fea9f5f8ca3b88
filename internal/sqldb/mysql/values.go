package mysql

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func (d dialect) Encode(c *sqldb.Column, v any) (sqldb.Cell, error) {
	switch c.Kind {
	case sqldb.Integer, sqldb.Bits:
		return encodeInteger(c, v)
	case sqldb.Decimal:
		n, _, err := c.ParseDecimal(v)
		if err != nil {
			return nil, err
		}
		return n.String(), nil
	case sqldb.Float:
		// The server parses a double first, so it needs all digits to arrive at the same float.
		f, _, err := c.ParseFloat(v)
		return sqldb.FormatFloat(f, 64), err
	case sqldb.JSON:
		text, err := sqldb.JSONText(v)
		if err != nil || c.Verbatim {
			return text, err
		}
		return text, checkJSONNumbers(text)
	case sqldb.Date, sqldb.Timestamp, sqldb.Instant:
		return sqldb.EncodeDate(c, v)
	default:
		return d.EncodeText(c, v)
	}
}

func encodeInteger(c *sqldb.Column, v any) (sqldb.Cell, error) {
	isYear := strings.HasPrefix(c.Type, "year")
	if _, isBool := v.(bool); isBool && isYear {
		return nil, sqldb.ErrNotNumber
	}
	n, _, err := c.ParseInteger(v)
	switch {
	case c.Unsigned:
		return uint64(n), err
	case isYear && n > 0 && n < 100:
		// The server would read 24 as 2024.
		return nil, sqldb.ErrRange
	default:
		return n, err
	}
}

// checkJSONNumbers finds numbers that MySQL's binary JSON would round.
func checkJSONNumbers(document string) error {
	tokens := json.NewDecoder(strings.NewReader(document))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if digits, ok := token.(json.Number); ok {
			_, signedErr := digits.Int64()
			_, unsignedErr := strconv.ParseUint(string(digits), 10, 64)
			if signedErr != nil && unsignedErr != nil && !sqldb.FitsDouble(string(digits)) {
				return fmt.Errorf("MySQL would round the number %s in it; make that a string in the mapping", digits)
			}
		}
	}
	return nil
}

func isEnumOrSet(c *sqldb.Column) bool {
	return strings.HasPrefix(c.Type, "enum(") || strings.HasPrefix(c.Type, "set(")
}

func (dialect) EncodeText(c *sqldb.Column, v any) (sqldb.Cell, error) {
	text, err := c.ParseText(v)
	if err != nil || !isEnumOrSet(c) {
		return sqldb.TextCell(text, v), err
	}
	isNumber := text != "" && sqldb.AllDigits(strings.Trim(text, " +"))
	if isNumber && !strings.Contains(c.Type, "'"+text+"'") {
		return nil, errors.New("it is no member, and MySQL would take it as the position of one")
	}
	return text, nil
}

// EncodeBytes never returns a nil slice, which the driver would send as NULL.
func (dialect) EncodeBytes(data []byte) sqldb.Cell { return append([]byte{}, data...) }

func (dialect) Restore(c *sqldb.Column, v any) (sqldb.Cell, bool) {
	text, isText := v.(string)
	switch {
	case c.Kind == sqldb.Instant && strings.HasSuffix(text, "Z"):
		// It is a valid time, which Encode shifts to the session's offset.
		return nil, false
	case c.HoldsDates():
		return strings.Replace(text, "T", " ", 1), isText
	default:
		return v, isText && c.Kind == sqldb.Text
	}
}

func (dialect) Decode(c *sqldb.Column, cell sqldb.Cell, fidelity sqldb.Fidelity) any {
	text, _ := cell.(string)
	switch {
	case c.Kind == sqldb.Bits:
		return json.Number(new(big.Int).SetBytes([]byte(text)).String())
	case c.Kind == sqldb.Bytes:
		return base64.StdEncoding.EncodeToString([]byte(text))
	case c.Kind == sqldb.Instant && c.Zone != "":
		if local, err := time.Parse(time.DateTime, text); err == nil {
			return local.Add(-c.ZoneOffset).Format(time.RFC3339Nano)
		}
	}
	return sqldb.DecodeText(c, text, fidelity)
}

func (dialect) Normal(c *sqldb.Column, cell sqldb.Cell) string {
	text := sqldb.CellText(cell)
	_, isText := cell.(string)
	switch {
	case isEnumOrSet(c):
		return normalMembers(c, text)
	case c.Kind == sqldb.Bits && isText:
		return sqldb.CellText(c.Decode(cell, sqldb.Plain))
	case c.Kind == sqldb.Other:
		// MariaDB's INET4 and INET6.
		if address, err := netip.ParseAddr(text); err == nil {
			return address.String()
		}
	}
	return sqldb.NormalText(c, text)
}

// normalMembers is Normal for an ENUM or a SET. Their members may differ only in case, unless the collation ignores it.
func normalMembers(c *sqldb.Column, text string) string {
	text = strings.TrimRight(text, " ")
	if strings.HasSuffix(c.Collation, "_ci") {
		text = strings.ToLower(text)
	}
	if strings.HasPrefix(c.Type, "enum(") {
		return text
	}
	members := strings.Split(text, ",")
	slices.Sort(members)
	return strings.Join(slices.Compact(members), ",")
}

func (dialect) Canonical(c *sqldb.Column, cell sqldb.Cell) (string, bool) {
	text := sqldb.CellText(cell)
	switch {
	case c.Kind == sqldb.Bytes:
		return hex.EncodeToString([]byte(text)), true
	case c.Kind != sqldb.Text:
		return sqldb.CanonicalText(c, text), true
	case c.Charset != "" || !strings.HasSuffix(c.Collation, "_bin"):
		return "", false
	case ignoresTrailingSpace(c):
		return strings.TrimRight(text, " "), true
	default:
		return text, true
	}
}

// ignoresTrailingSpace reports whether the column's collation is PAD SPACE.
func ignoresTrailingSpace(c *sqldb.Column) bool {
	return !strings.Contains(c.Collation, "nopad") && !strings.Contains(c.Collation, "_0900_")
}

var utcTimestamp = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)T([\d:.]+)Z?$`)

// SinceArg drops the Z, which the server does not know; the session is in UTC.
// Where the query compares text, this form sorts before the ISO one, so no row is missed.
func (dialect) SinceArg(text string) string { return utcTimestamp.ReplaceAllString(text, "$1 $2") }
