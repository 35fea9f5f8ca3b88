package sqldb

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// An Encoding says how text stands for bytes.
type Encoding string

// The encodings, as `bytes` in a definition names them.
const (
	Base64 Encoding = "base64"
	Hex    Encoding = "hex"
	UTF8   Encoding = "text"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Encoding) UnmarshalText(text []byte) error {
	*e = Encoding(text)
	if *e != Base64 && *e != Hex && *e != UTF8 {
		return errors.New("it must be base64, hex or text")
	}
	return nil
}

var (
	toBase64   = base64.StdEncoding.EncodeToString
	fromBase64 = base64.StdEncoding.Strict().DecodeString
)

// apply reads text as bytes for a binary column, and writes bytes as text for any other.
func (e Encoding) apply(v value, to *Column) (value, error) {
	text, isText := v.json.(string)
	switch {
	case to.Kind == Bytes && isText && v.class != ClassBytes:
		data, err := e.decode(text)
		return value{json: toBase64(data), class: ClassBytes}, err
	case to.Kind == Bytes || v.class != ClassBytes:
		return v, nil
	case e == Base64:
		return value{json: text, class: ClassText}, nil
	case e == Hex:
		data, err := Base64.decode(text)
		return value{json: hex.EncodeToString(data), class: ClassText}, err
	}
	decoded, err := bytesToText(v, to)
	return value{json: decoded, class: ClassText}, err
}

func (e Encoding) decode(text string) (data []byte, err error) {
	switch e {
	case Base64:
		data, err = fromBase64(text)
	case Hex:
		// Hyphens are allowed for the sake of UUIDs.
		data, err = hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(text, `\x`), "0x"), "-", ""))
	default:
		data = []byte(text)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not %s; correct it, or correct `bytes`", e)
	}
	return data, nil
}

// NeedsEncoding returns the error for a value that needs an Encoding, with the remedy.
func (c *Column) NeedsEncoding(why string) error {
	return fmt.Errorf("%s; say how text stands for bytes in this column, with `bytes: {%s: base64}`, `hex` or `text` under sql", why, c.Name)
}

// IsEncodedBytes reports whether untyped text is base64, or hex after \x.
func IsEncodedBytes(text string) bool {
	_, err := untypedBytes(text)
	return err == nil
}

// IsEscapedHex reports whether text starts with \x, as PostgreSQL's hex does. Base64 never does.
func IsEscapedHex(text string) bool { return strings.HasPrefix(text, `\x`) }

func untypedBytes(text string) ([]byte, error) {
	if IsEscapedHex(text) {
		return hex.DecodeString(text[2:])
	}
	return fromBase64(text)
}

var prefixedHex = regexp.MustCompile(`^0x([0-9A-Fa-f]{2})+$`)

// looksLikeHex is true of digests and ids. It is also true of the base64 of six random bytes, once in 30,000.
func looksLikeHex(text string) bool {
	onlyHex := strings.Trim(text, "0123456789abcdef") == "" || strings.Trim(text, "0123456789ABCDEF") == ""
	zerosInBase64 := strings.Trim(text, "A") == ""
	return len(text) >= 8 && onlyHex && !zerosInBase64
}

func (c *Column) encodeBytes(v any) (Cell, error) {
	text, isText := v.(string)
	data, err := untypedBytes(text)
	if !isText || err != nil {
		return nil, errors.New(`bytes are given as base64, or as hex after \x; to store text, pass it through @base64 in the mapping`)
	}
	return c.bytesCell(data)
}

func (c *Column) bytesCell(data []byte) (Cell, error) {
	if c.Padded && len(data) != c.Size {
		return nil, fmt.Errorf("it has %d bytes, and the column holds exactly %d", len(data), c.Size)
	}
	return c.Dialect.EncodeBytes(data), nil
}
