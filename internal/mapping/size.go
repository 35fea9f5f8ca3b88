package mapping

import (
	"encoding/json"
	"math"
	"math/big"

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
