package formats

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// value converts a cell to its column's type.
func (t *table) value(c *column, text string, d detail) (any, error) {
	kind := d.kind
	isNull := func(text string) bool { return kind != quotedCell && slices.Contains(t.Nulls, text) }
	if d.exact != "" && !isNull(text) && takesExact(c.Type, kind) {
		text = d.exact
	}
	switch {
	case kind == nullCell || isNull(text):
		return nil, nil
	case kind == errorCell:
		return nil, fmt.Errorf("the cell shows %s in place of a value; correct it, or add it to `nulls`", item.Preview(text))
	case kind == unsavedCell:
		return nil, fmt.Errorf("the formula %s was saved without its result; open the file in a spreadsheet program, "+
			"recalculate it (Ctrl+Shift+F9 in LibreOffice) and save it", item.Preview(text))
	case c.Type == "" || c.Type == StringColumn:
		return text, nil
	}
	text = strings.TrimSpace(text)
	if text == "" || isNull(text) {
		return nil, nil
	}
	switch c.Type {
	case IntegerColumn, DecimalColumn:
		mark := t.Decimal
		if kind == numberCell {
			mark = "."
		}
		return numberValue(text, mark, c.Type == IntegerColumn)
	case BooleanColumn:
		return booleanValue(text)
	case JSONColumn:
		v, err := item.DecodeInput([]byte(text))
		if errors.Is(err, item.ErrTooMany) {
			return nil, fmt.Errorf("the JSON is %w", err)
		}
		if err != nil {
			return nil, fmt.Errorf("%s is not JSON: %w", item.Preview(text), err)
		}
		return v, nil
	default:
		return dateValue(c, text, kind)
	}
}

// takesExact reports whether a column wants a cell's value and not what the sheet shows.
// A column with no type gets whichever of the two loses nothing.
func takesExact(column ColumnType, kind cellKind) bool {
	if kind == dayCell {
		return column == "" || column == TimestampColumn
	}
	return column != "" && column != StringColumn
}

func numberValue(text, mark string, whole bool) (any, error) {
	digits, err := parseNumber(text, mark)
	if err != nil || !whole {
		return json.Number(digits), err
	}
	if strings.ContainsAny(digits, "eE") {
		return nil, fmt.Errorf("%s is a rounded number, as a spreadsheet shows a long one; export the column as text", item.Preview(text))
	}
	digits, fraction, _ := strings.Cut(digits, ".")
	if strings.Trim(fraction, "0") != "" {
		return nil, fmt.Errorf("%s is not a whole number; make the column decimal", item.Preview(text))
	}
	return json.Number(digits), nil
}

func booleanValue(text string) (any, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return nil, fmt.Errorf("%s is not true, false, yes, no, 1 or 0; leave the column a string, and compare it in `map`", item.Preview(text))
}

func dateValue(c *column, text string, kind cellKind) (any, error) {
	format := c.Format
	if kind == timestampCell || kind == dayCell {
		format = ""
	}
	date, err := mapping.ParseDate(text, format)
	if unclear, ok := errors.AsType[*mapping.FormatError](err); ok {
		return nil, fmt.Errorf("%w; under `columns`, %s", err, unclear.Remedy("{"+string(c.Type)+": %q}"))
	}
	if err != nil {
		return nil, err
	}
	if c.Type == TimestampColumn {
		date.HasTime = true
	} else if format == "" && date.Time.Equal(date.Time.Truncate(24*time.Hour)) {
		// Spreadsheets and databases add midnight to a day.
		date.HasTime = false
	}
	return date.String(), nil
}
