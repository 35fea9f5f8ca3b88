package xmltoken

import (
	"bytes"
	"encoding/xml"
	"unicode/utf8"
)

// Each scan function reads from the start of its window, and gives the bytes that it took.
// It gives 0 for what is not plain, or does not end inside the window.

// scanPlain reads a token.
func (d *Decoder) scanPlain(window []byte) int {
	switch {
	case len(window) < len("<a>"):
		return 0
	case window[0] != '<':
		size := d.scanText(window, '<')
		d.token.Kind, d.token.Text = Text, window[:size]
		return size
	case window[1] == '/':
		size := len("</") + scanName(window[len("</"):], &d.token.Name)
		if size == len("</") || !hasByte(window, size, '>') {
			return 0
		}
		d.token.Kind = End
		return size + 1
	case window[1] == '!':
		return d.scanCDATA(window)
	}
	return d.scanStart(window)
}

func hasByte(window []byte, at int, b byte) bool { return at < len(window) && window[at] == b }

func (d *Decoder) scanStart(window []byte) int {
	d.token.Kind = Start
	at := 1 + scanName(window[1:], &d.token.Name)
	if at == 1 {
		return 0
	}
	for {
		for at < len(window) && classes[window[at]]&space != 0 {
			at++
		}
		switch {
		case hasByte(window, at, '>'):
			return at + 1
		case hasByte(window, at, '/') && hasByte(window, at+1, '>'):
			d.endNext = true
			return at + 2
		}
		size := d.scanAttribute(window[at:])
		if size == 0 {
			return 0
		}
		at += size
	}
}

func (d *Decoder) scanAttribute(window []byte) int {
	var attr xml.Attr
	equals := scanName(window, &attr.Name)
	isQuoted := hasByte(window, equals+1, '"') || hasByte(window, equals+1, '\'')
	if equals == 0 || !hasByte(window, equals, '=') || !isQuoted {
		return 0
	}
	quote, start := window[equals+1], equals+2
	end := start + d.scanText(window[start:], quote)
	if !hasByte(window, end, quote) {
		return 0
	}
	if !d.SkipText {
		attr.Value = string(window[start:end])
	}
	d.token.Attr = append(d.token.Attr, attr)
	return end + 1
}

// scanName reads an ASCII name, with or without a prefix.
func scanName(window []byte, name *xml.Name) int {
	size := scanWord(window)
	if size == 0 || !hasByte(window, size, ':') {
		*name = xml.Name{Local: string(window[:size])}
		return size
	}
	local := window[size+1:]
	local = local[:scanWord(local)]
	if len(local) == 0 {
		return 0
	}
	*name = xml.Name{Space: string(window[:size]), Local: string(local)}
	return size + 1 + len(local)
}

func scanWord(window []byte) int {
	if len(window) == 0 || classes[window[0]]&nameStart == 0 {
		return 0
	}
	for i, b := range window {
		if classes[b]&namePart == 0 {
			// A name may go on with a character that is not ASCII.
			if b >= utf8.RuneSelf {
				return 0
			}
			return i
		}
	}
	return 0
}

// scanText reads up to a delimiter.
func (d *Decoder) scanText(window []byte, delimiter byte) int {
	var seen class
	for i, b := range window {
		if b == delimiter {
			if seen&unusual != 0 && !d.isPlainText(window[:i], seen) {
				return 0
			}
			return i
		}
		seen |= classes[b]
	}
	return 0
}

func (d *Decoder) isPlainText(text []byte, seen class) bool {
	if seen&markup != 0 && (bytes.Contains(text, []byte("<")) || bytes.Contains(text, []byte("]]>"))) || !utf8.Valid(text) {
		return false
	}
	// U+FFFE and U+FFFF, which are forbidden, start with these bytes.
	return d.SkipText || seen&special == 0 && !bytes.Contains(text, []byte("\xef\xbf"))
}

func (d *Decoder) scanCDATA(window []byte) int {
	const start, end = "<![CDATA[", "]]>"
	if !d.SkipText || !bytes.HasPrefix(window, []byte(start)) {
		return 0
	}
	text, _, ended := bytes.Cut(window[len(start):], []byte(end))
	if !ended || !utf8.Valid(text) {
		return 0
	}
	d.token.Kind = Text
	return len(start) + len(text) + len(end)
}

// A class has a bit for each role that a byte can have.
type class uint8

const (
	nameStart class = 1 << iota
	namePart
	space
	// special marks the bytes that encoding/xml replaces or refuses in text.
	special
	// markup marks those that it may refuse, by where they stand.
	markup
	nonASCII

	unusual = special | markup | nonASCII
)

var classes = func() (classes [256]class) {
	for b := range classes {
		switch {
		case b|0x20 >= 'a' && b|0x20 <= 'z', b == '_':
			classes[b] = nameStart | namePart
		case b >= '0' && b <= '9', b == '-', b == '.':
			classes[b] = namePart
		case b == ' ', b == '\n', b == '\t':
			classes[b] = space
		case b == '\r':
			classes[b] = space | special
		case b < ' ', b == '&':
			classes[b] = special
		case b == '<', b == ']':
			classes[b] = markup
		case b >= utf8.RuneSelf:
			classes[b] = nonASCII
		}
	}
	return classes
}()
