package formats

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

const fixQuote = "close it, write a quote inside a cell twice, or set `quote: none` or `escape: backslash`"

var errAfterQuote = errors.New("text follows the closing quote of a cell; write a quote inside a cell twice, or set `quote: none` or `escape: backslash`")

// plainCells is the fast path. It reads the cells that have no escape or line break, and whose end is in the window.
// It reports whether they end the record.
func (c *csvReader) plainCells() (ended bool) {
	window, base, done := c.window, len(c.text), 0
	for !ended && len(c.cells) < maxCells {
		cell, end, ok := c.plainCellAt(window, done)
		if !ok {
			break
		}
		next := end + 1
		if window[end] != c.delimiter[0] {
			// Leave the first line break, and any other kind, to takeBreak.
			if c.newline == "" || c.newline == "\r" || !bytes.HasPrefix(window[end:], []byte(c.newline)) {
				break
			}
			next, ended = end+len(c.newline), true
			c.line++
		}
		c.cells, done = append(c.cells, span{base + cell.start, base + cell.end}), next
	}
	// One copy with the delimiters and quotes is quicker than one for each cell.
	c.keep(done)
	return ended
}

// plainCellAt finds the text of the cell at start, and the byte after the cell.
func (c *csvReader) plainCellAt(window []byte, start int) (text span, end int, ok bool) {
	if c.quote == "" || start == len(window) || window[start] != c.quote[0] {
		end = start + indexOfStop(window[start:], &c.plainStops)
		return span{start, end}, end, end < len(window)
	}
	closing := start + 1 + indexOfStop(window[start+1:], &c.quotedStops)
	ok = closing+1 < len(window) && window[closing] == c.quote[0] && !c.quoteInDoubt && !c.keepQuoted
	return span{start + 1, closing}, closing + 1, ok
}

// indexOfStop gives the length of text if it has no stop.
func indexOfStop(text []byte, stops *[256]bool) int {
	for i, b := range text {
		if stops[b] {
			return i
		}
	}
	return len(text)
}

// cell reads one cell, and reports whether another follows it in the record.
func (c *csvReader) cell() (more bool, err error) {
	if c.padded {
		c.skipSpaces()
	}
	if c.quote == "" || !c.take(c.quote) {
		return c.plainCell(), nil
	}
	if c.quoteInDoubt {
		return false, fmt.Errorf("%s:%d: a cell starts with a quote, which may be text or enclose it; set `quote: none` or `quote: '\"'`", c.name, c.line)
	}
	if c.keepQuoted {
		c.setKind(quotedCell)
	}
	opened, start := c.line, len(c.text)
	closed, escaped := c.quoted()
	if !closed {
		return false, fmt.Errorf("%s:%d: a quote opens here and never closes, so it would swallow the rows after it; %s", c.name, opened, fixQuote)
	}
	multiline := c.line > opened
	if multiline {
		c.current.multiline = true
		c.current.mayHoldRows = c.current.mayHoldRows || bytes.Contains(c.text[start:], []byte(c.delimiter))
		c.current.quotesEscaped = c.current.quotesEscaped || escaped
	}
	c.skipSpaces()
	if more, ended := c.takeSeparator(); ended {
		return more, nil
	}
	// Text follows the closing quote. If the quotes pair up within this line, only this row fails; otherwise the file does.
	start = len(c.text)
	for c.keepUntil(&c.quotedStops) && c.take(c.quote) {
		c.add(c.quote)
	}
	if multiline || bytes.Count(c.text[start:], []byte(c.quote))%2 == 1 {
		return false, fmt.Errorf("%s:%d: a quote opens here and does not close at the end of a cell, so it could swallow other rows; %s", c.name, opened, fixQuote)
	}
	c.current.err = errAfterQuote
	for c.plainCell() {
		continue
	}
	return false, nil
}

// setKind gives the cell being read its kind.
func (c *csvReader) setKind(kind cellKind) {
	if !c.tooLarge {
		c.current.setDetail(len(c.cells), detail{kind: kind})
	}
}

// plainCell reads the rest of a cell as unquoted text, and reports whether another cell follows.
func (c *csvReader) plainCell() (more bool) {
	if c.escape == BackslashEscape && c.take(`\N`) {
		if more, ended := c.takeSeparator(); ended {
			c.setKind(nullCell)
			return more
		}
		c.add(`\N`)
	}
	for {
		c.keepUntil(&c.plainStops)
		if more, ended := c.takeSeparator(); ended {
			return more
		}
		c.keepOne()
	}
}

// quoted reads up to the closing quote. It reports whether there is one, and whether it met an escaped one.
func (c *csvReader) quoted() (closed, escaped bool) {
	for c.keepUntil(&c.quotedStops) {
		switch {
		case !c.take(c.quote):
			if text := c.takeBreak(); text != "" {
				c.add(text)
			} else {
				c.keepOne()
			}
		case c.take(c.quote):
			c.add(c.quote)
			escaped = true
		default:
			return true, escaped
		}
	}
	return false, escaped
}

// controls are the characters that MySQL and PostgreSQL write as a backslash and a letter.
var controls = map[byte]string{'0': "\x00", 'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v", 'Z': ctrlZ}

// keepOne moves the next byte into the record. If that starts an escape, it adds the escaped character instead.
func (c *csvReader) keepOne() {
	if c.escape == NoEscape || !c.take(`\`) {
		c.keep(1)
		return
	}
	if !c.fill(1) {
		c.escapeErr = fmt.Errorf("%s:%d: the file ends in a backslash, so it seems to be cut off; export it again", c.name, c.line)
		return
	}
	switch next := c.window[0]; {
	case c.quote != "" && next == c.quote[0]:
		c.keep(1)
	case c.escape == detectedEscape:
		c.escapeErr = fmt.Errorf("%s:%d: backslashes escape quotes in this file, and one here may be text or an escape; "+
			"set `escape: backslash` if they also escape other characters, as in MySQL, or else `escape: quoted`", c.name, c.line)
	case c.escape == QuotedEscape:
		c.take(`\`)
		c.add(`\`)
	case controls[next] != "":
		c.add(controls[next])
		c.window = c.window[1:]
	case next == '\n':
		c.line++
		c.keep(1)
	case next == '\\', next == '\r', next == '"', next == '\'', next == c.delimiter[0]:
		c.keep(1)
	default:
		// No writer escapes other characters, so the backslash is text.
		c.add(`\`)
	}
}

// takeSeparator consumes what ends a cell, if that comes next. more reports whether another cell follows in the record.
func (c *csvReader) takeSeparator() (more, ended bool) {
	if c.take(c.delimiter) {
		return true, true
	}
	if text := c.takeBreak(); text != "" {
		c.newline = cmp.Or(c.newline, text)
		return false, true
	}
	if !c.fill(2) {
		c.take(ctrlZ)
	}
	c.current.unended = !c.fill(1)
	return false, c.current.unended
}
