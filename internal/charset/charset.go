// Package charset turns text in a named encoding into UTF-8.
package charset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Remedy tells a user what to do about text that is not UTF-8.
const Remedy = "save the file as UTF-8, or set `encoding`, such as windows-1252 or utf-16le"

// An Encoding turns a file's bytes into UTF-8. The zero Encoding is none that was named, and reads as UTF-8.
type Encoding struct {
	name string
	// charset is nil for UTF-8.
	charset encoding.Encoding
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Encoding) UnmarshalText(text []byte) error {
	name := strings.Replace(strings.ToLower(string(text)), "latin-", "latin", 1)
	charset, err := htmlindex.Get(name)
	if slices.Contains([]string{"ascii", "us-ascii", "ansi_x3.4-1968"}, name) {
		// Browsers take these for windows-1252, which would let other bytes pass.
		charset, _ = ianaindex.IANA.Encoding("us-ascii")
	} else if err != nil {
		charset, _ = ianaindex.IANA.Encoding(name)
	}
	switch charset {
	case nil, encoding.Replacement:
		return errors.New("it must be the name of an encoding, such as utf-8, windows-1252, utf-16le or shift_jis")
	case unicode.UTF8:
		charset = nil
	}
	*e = Encoding{name, charset}
	return nil
}

// NewReader gives r's text as UTF-8. A byte order mark is dropped, and goes before e.
// Reading fails at bytes that the encoding lacks. UTF-8 is passed on unchecked, so that
// a bad byte can fail its row alone.
func (e Encoding) NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, &strictDecoder{Encoding: e})
}

var byteOrderMarks = map[string]Encoding{
	"\xef\xbb\xbf": {name: "utf-8"},
	"\xff\xfe":     {"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	"\xfe\xff":     {"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

var replacement = []byte("\uFFFD")

// A strictDecoder fails where the decoders of x/text write U+FFFD in place of bad bytes.
type strictDecoder struct {
	transform.NopResetter
	Encoding
	started bool
	decoder *encoding.Decoder
	// genuine is how the encoding itself writes U+FFFD, or nil if it cannot.
	genuine []byte
	breaks  int
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	mark := 0
	if !d.started {
		if len(src) < 3 && !atEOF {
			return 0, 0, transform.ErrShortSrc
		}
		mark = d.start(src)
		src = src[mark:]
	}
	if d.charset == nil {
		written, read, err = transform.Nop.Transform(dst, src, atEOF)
		return written, mark + read, err
	}
	written, read, err = d.decoder.Transform(dst, src, atEOF)
	sound := d.soundPart(dst[:written], src)
	d.breaks += bytes.Count(dst[:sound], []byte("\n"))
	if sound < written {
		err = fmt.Errorf("line %d has bytes that are not %s; set `encoding` to the one that the text was saved in, or export it again", d.breaks+1, d.name)
	}
	return sound, mark + read, err
}

// start chooses the decoder, and gives the size of the byte order mark.
func (d *strictDecoder) start(src []byte) (size int) {
	d.started = true
	for mark, marked := range byteOrderMarks {
		if bytes.HasPrefix(src, []byte(mark)) {
			d.Encoding, size = marked, len(mark)
		}
	}
	if d.charset != nil {
		d.decoder = d.charset.NewDecoder()
		d.genuine, _ = d.charset.NewEncoder().Bytes(replacement)
	}
	return size
}

// soundPart measures the text up to the first U+FFFD that src does not spell out.
func (d *strictDecoder) soundPart(text, src []byte) int {
	for sound := 0; ; {
		before := bytes.Index(text[sound:], replacement)
		if before < 0 {
			return len(text)
		}
		if len(d.genuine) == 0 {
			return sound + before
		}
		// With room for only the text before it, a decoder stops at the bytes in question.
		_, read, _ := d.charset.NewDecoder().Transform(text[sound:sound+before], src, true)
		rest, spelt := bytes.CutPrefix(src[read:], d.genuine)
		if !spelt {
			return sound + before
		}
		sound, src = sound+before+len(replacement), rest
	}
}
