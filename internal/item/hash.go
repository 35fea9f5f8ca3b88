package item

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"
)

// Hash is a 128-bit XXH3. Its zero value means "none".
type Hash [16]byte

// Seeds keep the kinds of value apart.
const (
	wordSeed = iota + 1
	stringSeed
	numberSeed
	arraySeed
	memberSeed
	objectSeed
)

// HashOf hashes a JSON value. Neither the order of names nor the spelling of a number matters.
func HashOf(v any) (Hash, error) {
	h, err := hashValue(v, 0)
	if err != nil {
		return Hash{}, err
	}
	return h.Bytes(), nil
}

// Equal reports whether two JSON values are the same, however they are spelt.
func Equal(a, b any) bool {
	first, errA := HashOf(a)
	second, errB := HashOf(b)
	return errA == nil && errB == nil && first == second
}

func hashValue(v any, depth int) (h xxh3.Uint128, err error) {
	switch v := v.(type) {
	case nil:
		return xxh3.HashString128Seed("null", wordSeed), nil
	case bool:
		return xxh3.HashString128Seed(strconv.FormatBool(v), wordSeed), nil
	case string:
		if !utf8.ValidString(v) {
			_, err = jsontext.AppendQuote(nil, v)
		}
		return xxh3.HashString128Seed(v, stringSeed), err
	case []any:
		if depth >= MaxDepth {
			return h, ErrTooDeep
		}
		for _, element := range v {
			next, err := hashValue(element, depth+1)
			if err != nil {
				return h, err
			}
			h = hashPair(h, next, arraySeed)
		}
		return hashPair(h, xxh3.Uint128{}, arraySeed), nil
	case Object:
		return hashObject(v, depth+1)
	}
	digits, ok := NumberText(v)
	if !ok {
		return h, fmt.Errorf("%v is not a JSON value", v)
	}
	return xxh3.HashString128Seed(canonicalNumber(digits), numberSeed), nil
}

// hashObject adds up the hashes of its members, which spares sorting them.
func hashObject(obj Object, depth int) (sum xxh3.Uint128, err error) {
	if depth > MaxDepth {
		return sum, ErrTooDeep
	}
	for name, value := range obj {
		h, err := hashValue(value, depth)
		if err == nil && !utf8.ValidString(name) {
			_, err = jsontext.AppendQuote(nil, name)
		}
		if err != nil {
			return sum, err
		}
		sum = addMember(sum, xxh3.HashString128(name), h)
	}
	return endObject(sum), nil
}

func addMember(sum, name, value xxh3.Uint128) xxh3.Uint128 {
	h := hashPair(name, value, memberSeed)
	return xxh3.Uint128{Hi: sum.Hi + h.Hi, Lo: sum.Lo + h.Lo}
}

func endObject(sum xxh3.Uint128) xxh3.Uint128 { return hashPair(sum, xxh3.Uint128{}, objectSeed) }

func hashPair(a, b xxh3.Uint128, seed uint64) xxh3.Uint128 {
	var both [32]byte
	binary.LittleEndian.PutUint64(both[0:], a.Hi)
	binary.LittleEndian.PutUint64(both[8:], a.Lo)
	binary.LittleEndian.PutUint64(both[16:], b.Hi)
	binary.LittleEndian.PutUint64(both[24:], b.Lo)
	return xxh3.Hash128Seed(both[:], seed)
}

// HashText hashes text as it is.
func HashText(s string) Hash { return xxh3.HashString128(s).Bytes() }

// With derives a hash from two.
func (h Hash) With(other Hash) Hash {
	var both [32]byte
	copy(both[copy(both[:], h[:]):], other[:])
	return xxh3.Hash128(both[:]).Bytes()
}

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
	hasExponent := strings.IndexByte(s, 'e') >= 0 || strings.IndexByte(s, 'E') >= 0
	hasTrailingZero := strings.HasSuffix(s, "0") && strings.IndexByte(s, '.') >= 0
	if len(s) <= maxPadding && s != "-0" && !hasExponent && !hasTrailingZero {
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
