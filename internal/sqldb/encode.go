package sqldb

import (
	"encoding/json"
	"errors"
	"fmt"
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
		v := fields[c.Name]
		if v == nil {
			return nil, NullKeyError(c.Name)
		}
		// 7 and 7.0 are one key, also as text.
		if text, ok := item.Text(v); ok && c.Kind == Text {
			v = text
		}
		cell, err := c.Encode(v, false)
		if err != nil {
			return nil, err
		}
		cells[i] = cell
	}
	return cells, nil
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
	text, _ := item.Text(v)
	switch v {
	case true:
		return 1, nil
	case false:
		return 0, nil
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
