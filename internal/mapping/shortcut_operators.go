package mapping

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
)

// An operator combines two values, or reports false as a shortcut does.
type operator func(left, right any) (any, bool)

var operators = map[gojq.Operator]operator{
	gojq.OpAdd: add,
	gojq.OpSub: subtract,
	gojq.OpMul: onNumbers(func(a, b int) (any, bool) { return a * b, true }, func(a, b float64) (any, bool) { return a * b, true }),
	gojq.OpDiv: onNumbers(divideInts, func(a, b float64) (any, bool) { return a / b, b != 0 }),
	gojq.OpEq:  func(left, right any) (any, bool) { return equal(left, right), true },
	gojq.OpNe:  func(left, right any) (any, bool) { return !equal(left, right), true },
	gojq.OpLt:  comparison(func(order int) bool { return order < 0 }),
	gojq.OpLe:  comparison(func(order int) bool { return order <= 0 }),
	gojq.OpGt:  comparison(func(order int) bool { return order > 0 }),
	gojq.OpGe:  comparison(func(order int) bool { return order >= 0 }),
}

func (b *shortcutBuilder) operation(q *gojq.Query) shortcut {
	switch q.Op {
	case gojq.OpAnd:
		return choose(b.query(q.Left), b.truth(q.Right), constant(false))
	case gojq.OpOr:
		return choose(b.query(q.Left), constant(true), b.truth(q.Right))
	case gojq.OpAlt:
		return alternative(b.query(q.Left), b.query(q.Right))
	default:
		return binary(operators[q.Op], b.query(q.Left), b.query(q.Right))
	}
}

func (b *shortcutBuilder) truth(q *gojq.Query) shortcut {
	return choose(b.query(q), constant(true), constant(false))
}

func alternative(left, right shortcut) shortcut {
	if left == nil || right == nil {
		return nil
	}
	return func(input any, refs Refs) (any, bool) {
		if v, ok := left(input, refs); !ok || isTrue(v) {
			return v, ok
		}
		return right(input, refs)
	}
}

func binary(op operator, left, right shortcut) shortcut {
	if op == nil || left == nil || right == nil {
		return nil
	}
	return func(input any, refs Refs) (any, bool) {
		// jq evaluates the right side first.
		r, ok := right(input, refs)
		if !ok {
			return nil, false
		}
		l, ok := left(input, refs)
		if !ok {
			return nil, false
		}
		return op(l, r)
	}
}

// equal spares gojq's parsing of a number that is compared with something else.
func equal(left, right any) bool {
	switch right.(type) {
	case nil, bool, string:
		return left == right
	}
	return gojq.Compare(left, right) == 0
}

func comparison(holds func(order int) bool) operator {
	return func(left, right any) (any, bool) { return holds(gojq.Compare(left, right)), true }
}

var addNumbers = onNumbers(func(a, b int) (any, bool) { return a + b, true }, func(a, b float64) (any, bool) { return a + b, true })

func add(left, right any) (any, bool) {
	switch l := left.(type) {
	case string:
		r, ok := right.(string)
		if len(l)+len(r) > maxShortcutBytes {
			return nil, false
		}
		return l + r, ok || right == nil
	case item.Object:
		r, ok := right.(item.Object)
		return merge(l, r), ok || right == nil
	case nil:
		_, isNumber := right.(json.Number)
		return right, !isNumber
	}
	return addNumbers(left, right)
}

func merge(left, right item.Object) item.Object {
	switch {
	case right != nil && len(left) == 0:
		return right
	case len(right) == 0:
		return left
	}
	merged := make(item.Object, len(left)+len(right))
	maps.Copy(merged, left)
	maps.Copy(merged, right)
	return merged
}

var subtractNumbers = onNumbers(func(a, b int) (any, bool) { return a - b, true }, func(a, b float64) (any, bool) { return a - b, true })

// maxSubtracted bounds the right side of a difference of arrays, whose time is the product of their lengths.
const maxSubtracted = 16

func subtract(left, right any) (any, bool) {
	list, isList := left.([]any)
	if !isList {
		return subtractNumbers(left, right)
	}
	unwanted, ok := right.([]any)
	if !ok || len(unwanted) > maxSubtracted {
		return nil, false
	}
	return slices.DeleteFunc(append([]any{}, list...), func(v any) bool {
		return slices.ContainsFunc(unwanted, func(other any) bool { return gojq.Compare(v, other) == 0 })
	}), true
}

// onNumbers makes an operator of what it does to integers, which are too small to overflow, and to floats.
func onNumbers(ints func(a, b int) (any, bool), floats func(a, b float64) (any, bool)) operator {
	return func(left, right any) (any, bool) {
		a, aIsInt, aOK := smallNumber(left)
		b, bIsInt, bOK := smallNumber(right)
		switch {
		case !aOK || !bOK:
			return nil, false
		case aIsInt && bIsInt:
			return ints(int(a), int(b))
		}
		return floats(a, b)
	}
}

// maxSmallInt is the largest integer whose square is an int.
const maxSmallInt = 1<<(strconv.IntSize/2-1) - 1

// smallNumber reads a float, or an integer of up to maxSmallInt.
func smallNumber(v any) (number float64, isInt, ok bool) {
	switch v := v.(type) {
	case float64:
		return v, false, true
	case int:
		return float64(v), true, math.Abs(float64(v)) <= maxSmallInt
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			number, err := v.Float64()
			return number, false, err == nil
		}
		whole, err := strconv.Atoi(string(v))
		return float64(whole), true, err == nil && math.Abs(float64(whole)) <= maxSmallInt
	}
	return 0, false, false
}

func divideInts(a, b int) (any, bool) {
	switch {
	case b == 0:
		return nil, false
	case a%b == 0:
		return a / b, true
	}
	return float64(a) / float64(b), true
}
