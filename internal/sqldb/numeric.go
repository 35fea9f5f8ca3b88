package sqldb

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// Reasons why a numeric column cannot take a value.
var (
	ErrNotNumber = errors.New("it is not a number")
	ErrRange     = errors.New("it is out of range; widen the column")
)

// NumberOf returns a JSON number, or a string that holds one, as a Number and as the text that spelled it.
func NumberOf(v any) (Number, string, error) {
	text, ok := item.NumberText(v)
	if s, isText := v.(string); isText {
		text, ok = strings.TrimSpace(s), true
	}
	n, valid := parseNumber(text)
	switch {
	case ok && valid:
		return n, text, nil
	case ok && strings.Contains(text, ","):
		return n, "", errors.New("it is not a plain number; for a file source, declare it under `columns` as decimal, with `decimal: \",\"` if the comma is its point")
	default:
		return n, "", ErrNotNumber
	}
}

// ParseInteger checks a value against an integer column, and returns it as a number and as digits.
// For an unsigned column, the number is to be converted to uint64.
func (c *Column) ParseInteger(v any) (int64, string, error) {
	if _, isBool := v.(bool); isBool || c.UsedAsBoolean {
		if i, err := ParseBoolean(v); err == nil {
			return i, strconv.FormatInt(i, 10), nil
		}
	}
	n, _, err := NumberOf(v)
	if err := cmp.Or(err, checkThousands(v)); err != nil {
		return 0, "", err
	}
	if n.exponent < 0 {
		return 0, "", errors.New("it is not a whole number; round it in the mapping, or change the column's type")
	}
	digits := n.String()
	if c.Unsigned {
		if u, err := strconv.ParseUint(digits, 10, c.Size); err == nil {
			return int64(u), digits, nil
		}
	} else if i, err := strconv.ParseInt(digits, 10, c.Size); err == nil {
		return i, digits, nil
	}
	return 0, "", ErrRange
}

// ParseDecimal is NumberOf, with a check against the column's Scale and Size.
func (c *Column) ParseDecimal(v any) (Number, string, error) {
	n, text, err := c.parseScaled(v)
	if err == nil && c.Scaled && c.Size > 0 && n.digits != "" && len(n.digits)+n.exponent > c.Size-c.Scale {
		err = ErrRange
	}
	return n, text, err
}

// ParseFloat checks a value against a floating-point column, and returns it with the text that spelled it.
func (c *Column) ParseFloat(v any) (float64, string, error) {
	n, text, err := c.parseScaled(v)
	if err != nil {
		return 0, "", err
	}
	f, exact := n.Float(c.Size)
	if !exact {
		return 0, "", errors.New("a floating-point column would round it; round it in the mapping, or use a decimal column")
	}
	return f, text, nil
}

func (c *Column) parseScaled(v any) (Number, string, error) {
	n, text, err := NumberOf(v)
	if err != nil || !c.Scaled {
		return n, text, err
	}
	if c.Scale < 3 {
		err = checkThousands(v)
	}
	if err == nil && n.digits != "" && -n.exponent > c.Scale {
		err = fmt.Errorf("it would be rounded to %d digits after the point; round it in the mapping, or widen the column", c.Scale)
	}
	return n, text, err
}

var thousands = regexp.MustCompile(`^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$`)

// checkThousands is for columns with fewer than three decimal places, in which the text 1.200 may well mean 1200.
func checkThousands(v any) error {
	if text, _ := v.(string); len(text) > 4 && strings.Contains(text[:len(text)-3], ".") && thousands.MatchString(text) {
		return errors.New("it is ambiguous, since its point may separate thousands; for a file source, declare it under `columns` and set `decimal`, " +
			"or else pass it through `decimal` in the mapping")
	}
	return nil
}

// hasExponent reports whether text is a number such as 1.2E+15.
func hasExponent(text string) bool {
	if !strings.ContainsAny(text, "eE") {
		return false
	}
	_, isNumber := parseNumber(strings.TrimSpace(text))
	return isNumber
}
