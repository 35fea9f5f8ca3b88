package sqldb

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/jetferry/jetferry/internal/item"
)

// Encode returns the cell for a JSON value, or says why the column would refuse or change it.
// With restore, the value is one that Decode returned as Restorable, and becomes the same cell again.
func (c *Column) Encode(v any, restore bool) (Cell, error) {
	cell, err := c.encode(v, restore)
	if err != nil {
		return nil, c.CannotTake(v, err)
	}
	return cell, nil
}

// EncodeKey returns the cells by which a row with these fields is found.
func EncodeKey(columns []*Column, fields item.Object) ([]Cell, error) {
	cells := make([]Cell, len(columns))
	for i, c := range columns {
		cell, err := c.EncodeKey(fields[c.Name])
		if err != nil {
			return nil, err
		}
		cells[i] = cell
	}
	return cells, nil
}

// EncodeKey is Encode for a value by which a row is found.
func (c *Column) EncodeKey(v any) (Cell, error) {
	if v == nil {
		return nil, NullKeyError(c.Name)
	}
	// 7 and 7.0 are one key, also as text.
	if text, ok := item.Text(v); ok && c.Kind == Text {
		v = TextCell(text, v)
	}
	return c.Encode(v, false)
}

// NullKeyError is the error for a key that has no value in a column.
func NullKeyError(column string) error {
	return fmt.Errorf("column %q is null, so it cannot name a row; give it a value in `map`", column)
}

// CannotTake adds the column and the value to the reason why the value is rejected.
func (c *Column) CannotTake(v any, err error) error {
	if v == "" {
		err = errors.New("it is empty; map it to null, or set `nulls: [\"\"]` under a file source")
	}
	return fmt.Errorf("column %q (%s) cannot take %s: %w", c.Name, c.Type, item.Preview(v), err)
}

func (c *Column) encode(v any, restore bool) (Cell, error) {
	if v == nil && c.NullMeansNow {
		return nil, errors.New("the column is NOT NULL; give it a time, or leave the field out to take the default")
	}
	if v == nil {
		return nil, nil
	}
	if name, text, ok := markOf(v); ok {
		return c.encodeMark(name, text, restore)
	}
	if restore {
		if cell, ok := c.Dialect.Restore(c, v); ok {
			return cell, nil
		}
	}
	switch c.Kind {
	case Text:
		return c.Dialect.EncodeText(c, v)
	case Bytes:
		return c.encodeBytes(v)
	case UUID:
		return encodeUUID(v)
	case Time:
		text, _ := v.(string)
		return v, c.CheckTime(text)
	case Array:
		return c.encodeArray(v, restore)
	default:
		return c.Dialect.Encode(c, v)
	}
}

func encodeUUID(v any) (Cell, error) {
	text, _ := v.(string)
	id, err := uuid.Parse(text)
	// uuid.Parse takes any two characters for the braces.
	falseBraces := len(text) == 38 && (text[0] != '{' || text[37] != '}')
	if err != nil || falseBraces {
		return nil, errors.New("it is not a UUID")
	}
	return id.String(), nil
}

// ParseText returns a string as it is, and any other value as its JSON. Text that is too long is returned with the error.
func (c *Column) ParseText(v any) (string, error) {
	text, isText := v.(string)
	if !isText {
		data, err := item.Encode(v)
		if err != nil {
			return "", err
		}
		text = string(data)
	}
	if c.Padded {
		text = strings.TrimRight(text, " ")
	}
	if c.Size > 0 && len(text) > c.Size && utf8.RuneCountInString(text) > c.Size {
		return text, fmt.Errorf("it has %d characters; shorten it in the mapping, or widen the column", utf8.RuneCountInString(text))
	}
	return text, nil
}

// ParseBoolean returns 1 for a value that means true, and 0 for one that means false.
func ParseBoolean(v any) (int64, error) {
	var text string
	if flag, isBool := v.(bool); isBool {
		text = strconv.FormatBool(flag)
	} else {
		text, _ = item.Text(v)
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "1", "true", "t", "yes", "y", "on":
		return 1, nil
	case "0", "false", "f", "no", "n", "off":
		return 0, nil
	default:
		return 0, errors.New("it is neither true nor false")
	}
}

// JSONText returns a value's JSON. A string that holds an object or an array, as a CSV cell would, is taken for that.
func JSONText(v any) (string, error) {
	if text, ok := v.(string); ok && isDocument(text) {
		return text, nil
	}
	data, err := item.Encode(v)
	return string(data), err
}

// isDocument reports whether text is the JSON of an object or an array.
func isDocument(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

// Decode returns a cell as a JSON value. Unless the fidelity is Restorable, a string may not be UTF-8.
func (c *Column) Decode(cell Cell, fidelity Fidelity) any {
	if cell == nil {
		return nil
	}
	text, isText := cell.(string)
	if isText && fidelity == Restorable && !c.Binary && !utf8.ValidString(text) {
		return item.Object{markRawText: toBase64([]byte(text))}
	}
	if isText && (c.Kind == Text || c.Kind == Date) {
		return cell
	}
	return c.Dialect.Decode(c, cell, fidelity)
}

// DecodeText is Dialect.Decode for the kinds that all servers print alike.
func DecodeText(c *Column, text string, fidelity Fidelity) any {
	switch c.Kind {
	case Integer, Decimal, Float:
		// A number may be padded with zeros, as by MySQL's ZEROFILL.
		for len(text) > 1 && text[0] == '0' && AllDigits(text[1:2]) {
			text = text[1:]
		}
		if IsJSONNumber(text) {
			return json.Number(text)
		}
	case JSON:
		return c.decodeJSON(text, fidelity)
	case Time:
		return trimFraction(text)
	case Timestamp, Instant:
		return c.decodeTimestamp(text)
	case Array:
		return c.decodeArray(text, fidelity)
	}
	return text
}

// decodeJSON marks the documents that Encode would not store as the same text or the same value.
func (c *Column) decodeJSON(text string, fidelity Fidelity) any {
	v, err := item.Decode([]byte(text))
	if err != nil {
		return MarkText(text, fidelity)
	}
	inner, isText := v.(string)
	_, _, isMark := markOf(v)
	if fidelity != Plain && (v == nil || isMark || isText && isDocument(inner)) {
		return MarkText(text, fidelity)
	}
	if fidelity == Restorable && c.Verbatim {
		if again, err := item.Encode(v); err != nil || string(again) != text {
			return MarkText(text, fidelity)
		}
	}
	return v
}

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
