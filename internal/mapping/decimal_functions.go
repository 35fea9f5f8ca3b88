package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/jetferry/jetferry/internal/item"
)

const (
	// maxDigits bounds the digits on either side of the point, so that 1e99999 costs nothing.
	maxDigits = 1000
	// quotientDigits is the precision of a quotient that does not end, as in IEEE decimal128.
	quotientDigits = 34
)

// exact never rounds, since it has no precision.
var exact = &apd.BaseContext

func decimalOf(v any) (*apd.Decimal, error) {
	text, ok := v.(string)
	if !ok {
		text, _ = item.NumberText(v)
	}
	if len(text) <= 2*maxDigits+len("-.") {
		d, _, err := apd.NewFromString(strings.TrimSpace(text))
		if err == nil && withinDigits(d) {
			return d, nil
		}
	}
	return nil, fmt.Errorf("%s is not a number such as 1234.5, of at most 1,000 digits on each side of the point", item.Preview(v))
}

func withinDigits(d *apd.Decimal) bool {
	return d.Form == apd.Finite && d.Exponent >= -maxDigits && d.NumDigits()+int64(d.Exponent) <= maxDigits
}

func numberOf(d *apd.Decimal) json.Number {
	if d.IsZero() {
		d.Negative, d.Exponent = false, min(d.Exponent, 0)
	}
	return json.Number(d.Text('f'))
}

// missing reports whether v is null or an empty cell. Either makes a result null, as in SQL.
func missing(v any) bool { return v == nil || v == "" }

func toDecimal(input any, _ []any) (any, error) {
	if missing(input) {
		return nil, nil
	}
	d, err := decimalOf(input)
	if err != nil {
		return nil, err
	}
	return numberOf(d), nil
}

// keepDigits takes the result of tonumber as its argument. If that lost digits of the input, it gives the exact number.
func keepDigits(input any, args []any) any {
	rounded, isFloat := args[0].(float64)
	if !isFloat {
		return args[0]
	}
	d, err := decimalOf(input)
	if err != nil {
		return rounded
	}
	if near, err := decimalOf(rounded); err == nil && near.Cmp(d) == 0 {
		return rounded
	}
	return numberOf(d)
}

// arithmetic serves both `a | f(b)` and `f(a; b)`.
func arithmetic(op func(result, a, b *apd.Decimal) (apd.Condition, error)) function {
	return func(input any, args []any) (any, error) {
		if len(args) == 1 {
			args = []any{input, args[0]}
		}
		if slices.ContainsFunc(args, missing) {
			return nil, nil
		}
		a, err := decimalOf(args[0])
		if err != nil {
			return nil, err
		}
		b, err := decimalOf(args[1])
		if err != nil {
			return nil, err
		}
		result := new(apd.Decimal)
		if _, err := op(result, a, b); err != nil {
			return nil, err
		}
		return numberOf(result), nil
	}
}

func divide(result, a, b *apd.Decimal) (apd.Condition, error) {
	if b.IsZero() {
		return 0, errors.New("division by zero")
	}
	// A quotient that ends does so within this many digits.
	enough := uint32(a.NumDigits() + 4*b.NumDigits())
	condition, err := exact.WithPrecision(enough).Quo(result, a, b)
	if err == nil && condition.Inexact() {
		condition, err = exact.WithPrecision(quotientDigits).Quo(result, a, b)
	}
	result.Reduce(result)
	return condition, err
}

func sum(input any, _ []any) (any, error) {
	list, ok := input.([]any)
	if !ok && input != nil {
		return nil, fmt.Errorf("%s is not an array", item.Preview(input))
	}
	total := new(apd.Decimal)
	for _, v := range list {
		if missing(v) {
			continue
		}
		d, err := decimalOf(v)
		if err == nil {
			_, err = exact.Add(total, total, d)
		}
		if err != nil {
			return nil, err
		}
	}
	return numberOf(total), nil
}

var roundings = map[string]apd.Rounder{
	"half_up": apd.RoundHalfUp, "half_even": apd.RoundHalfEven, "half_down": apd.RoundHalfDown,
	"up": apd.RoundUp, "down": apd.RoundDown, "ceiling": apd.RoundCeiling, "floor": apd.RoundFloor,
}

func round(input any, args []any) (any, error) {
	text, _ := item.Text(args[0])
	places, err := strconv.Atoi(text)
	if err != nil || places < -maxDigits || places > maxDigits {
		return nil, fmt.Errorf("the places are %s; give a whole number, such as 2", item.Preview(args[0]))
	}
	rounding := apd.RoundHalfUp
	if len(args) == 2 {
		name, _ := args[1].(string)
		rounding = roundings[name]
		if rounding == "" {
			return nil, fmt.Errorf("the mode is %s; give one of %q", item.Preview(args[1]), slices.Sorted(maps.Keys(roundings)))
		}
	}
	if missing(input) {
		return nil, nil
	}
	d, err := decimalOf(input)
	if err != nil {
		return nil, err
	}
	return numberOf(quantize(d, int32(-places), rounding)), nil
}

// quantize rounds d to an exponent. apd's Context.Quantize gives 0 for 0.0001 at two places, even when rounding up.
func quantize(d *apd.Decimal, exponent int32, rounding apd.Rounder) *apd.Decimal {
	out := &apd.Decimal{Negative: d.Negative, Exponent: exponent}
	shift := int64(exponent - d.Exponent)
	var unit, rest apd.BigInt
	unit.Exp(apd.NewBigInt(10), apd.NewBigInt(max(shift, -shift)), nil)
	if shift <= 0 {
		out.Coeff.Mul(&d.Coeff, &unit)
		return out
	}
	out.Coeff.QuoRem(&d.Coeff, &unit, &rest)
	if rest.Sign() != 0 && rounding.ShouldAddOne(&out.Coeff, d.Negative, rest.Add(&rest, &rest).Cmp(&unit)) {
		out.Coeff.Add(&out.Coeff, apd.NewBigInt(1))
	}
	return out
}
