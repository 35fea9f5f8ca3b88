package sqldb

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// A Number is exactly ±digits × 10^exponent. digits has no zero at either end, and is empty for 0.
type Number struct {
	negative bool
	digits   string
	exponent int
}

// AllDigits reports whether text has nothing but the digits 0 to 9.
func AllDigits(text string) bool {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

// parseNumber reads SQL's spelling of a number, which unlike JSON's allows +7, 007 and .5.
func parseNumber(text string) (n Number, ok bool) {
	text, n.negative = strings.CutPrefix(text, "-")
	if !n.negative {
		text = strings.TrimPrefix(text, "+")
	}
	if i := exponentAt(text); i >= 0 {
		exponent, err := strconv.ParseInt(text[i+1:], 10, 19)
		if err != nil {
			return Number{}, false
		}
		text, n.exponent = text[:i], int(exponent)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	all := whole + fraction
	if all == "" || !AllDigits(all) {
		return Number{}, false
	}
	trimmed := strings.TrimRight(all, "0")
	n.digits = strings.TrimLeft(trimmed, "0")
	if n.digits == "" {
		return Number{}, true
	}
	n.exponent += len(all) - len(trimmed) - len(fraction)
	return n, true
}

// String writes the number with no exponent.
func (n Number) String() string {
	text := n.digits
	switch point := len(text) + n.exponent; {
	case text == "":
		return "0"
	case n.exponent >= 0:
		text += strings.Repeat("0", n.exponent)
	case point > 0:
		text = text[:point] + "." + text[point:]
	default:
		text = "0." + strings.Repeat("0", -point) + text
	}
	if n.negative {
		return "-" + text
	}
	return text
}

// Float returns the nearest float of so many bits, and whether printing it gives the number back.
func (n Number) Float(bits int) (f float64, exact bool) {
	f, err := strconv.ParseFloat(n.String(), bits)
	if err != nil {
		return f, false
	}
	if len(n.digits) <= SafeDigits(bits) && max(n.exponent, -n.exponent) <= SafeDigits(bits) {
		return f, true
	}
	if shortest, _ := parseNumber(strconv.FormatFloat(f, 'e', -1, bits)); shortest == n {
		return f, true
	}
	asLong, _ := parseNumber(strconv.FormatFloat(f, 'e', min(len(n.digits), 800)-1, 64))
	return f, asLong == n
}

// SafeDigits is how many decimal digits a float of so many bits always keeps.
func SafeDigits(bits int) int {
	if bits == 32 {
		return 6
	}
	return 15
}

// NormalNumber returns one spelling of a number, and any other text as it is.
func NormalNumber(text string) string {
	if n, ok := parseNumber(text); ok {
		return n.String()
	}
	return text
}

// FormatFloat prints a float, with an exponent only if it is very small or very large.
func FormatFloat(f float64, bits int) string {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(f, 'e', -1, bits)
	}
	return strconv.FormatFloat(f, 'f', -1, bits)
}

// IsJSONNumber reports whether JSON allows this spelling of a number.
func IsJSONNumber(text string) bool {
	if i := exponentAt(text); i >= 0 {
		if _, ok := parseNumber(text); !ok {
			return false
		}
		text = text[:i]
	}
	whole, fraction, point := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return AllDigits(whole) && AllDigits(fraction) && (whole == "0" || whole != "" && whole[0] != '0') && point == (fraction != "")
}

// exponentAt is strings.IndexAny(text, "eE"), which is slow for short text.
func exponentAt(text string) int {
	for i := range len(text) {
		if text[i] == 'e' || text[i] == 'E' {
			return i
		}
	}
	return -1
}

// FitsDouble reports whether a floating-point column would keep a number as it is.
func FitsDouble(text string) bool {
	n, ok := parseNumber(text)
	_, exact := n.Float(64)
	return ok && exact
}

// ScaleOf returns how many digits a number needs after the point.
func ScaleOf(text string) int {
	n, _ := parseNumber(text)
	return max(0, -n.exponent)
}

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
	if text, ok := plainDigits(v); ok && !c.Unsigned {
		if i, err := strconv.ParseInt(text, 10, c.Size); err == nil {
			return i, text, nil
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

// plainDigits returns the text of a number or string in the usual spelling of an integer, which needs no rewriting.
func plainDigits(v any) (string, bool) {
	text, _ := v.(string)
	if digits, isNumber := v.(json.Number); isNumber {
		text = string(digits)
	}
	return text, text != "" && text[0] != '0' && AllDigits(text)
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
	if exponentAt(text) < 0 {
		return false
	}
	_, isNumber := parseNumber(strings.TrimSpace(text))
	return isNumber
}
