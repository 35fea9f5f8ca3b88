package xmlfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/item"
)

// An input feeds encoding/xml, and keeps the current token as it was written.
//
// Text is taken from there and not from the decoder, which changes line ends in CDATA,
// turns some references into U+FFFD, and refuses the control characters that real exports have.
// So the decoder is shown a question mark for each of these characters, and for each ampersand.
type input struct {
	r io.Reader
	// buffer begins at offset in the document. The current token begins at start, and the decoder is at next.
	buffer      []byte
	offset      int64
	start, next int
	// pending is the error that r returned after the last byte of the buffer. err is the one that the decoder got.
	pending, err error
}

// Read is never called, since the decoder prefers ReadByte.
func (in *input) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (in *input) ReadByte() (byte, error) {
	if in.next == len(in.buffer) {
		in.err = in.fill()
		if in.err != nil {
			return 0, in.err
		}
	}
	b := in.buffer[in.next]
	in.next++
	switch {
	case b == '&', b < ' ' && b != '\n' && b != '\t' && b != '\r':
		return '?', nil
	case b|1 == 0xBF && bytes.HasSuffix(in.buffer[:in.next-1], []byte("\xef\xbf")):
		// The decoder refuses U+FFFE and U+FFFF too, so it gets U+FFFD.
		return 0xBD, nil
	}
	return b, nil
}

// Buffered shows no more than one read, so that a larger token goes through ReadByte and its limits.
func (in *input) Buffered() int { return min(len(in.buffer)-in.next, readSize) }

// Peek gives up to Buffered bytes, as they were written.
func (in *input) Peek(n int) ([]byte, error) { return in.buffer[in.next : in.next+n], nil }

// Discard skips up to Buffered bytes.
func (in *input) Discard(n int) (int, error) {
	in.next += n
	return n, nil
}

const readSize = 64 << 10

func (in *input) fill() error {
	if in.start > 0 {
		in.buffer = in.buffer[:copy(in.buffer, in.buffer[in.start:])]
		in.offset, in.next, in.start = in.offset+int64(in.start), in.next-in.start, 0
	}
	if len(in.buffer) > item.MaxSize {
		return fmt.Errorf("a tag or text is %w", item.ErrTooLarge)
	}
	if cap(in.buffer)-len(in.buffer) < readSize/2 {
		// The decoder needs fifty bytes of memory for an attribute of five.
		isTag := len(in.buffer) > 1 && in.buffer[0] == '<' && in.buffer[1] != '!'
		if isTag && bytes.Count(in.buffer, []byte("=")) > item.MaxObjects {
			return errors.New("a tag is past the limit of 1,000,000 attributes")
		}
		in.buffer = slices.Grow(in.buffer, readSize+min(len(in.buffer), item.MaxSize-len(in.buffer)))
	}
	for in.pending == nil {
		var n int
		n, in.pending = in.r.Read(in.buffer[len(in.buffer):min(cap(in.buffer), item.MaxSize+1)])
		if n > 0 {
			in.buffer = in.buffer[:len(in.buffer)+n]
			return nil
		}
	}
	return in.pending
}

// take gives the current token, which ends at this offset. It is valid until the next is read.
func (in *input) take(end int64) []byte {
	token := in.buffer[in.start : end-in.offset]
	in.start += len(token)
	return token
}

// headSize is how far into a file its declaration may end.
const headSize = 1024

var (
	declaration      = regexp.MustCompile(`^\s*<\?xml\s[^>]*\?>`)
	declaredEncoding = regexp.MustCompile(`^\s*<\?xml\s[^>]*\bencoding\s*=\s*["']([^"'>]+)["']`)
)

// decode gives a document as UTF-8, without its declaration. A byte order mark overrides
// the given encoding, which overrides the declared one.
func decode(r io.Reader, given charset.Encoding) (io.Reader, error) {
	raw, head, err := peek(r)
	if err != nil {
		return nil, err
	}
	var declared charset.Encoding
	match := declaredEncoding.FindSubmatch(head)
	// .NET declares UTF-16 in text that is then saved as UTF-8. Real UTF-16 would not have matched.
	usable := match != nil && !strings.HasPrefix(strings.ToLower(string(match[1])), "utf-16")
	if usable && given == (charset.Encoding{}) {
		if declared.UnmarshalText(match[1]) != nil {
			return nil, fmt.Errorf("it declares the unknown encoding %q; %s", match[1], charset.Remedy)
		}
	}
	text, head, err := peek(cmp.Or(given, declared).NewReader(raw))
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("<\x00")) || bytes.HasPrefix(head, []byte("\x00<")) {
		return nil, errors.New("the text is not UTF-8; " + charset.Remedy)
	}
	// encoding/xml would decode the text a second time, and refuse version 1.1.
	dropped := declaration.Find(head)
	breaks := strings.Repeat("\n", bytes.Count(dropped, []byte("\n")))
	_, err = text.Discard(len(dropped))
	return io.MultiReader(strings.NewReader(breaks), text), err
}

func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(headSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, head, err
}
