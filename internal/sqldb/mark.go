package sqldb

import (
	"encoding/base64"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// Fidelity says how Decode returns a cell that no plain JSON value would bring back.
type Fidelity int

const (
	// Plain gives the nearest JSON value.
	Plain Fidelity = iota
	// Marked wraps the cell in a mark, which Encode understands on every database.
	Marked
	// Restorable also keeps the layout of JSON that is stored as text, and text that is not UTF-8.
	Restorable
)

// A mark is an object with one of these as its only field. Marks are stored in tracking.
const (
	markText    = connector.MarkText
	markBytes   = connector.MarkBytes
	markRawText = "jetferry:text-base64"
)

// MarkText wraps text so that it is stored as it is, unless the fidelity is Plain.
func MarkText(text string, fidelity Fidelity) any {
	if fidelity == Plain {
		return text
	}
	return item.Object{markText: text}
}

// MarkBytes wraps base64 so that it stands for bytes wherever it goes.
func MarkBytes(text string) any { return item.Object{markBytes: text} }

// IsBytes reports whether a value is from MarkBytes.
func IsBytes(v any) bool {
	name, _, _ := markOf(v)
	return name == markBytes
}

// IsMark reports whether a value is a mark.
func IsMark(v any) bool {
	_, _, ok := markOf(v)
	return ok
}

func markOf(v any) (name, text string, ok bool) {
	if object, _ := v.(item.Object); len(object) == 1 {
		for _, name := range []string{markText, markBytes, markRawText} {
			if text, ok := object[name].(string); ok {
				return name, text, true
			}
		}
	}
	return "", "", false
}

// keepsMark reports whether the column can hold a marked cell just as it was read.
func (c *Column) keepsMark(name string) bool {
	switch name {
	case markBytes:
		return c.Kind == Bytes || c.dynamic()
	case markText:
		return slices.Contains([]Kind{Text, JSON, Array, Any}, c.Kind) || c.Kind == Bytes && c.dynamic()
	default:
		return true
	}
}

func (c *Column) encodeMark(name, text string, restore bool) (Cell, error) {
	if name != markText {
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, errors.New("it is not base64")
		}
		if name == markBytes && c.keepsMark(name) {
			return c.bytesCell(data)
		}
		text = string(data)
	}
	switch {
	case restore || c.dynamic():
		return text, nil
	case c.Kind == Bytes:
		return c.bytesCell([]byte(text))
	case !utf8.ValidString(text):
		return nil, errors.New("it holds bytes that are not UTF-8 text; use a binary column")
	case c.Kind == JSON || c.Kind == Array:
		return c.Dialect.EncodeText(c, text)
	default:
		return c.encode(text, false)
	}
}
