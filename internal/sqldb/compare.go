package sqldb

import (
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// Same reports whether two cells, each from Encode or from the table, are one value of the column's type.
// Texts that only a collation takes as equal are not the same.
func (c *Column) Same(a, b Cell) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	if text, ok := a.(string); ok && b == text {
		return true
	}
	return c.Dialect.Normal(c, a) == c.Dialect.Normal(c, b)
}

// NormalText is Dialect.Normal for the kinds that all servers print alike.
func NormalText(c *Column, text string) string {
	switch c.Kind {
	case Text:
		if c.Padded {
			return strings.TrimRight(text, " ")
		}
	case Integer, Decimal:
		return NormalNumber(text)
	case Float:
		f, _ := strconv.ParseFloat(text, c.Size) // Encode and the server give only numbers.
		return NormalNumber(strconv.FormatFloat(f, 'e', -1, c.Size))
	case Time:
		return CanonicalText(c, text)
	case Timestamp, Instant:
		return CellText(c.Decode(text, Plain))
	case JSON:
		if hash, err := item.HashOf(c.Decode(text, Marked)); err == nil {
			return hash.String()
		}
	case Array:
		if list, ok := parseArray(text); ok {
			return c.Element.normalElement(list)
		}
	}
	return text
}

// CanonicalText is Dialect.Canonical for the kinds that all servers compare alike.
func CanonicalText(c *Column, text string) string {
	switch {
	case c.Kind == Decimal || c.Kind == Float:
		return NormalNumber(text)
	case c.Kind == Instant:
		return CellText(c.Decode(text, Plain))
	case c.Kind == Time && strings.Count(text, ":") == 1:
		return strings.TrimLeft(text, "0") + ":00"
	case c.Kind == Time:
		return strings.TrimLeft(trimFraction(text), "0")
	}
	return text
}

// normalElement returns one text for the spellings of an element of an array, or of a list of them.
func (c *Column) normalElement(element any) string {
	switch element := element.(type) {
	case []any:
		return "{" + strings.Join(Map(element, c.normalElement), ",") + "}"
	case string:
		return strconv.Quote(c.Dialect.Normal(c, element))
	}
	return "NULL"
}
