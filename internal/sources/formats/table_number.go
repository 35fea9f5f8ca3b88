package formats

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
)

// parseNumber gives the JSON text of a number as people write it. If no decimal mark is given,
// the text must have only one reading.
func parseNumber(text, mark string) (string, error) {
	if mark != "" {
		if digits, ok := readNumber(text, mark); ok {
			return digits, nil
		}
		return "", fmt.Errorf("%s is not a number with the decimal mark %q; correct the cell or `decimal`, or add it to `nulls`", item.Preview(text), mark)
	}
	point, withPoint := readNumber(text, ".")
	comma, withComma := readNumber(text, ",")
	switch {
	case !withPoint && !withComma:
		return "", fmt.Errorf("%s is not a number; correct it, add it to `nulls`, or leave the column a string and clean it in `map`", item.Preview(text))
	case withPoint && withComma && point != comma:
		return "", fmt.Errorf("%s is ambiguous: it is %s with `decimal: \".\"` and %s with `decimal: \",\"`; set one of them", item.Preview(text), point, comma)
	}
	return cmp.Or(point, comma), nil
}

// readNumber gives the JSON text of a number that has this decimal mark.
func readNumber(text, mark string) (string, bool) {
	sign, text := cutSign(text)
	exponent := ""
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		text, exponent = text[:i], text[i:]
		power := strings.TrimLeft(exponent[1:], "+-")
		signs := len(exponent) - len("e") - len(power)
		if !isDigits(power) || len(power) > 4 || signs > 1 {
			return "", false
		}
	}
	whole, fraction, _ := strings.Cut(text, mark)
	switch {
	case fraction != "" && !isDigits(fraction), whole == "" && fraction == "":
		return "", false
	case whole != "" && !isDigits(whole):
		whole = ungroup(whole)
		if whole == "" || exponent != "" {
			return "", false
		}
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return sign + cmp.Or(strings.TrimLeft(whole, "0"), "0") + fraction + exponent, true
}

// cutSign also knows the (7.25) and 7.25- of accounting exports.
func cutSign(text string) (sign, rest string) {
	for _, around := range [][2]string{{"-", ""}, {"−", ""}, {"(", ")"}, {"", "-"}} {
		if strings.HasPrefix(text, around[0]) && strings.HasSuffix(text, around[1]) {
			return "-", text[len(around[0]) : len(text)-len(around[1])]
		}
	}
	return "", strings.TrimPrefix(text, "+")
}

// maxGrouped is far longer than any number that is written in groups.
const maxGrouped = 1000

// ungroup gives the digits of 1,234,567 or of the Indian 12,34,567, and nothing for other text.
func ungroup(whole string) string {
	separator, _ := utf8.DecodeRuneInString(strings.TrimLeft(whole, "0123456789"))
	if !strings.ContainsRune(".,'’ \u00A0\u202F\u2009", separator) || whole[0] == '0' || len(whole) > maxGrouped {
		return ""
	}
	groups := strings.Split(whole, string(separator))
	last, size := len(groups)-1, 3
	if last > 1 && len(groups[1]) == 2 && separator == ',' {
		size = 2
	}
	for i, group := range groups {
		fits := len(group) == size
		switch i {
		case last:
			fits = len(group) == 3
		case 0:
			fits = len(group) <= size
		}
		if !fits || !isDigits(group) {
			return ""
		}
	}
	return strings.Join(groups, "")
}

func isDigits(text string) bool {
	for _, b := range []byte(text) {
		if b < '0' || b > '9' {
			return false
		}
	}
	return text != ""
}
