package xmlfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/jetferry/jetferry/internal/charset"
)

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
