package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// maxCells is far above the 16,384 columns of a spreadsheet.
const maxCells = 100_000

// ctrlZ is what DOS programs, and `copy` on Windows, put at the end of a file.
const ctrlZ = "\x1a"

// A csvReader splits delimited text into records. encoding/csv does not serve: it holds a record of any size
// in memory, changes CRLF inside a cell, and accepts the quote in `5" nail` only in a mode
// where a broken quote swallows the rows after it.
type csvReader struct {
	dialect
	in   *bufio.Reader
	name string
	// window is the part of in's buffer that is not consumed yet. peeked is its size when it was last filled.
	window []byte
	peeked int
	err    error

	line int
	// newline is what ended the first line.
	newline string
	// plainStops and quotedStops mark the bytes that may end a run of a cell's text.
	plainStops, quotedStops [256]bool
	hasFastPath             bool

	// The record being read: its text, and where in that each cell is.
	text     []byte
	cells    []span
	tooLarge bool
	current  record
	// escapeErr fails the whole file, for a backslash whose meaning is unclear.
	escapeErr error
}

type span struct{ start, end int }

func newCSVReader(in *bufio.Reader, name string, d dialect) *csvReader {
	c := &csvReader{dialect: d, in: in, name: name, line: 1}
	c.hasFastPath = len(d.delimiter) == 1 && !d.padded
	for _, b := range []byte{'\r', '\n', ctrlZ[0], d.delimiter[0]} {
		c.plainStops[b] = true
	}
	for _, b := range []byte("\r\n" + d.quote) {
		c.quotedStops[b] = true
	}
	c.plainStops['\\'] = c.plainStops['\\'] || d.escape == detectedEscape || d.escape == BackslashEscape
	c.quotedStops['\\'] = d.escape != NoEscape
	return c
}

// fill reads until the window has n bytes, and reports whether it has.
func (c *csvReader) fill(n int) bool {
	if len(c.window) < n && c.err == nil {
		_, _ = c.in.Discard(c.peeked - len(c.window))
		_, c.err = c.in.Peek(n)
		c.window, _ = c.in.Peek(c.in.Buffered())
		c.peeked = len(c.window)
	}
	return len(c.window) >= n
}

// take consumes text if it comes next.
func (c *csvReader) take(text string) bool {
	if !c.fill(1) || c.window[0] != text[0] {
		return false
	}
	if len(text) > 1 && (!c.fill(len(text)) || string(c.window[:len(text)]) != text) {
		return false
	}
	c.window = c.window[len(text):]
	return true
}

// takeBreak consumes a line break if one comes next.
func (c *csvReader) takeBreak() (text string) {
	switch {
	case c.take("\n"):
		text = "\n"
	// MySQL escapes LF in a cell, but not CR.
	case (c.escape != BackslashEscape || c.newline != "\n") && c.take("\r\n"):
		text = "\r\n"
	case c.escape != BackslashEscape && (c.newline == "" || c.newline == "\r") && c.take("\r"):
		text = "\r"
	default:
		return ""
	}
	c.line++
	return text
}

// reserve reports whether the record has room for n more bytes, and marks it too large if not.
func (c *csvReader) reserve(n int) bool {
	c.tooLarge = c.tooLarge || len(c.text)+n > item.MaxSize
	return !c.tooLarge
}

// keep moves n bytes into the record.
func (c *csvReader) keep(n int) {
	if c.reserve(n) {
		c.text = append(c.text, c.window[:n]...)
	}
	c.window = c.window[n:]
}

func (c *csvReader) add(text string) {
	if c.reserve(len(text)) {
		c.text = append(c.text, text...)
	}
}

// keepUntil moves bytes into the record, up to one of the stops. It reports false at the end of the input.
func (c *csvReader) keepUntil(stops *[256]bool) bool {
	for c.fill(1) {
		c.keep(indexOfStop(c.window, stops))
		if len(c.window) > 0 {
			return true
		}
	}
	return false
}

func (c *csvReader) skipSpaces() {
	for c.delimiter[0] != ' ' && c.take(" ") {
		continue
	}
}

// skipTo skips the lines before the given one, whatever they hold.
func (c *csvReader) skipTo(line int) {
	for c.line < line && c.fill(1) {
		if c.takeBreak() == "" {
			c.window = c.window[1:]
		}
	}
}

// atEnd reports whether nothing is left, or only Ctrl-Z and line breaks.
func (c *csvReader) atEnd() bool {
	const sector = 512 // Old programs pad a file to a whole disk sector.
	if !c.fill(1) {
		return true
	}
	return c.window[0] == ctrlZ[0] && !c.fill(sector) && len(bytes.Trim(c.window, ctrlZ+"\r\n")) == 0
}

func (c *csvReader) next() (*record, error) {
	c.text, c.cells, c.tooLarge = c.text[:0], c.cells[:0], false
	c.current = record{line: c.line, cells: c.current.cells[:0], details: c.current.details[:0]}
	if c.atEnd() && errors.Is(c.err, io.EOF) {
		return nil, io.EOF
	}
	var quoteErr error
	for more := true; more && quoteErr == nil; {
		if c.hasFastPath && c.plainCells() {
			break
		}
		start := len(c.text)
		more, quoteErr = c.cell()
		c.endCell(start)
	}
	if c.err != nil && !errors.Is(c.err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", c.name, c.err)
	}
	quoteErr = cmp.Or(c.escapeErr, quoteErr)
	c.current.breaks = max(0, c.line-c.current.line-1)
	if c.tooLarge {
		c.current.err = fmt.Errorf("the row is %w, or has more than 100,000 cells", item.ErrTooLarge)
		return &c.current, quoteErr
	}
	text := string(c.text)
	valid := utf8.ValidString(text)
	for _, cell := range c.cells {
		// A character that is split between two cells is valid in the joined text, but not in the cells.
		valid = valid && (cell.start == len(text) || utf8.RuneStart(text[cell.start]))
		c.current.cells = append(c.current.cells, text[cell.start:cell.end])
	}
	if !valid {
		return nil, fmt.Errorf("%s:%d: %w; %s", c.name, c.current.line, sources.ErrNotUTF8, charset.Remedy)
	}
	return &c.current, quoteErr
}

func (c *csvReader) endCell(start int) {
	c.tooLarge = c.tooLarge || len(c.cells) == maxCells
	if !c.tooLarge {
		c.cells = append(c.cells, span{start, len(c.text)})
	}
}
