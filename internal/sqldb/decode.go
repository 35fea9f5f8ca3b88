package sqldb

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
)

// Decode returns a cell as a JSON value. Unless the fidelity is Restorable, a string may not be UTF-8.
func (c *Column) Decode(cell Cell, fidelity Fidelity) any {
	if cell == nil {
		return nil
	}
	if text, isText := cell.(string); isText && fidelity == Restorable && !c.Binary && !utf8.ValidString(text) {
		return item.Object{markRawText: toBase64([]byte(text))}
	}
	return c.Dialect.Decode(c, cell, fidelity)
}

// DecodeText is Dialect.Decode for the kinds that all servers print alike.
func DecodeText(c *Column, text string, fidelity Fidelity) any {
	switch c.Kind {
	case Integer, Decimal, Float:
		// A number may be padded with zeros, as by MySQL's ZEROFILL.
		for len(text) > 1 && text[0] == '0' && AllDigits(text[1:2]) {
			text = text[1:]
		}
		if IsJSONNumber(text) {
			return json.Number(text)
		}
	case JSON:
		return c.decodeJSON(text, fidelity)
	case Time:
		return trimFraction(text)
	case Timestamp, Instant:
		return c.decodeTimestamp(text)
	case Array:
		return c.decodeArray(text, fidelity)
	}
	return text
}

// decodeJSON marks the documents that Encode would not store as the same text or the same value.
func (c *Column) decodeJSON(text string, fidelity Fidelity) any {
	v, err := item.Decode([]byte(text))
	if err != nil {
		return MarkText(text, fidelity)
	}
	inner, isText := v.(string)
	_, _, isMark := markOf(v)
	if fidelity != Plain && (v == nil || isMark || isText && isDocument(inner)) {
		return MarkText(text, fidelity)
	}
	if fidelity == Restorable && c.Verbatim {
		if again, err := item.Encode(v); err != nil || string(again) != text {
			return MarkText(text, fidelity)
		}
	}
	return v
}
