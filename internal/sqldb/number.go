package sqldb

import (
	"math"
	"strconv"
	"strings"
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
	if i := strings.IndexAny(text, "eE"); i >= 0 {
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
	shortest, _ := parseNumber(strconv.FormatFloat(f, 'e', -1, bits))
	asLong, _ := parseNumber(strconv.FormatFloat(f, 'e', min(len(n.digits), 800)-1, 64))
	return f, err == nil && (shortest == n || asLong == n)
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
	if _, ok := parseNumber(text); !ok {
		return false
	}
	text = strings.TrimPrefix(text, "-")
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		text = text[:i]
	}
	whole, fraction, point := strings.Cut(text, ".")
	return (whole == "0" || whole != "" && whole[0] >= '1') && point == (fraction != "")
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
