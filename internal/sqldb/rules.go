package sqldb

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/jetferry/jetferry/internal/item"
)

// The rules of the table in conversions.go. Each is named for the classes that it converts between.

func bitsToNumber(v value, _ *Column) (any, error) {
	n, ok := new(big.Int).SetString(v.text(), 2)
	if !ok {
		return nil, errors.New("it is not a string of bits")
	}
	return json.Number(n.String()), nil
}

func bitsToBits(v value, to *Column) (any, error) {
	if to.Kind == Bits {
		return bitsToNumber(v, to)
	}
	return v.json, nil
}

// bitsToAny converts to a number where the column would read the bits as decimal digits.
func bitsToAny(v value, to *Column) (any, error) {
	if to.Verbatim {
		return v.json, nil
	}
	return bitsToNumber(v, to)
}

func textToBits(v value, to *Column) (any, error) {
	text := strings.TrimSpace(v.text())
	ambiguous := strings.Trim(text, "01") == "" && len(strings.TrimLeft(text, "0")) > 1
	if to.Kind == Bits && ambiguous {
		return nil, errors.New("it could be binary or decimal digits; make it a number in the mapping, as with tonumber for decimal ones")
	}
	return v.json, nil
}

// numberToBits writes a number in binary for a string of bits, which would read decimal digits as bits.
func numberToBits(v value, to *Column) (any, error) {
	if to.Kind == Bits {
		return v.json, nil
	}
	if _, isBool := v.json.(bool); isBool {
		bit, _ := ParseBoolean(v.json)
		v.json = CellText(bit)
	}
	n, _, err := NumberOf(v.json)
	if err != nil {
		return nil, err
	}
	whole, isWhole := new(big.Int).SetString(n.String(), 10)
	switch {
	case !isWhole || n.negative:
		return nil, errors.New("it is not a whole number from 0 up")
	case to.Size == 0 && whole.BitLen() > 1:
		return nil, errors.New("a number does not say how many bits it has; give the column a length")
	case to.Size > 0 && whole.BitLen() > to.Size:
		return nil, ErrRange
	}
	return fmt.Sprintf("%0*b", to.Size, whole), nil
}

// numberToTimestamp is for a database with dynamic types, whose dates may be Unix times or Julian days.
func numberToTimestamp(v value, to *Column) (any, error) {
	if !to.dynamic() {
		return nil, errNumberAsDate
	}
	return v.json, nil
}

// moneyToNumber needs no locale: the server prints every decimal place, and a minus or brackets for a debt.
func moneyToNumber(v value, _ *Column) (any, error) {
	digits := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, v.text())
	if len(digits) <= v.places {
		return nil, errors.New("it is not an amount of money")
	}
	if point := len(digits) - v.places; v.places > 0 {
		digits = digits[:point] + "." + digits[point:]
	}
	if strings.ContainsAny(v.text(), "-(") {
		digits = "-" + digits
	}
	return json.Number(digits), nil
}

// documentToOther refuses [1,2] for a range, since an array does not say whether its ends are included.
func documentToOther(v value, to *Column) (any, error) {
	if to.Compound {
		return nil, errors.New(`it is not the text of a range or a row; write that in the mapping, as in "[\(.from),\(.to))"`)
	}
	return v.json, nil
}

// jsonToJSON keeps a JSON string a string, even if it holds the text of a document.
func jsonToJSON(v value, to *Column) (any, error) {
	if !isDocument(v.text()) {
		return v.json, nil
	}
	text, err := jsonToText(v, to)
	return item.Object{markText: text}, err
}

// jsonToText keeps a JSON string's quotes, which tell "12" from 12.
func jsonToText(v value, _ *Column) (any, error) {
	text, err := item.Encode(v.json)
	return string(text), err
}

// untypedToBytes takes base64, which is how JSON holds bytes.
func untypedToBytes(v value, to *Column) (any, error) {
	if looksLikeHex(v.text()) || prefixedHex.MatchString(v.text()) {
		return nil, to.NeedsEncoding("it could be hex, base64 or plain text")
	}
	if !IsEncodedBytes(v.text()) {
		return nil, to.NeedsEncoding(`it is neither base64 nor hex after \x`)
	}
	return v.json, nil
}

func textToBytes(v value, _ *Column) (any, error) { return toBase64([]byte(v.text())), nil }

func bytesToText(v value, to *Column) (any, error) {
	data, err := Base64.decode(v.text())
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("it holds bytes that are not UTF-8 text; use a binary column, or set `bytes: {%s: base64}` or `hex` under sql", to.Name)
	}
	return string(data), err
}

func bytesToAny(v value, _ *Column) (any, error) { return MarkBytes(v.text()), nil }

// bytesToUUID takes the bytes in the order in which a UUID is written, as MySQL's UUID_TO_BIN does by default.
func bytesToUUID(v value, to *Column) (any, error) {
	data, _ := fromBase64(v.text()) // Text that is not base64 fails the check of the length.
	id, err := uuid.FromBytes(data)
	if err != nil {
		return nil, fmt.Errorf("it has %d bytes, and a UUID has 16; if they are its text, set `bytes: {%s: text}` under sql", len(data), to.Name)
	}
	return id.String(), nil
}

func uuidToBytes(v value, _ *Column) (any, error) {
	id, err := uuid.Parse(v.text())
	return toBase64(id[:]), err
}
