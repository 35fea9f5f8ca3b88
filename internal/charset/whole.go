package charset

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"
)

// A NotUTF8 error gives the number of the first line that is not UTF-8.
type NotUTF8 struct{ Line int }

func (e *NotUTF8) Error() string {
	return fmt.Sprintf("%d: this line is not UTF-8; save the file as UTF-8", e.Line)
}

// ReadUTF8 reads a whole text that is UTF-8 or has a byte order mark. Its error is a *NotUTF8.
func ReadUTF8(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(Encoding{}.NewReader(r))
	number := 1
	for line := range bytes.Lines(text) {
		// UTF-16 with no mark is valid UTF-8, with a zero beside each letter.
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &NotUTF8{number}
		}
		number += bytes.Count(line, []byte("\n"))
	}
	if err != nil {
		return nil, &NotUTF8{number}
	}
	return text, nil
}
