package sources

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A Line is one line of JSON Lines.
type Line struct {
	// Text has no space around it, and is valid until the next line is read.
	Text   []byte
	Number int
	// TooLarge marks a line past item.MaxSize, whose Text was dropped.
	TooLarge bool
	// Unended marks a last line with no line break after it.
	Unended bool
	first   bool
}

// Row decodes the line, which is part of the named source.
func (l Line) Row(name string) connector.Row {
	at := connector.Position{Name: name, Line: l.Number}
	if l.TooLarge {
		return connector.Row{At: at, Err: fmt.Errorf("the line is %w", item.ErrTooLarge)}
	}
	return JSONRow(l.Text, at)
}

// CutOff reports whether the input ended in the middle of this line's value.
func (l Line) CutOff() bool {
	return l.Unended && errors.Is(l.Row("").Err, ErrCutOff)
}

// OpensDocument reports whether the input is one JSON document laid out over many lines.
// Some of its lines would pass for items.
func (l Line) OpensDocument() bool {
	return l.first && (string(l.Text) == "{" || bytes.HasPrefix(l.Text, []byte("[")) && errors.Is(l.Row("").Err, ErrCutOff))
}

// ReadLines passes on each line that is not blank. It returns the first error of r or of each as it is.
func ReadLines(r io.Reader, each func(Line) error) error {
	in := bufio.NewReaderSize(r, 64<<10)
	var long []byte
	first := true
	for number := 1; ; number++ {
		text, err := in.ReadSlice('\n')
		size := len(text)
		if errors.Is(err, bufio.ErrBufferFull) {
			long = append(long[:0], text...)
			for errors.Is(err, bufio.ErrBufferFull) {
				text, err = in.ReadSlice('\n')
				size += len(text)
				if size <= maxLine {
					long = append(long, text...)
				}
			}
			text = long
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		line := Line{Number: number, TooLarge: size > maxLine, Unended: err != nil, first: first}
		if !line.TooLarge {
			line.Text = bytes.TrimSpace(text)
		}
		if line.TooLarge || len(line.Text) > 0 {
			if err := each(line); err != nil {
				return err
			}
			first = false
		}
		if line.Unended {
			return nil
		}
	}
}

const maxLine = item.MaxSize + len("\r\n")
