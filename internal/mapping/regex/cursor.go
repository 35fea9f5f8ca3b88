package regex

import "unicode/utf8"

// A Cursor converts between offsets in bytes and in characters. Each call costs the distance from the one before.
type Cursor struct {
	Text            string
	offset, counted int
}

// Characters counts the characters before a byte offset.
func (c *Cursor) Characters(offset int) int {
	if offset >= c.offset {
		c.counted += utf8.RuneCountInString(c.Text[c.offset:offset])
	} else {
		c.counted -= utf8.RuneCountInString(c.Text[offset:c.offset])
	}
	c.offset = offset
	return c.counted
}

// bytes gives the byte offset that follows this many characters.
func (c *Cursor) bytes(characters int) int {
	for ; c.counted < characters; c.counted++ {
		c.offset = next(c.Text, c.offset)
	}
	for ; c.counted > characters; c.counted-- {
		_, width := utf8.DecodeLastRuneInString(c.Text[:c.offset])
		c.offset -= width
	}
	return c.offset
}
