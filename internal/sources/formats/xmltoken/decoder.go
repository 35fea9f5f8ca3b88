// Package xmltoken gives the raw tokens of encoding/xml several times as fast. It reads the plain ones,
// which are nearly all, straight from the input's buffer, and leaves the others and every fault to encoding/xml.
package xmltoken

import (
	"encoding/xml"
	"errors"
	"io"
)

// A Kind is a sort of token.
type Kind uint8

// The kinds of token. Other is a comment or a processing instruction.
const (
	Other Kind = iota
	Start
	End
	Text
	Directive
)

// A Token is valid until the next is read. Its strings stay valid.
type Token struct {
	Kind Kind
	// StartElement has the name of a Start or an End, and the attributes of a Start.
	xml.StartElement
	Text []byte
}

// An Input is a buffered reader, such as a bufio.Reader.
type Input interface {
	io.Reader
	io.ByteReader
	Buffered() int
	Peek(n int) ([]byte, error)
	Discard(n int) (int, error)
}

// A Decoder reads the tokens of one document.
type Decoder struct {
	// SkipText says that the caller reads text and attribute values from the input itself, and that ReadByte
	// hides references and forbidden characters. Tokens then need not hold either.
	SkipText bool

	in      Input
	general *xml.Decoder
	// generalBusy says that encoding/xml may hold a byte or a token back. It holds none after an End.
	generalBusy bool
	// endNext says that the last token was an empty element, whose End comes next.
	endNext bool
	// plainBytes and plainLines count what encoding/xml has not seen.
	plainBytes int64
	plainLines int
	token      Token
}

// NewDecoder starts at the beginning of a document.
func NewDecoder(in Input) *Decoder { return &Decoder{in: in, general: xml.NewDecoder(in)} }

// Offset is where the last token ends.
func (d *Decoder) Offset() int64 { return d.general.InputOffset() + d.plainBytes }

// Line is the line on which the last token ends.
func (d *Decoder) Line() int {
	line, _ := d.general.InputPos()
	return line + d.plainLines
}

// Next gives what RawToken of encoding/xml would.
func (d *Decoder) Next() (*Token, error) {
	d.token.Attr, d.token.Text = d.token.Attr[:0], nil
	if d.endNext {
		d.token.Kind, d.endNext = End, false
		return &d.token, nil
	}
	if !d.generalBusy {
		window, _ := d.in.Peek(d.in.Buffered())
		if size := d.scanPlain(window); size > 0 {
			d.plainBytes += int64(size)
			d.plainLines += countLines(window[:size])
			_, err := d.in.Discard(size)
			return &d.token, err
		}
	}
	return d.nextGeneral()
}

// countLines is quicker than bytes.Count on a few bytes.
func countLines(text []byte) (lines int) {
	for _, b := range text {
		if b == '\n' {
			lines++
		}
	}
	return lines
}

func (d *Decoder) nextGeneral() (*Token, error) {
	parsed, err := d.general.RawToken()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return nil, &xml.SyntaxError{Msg: syntax.Msg, Line: syntax.Line + d.plainLines}
	}
	if err != nil {
		return nil, err
	}
	t := &d.token
	t.Kind, t.Attr = Other, t.Attr[:0]
	switch parsed := parsed.(type) {
	case xml.StartElement:
		t.Kind, t.StartElement = Start, parsed
	case xml.EndElement:
		t.Kind, t.Name = End, parsed.Name
	case xml.CharData:
		t.Kind, t.Text = Text, parsed
	case xml.Directive:
		t.Kind = Directive
	}
	d.generalBusy = t.Kind != End
	return t, nil
}
