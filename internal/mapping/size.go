package mapping

import (
	"encoding/json"
	"math"
	"math/big"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
)

const (
	// elementBytes is what a value takes in an array.
	elementBytes = 16
	// maxNesting keeps the functions that recurse into a value from overflowing the stack.
	maxNesting = 10_000
	// hugeSize is above every limit, yet a sum of a few does not overflow.
	hugeSize = math.MaxInt / 16
)

// shallowSize is a value's size without that of the values in it.
func shallowSize(v any) int {
	switch v := v.(type) {
	case string:
		return len(v)
	case json.Number:
		return len(v)
	case *big.Int:
		return v.BitLen() / 3
	case []any:
		return elementBytes * len(v)
	case item.Object:
		return elementBytes * len(v)
	}
	return 0
}

// deepSize gives a value's size, and stops counting past the limit. A shared part counts each time
// that it occurs, since [., .] takes little memory but doubles the JSON.
func deepSize(v any, limit int) (size int, tooDeep bool) {
	s := sizeCounter{limit: limit}
	s.add(v, 0)
	return s.size, s.tooDeep
}

type sizeCounter struct {
	size, limit int
	tooDeep     bool
}

// add counts a value, and reports whether the total is still within the limits.
func (s *sizeCounter) add(v any, depth int) bool {
	s.size += shallowSize(v)
	s.tooDeep = depth > maxNesting
	if s.size > s.limit || s.tooDeep {
		return false
	}
	switch v := v.(type) {
	case []any:
		for _, element := range v {
			if !s.add(element, depth+1) {
				return false
			}
		}
	case item.Object:
		for name, field := range v {
			s.size += len(name)
			if !s.add(field, depth+1) {
				return false
			}
		}
	}
	return true
}

// maxIntegerBits keeps one multiplication quick.
const maxIntegerBits = 1 << 20

// A cost estimates the bytes that one call of a function or operator allocates. An operator's input is its left side.
type cost func(input any, args []any) int

// costs lists the functions and operators whose result can be far larger than their input.
var costs = map[string]cost{
	"*":           func(left any, args []any) int { return max(productCost(left, args[0]), productCost(args[0], left)) },
	"/":           splitCost,
	"split/1":     splitCost,
	"join/1":      func(input any, args []any) int { return times(shallowSize(input)/elementBytes, shallowSize(args[0])) },
	"explode/0":   explodeCost,
	"index/1":     explodeCost,
	"rindex/1":    explodeCost,
	"indices/1":   explodeCost,
	"fromjson/0":  parseCost,
	"transpose/0": transposeCost,
	"setpath/2":   func(_ any, args []any) int { return pathCost(args[0]) },
}

// times multiplies without overflow.
func times(a, b int) int { return int(min(float64(a)*float64(b), hugeSize)) }

func productCost(a, b any) int {
	switch a := a.(type) {
	case string:
		count, _ := gojq.ToInt(b)
		return times(len(a), max(count, 0))
	case *big.Int:
		if a.BitLen() > maxIntegerBits {
			return hugeSize
		}
	}
	return 0
}

func splitCost(input any, args []any) int {
	text, _ := input.(string)
	separator, _ := args[0].(string)
	return 3 * elementBytes * strings.Count(text, separator)
}

func explodeCost(input any, _ []any) int {
	text, _ := input.(string)
	return elementBytes * len(text)
}

func parseCost(input any, _ []any) int {
	const objectBytes = 300
	text, _ := input.(string)
	return 3*elementBytes*strings.Count(text, ",") + objectBytes*strings.Count(text, "{")
}

func transposeCost(input any, _ []any) int {
	rows, _ := input.([]any)
	widest := 0
	for _, row := range rows {
		widest = max(widest, shallowSize(row))
	}
	return times(len(rows), widest)
}

// pathCost is the cost of writing at a path, which fills each array with nulls up to the index.
func pathCost(path any) (bytes int) {
	steps, _ := path.([]any)
	if len(steps) > maxNesting {
		return hugeSize
	}
	for _, step := range steps {
		index, _ := gojq.ToInt(step)
		bytes = min(bytes+times(elementBytes, max(index, 0)), hugeSize)
	}
	return bytes
}
