package item

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
)

// Hash is a 128-bit XXH3. Its zero value means "none".
type Hash [16]byte

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// HashOf hashes a value's canonical JSON, in which neither the order of names nor
// the spelling of a number matters.
func HashOf(v any) (Hash, error) {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	out, err := appendValue((*buf)[:0], v, true, 0)
	if err != nil {
		return Hash{}, err
	}
	*buf = out
	return xxh3.Hash128(out).Bytes(), nil
}

// HashText hashes text as it is.
func HashText(s string) Hash { return xxh3.HashString128(s).Bytes() }

// With derives a hash from two.
func (h Hash) With(other Hash) Hash { return xxh3.Hash128(append(h[:], other[:]...)).Bytes() }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// AppendText implements encoding.TextAppender.
func (h Hash) AppendText(dst []byte) ([]byte, error) { return hex.AppendEncode(dst, h[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return fmt.Errorf("%q is not a 128-bit hash", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// maxPadding bounds the zeros that an exponent may stand for, so 1e999999 stays short.
const maxPadding = 64

// canonicalNumber gives the one spelling of a JSON number's exact value.
func canonicalNumber(s string) string {
	if !strings.ContainsAny(s, ".eE") && len(s) <= maxPadding && s != "-0" {
		return s
	}
	mantissa, negative := strings.CutPrefix(s, "-")
	exponent := 0
	if i := strings.IndexAny(mantissa, "eE"); i >= 0 {
		e, err := strconv.ParseInt(mantissa[i+1:], 10, 32)
		if err != nil {
			return s
		}
		mantissa, exponent = mantissa[:i], int(e)
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	exponent += len(padded) - len(digits) - len(fraction)

	switch point := len(digits) + exponent; {
	case exponent > maxPadding || point < -maxPadding:
		digits += "e" + strconv.Itoa(exponent)
	case exponent >= 0:
		digits += strings.Repeat("0", exponent)
	case point > 0:
		digits = digits[:point] + "." + digits[point:]
	default:
		digits = "0." + strings.Repeat("0", -point) + digits
	}
	if negative {
		return "-" + digits
	}
	return digits
}
