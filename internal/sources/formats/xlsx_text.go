package formats

import (
	"cmp"
	"encoding/xml"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const textsPerPage = 256

// sharedTexts are the strings to which cells refer by number. They are joined into pages,
// since the overhead of a Go string is larger than most of them.
type sharedTexts struct {
	pages []string
	// ends has the place in its page at which each text ends.
	ends []uint32
}

func (s *sharedTexts) addPage(texts []string) {
	var end uint32
	for _, text := range texts {
		end += uint32(len(text))
		s.ends = append(s.ends, end)
	}
	s.pages = append(s.pages, strings.Join(texts, ""))
}

func (s *sharedTexts) at(i int) (text string, ok bool) {
	if i < 0 || i >= len(s.ends) {
		return "", false
	}
	var start uint32
	if i%textsPerPage > 0 {
		start = s.ends[i-1]
	}
	return s.pages[i/textsPerPage][start:s.ends[i]], true
}

func (b *workbook) loadTexts(name string) error {
	var page []string
	count, size := 0, 0
	err := b.readPart(name, maxTextsPart, func(p *part, element xml.StartElement) error {
		if element.Name.Local != "si" {
			return nil
		}
		text, err := p.richText()
		count, size = count+1, size+len(text)
		if count > maxTexts || size > maxTextsSize {
			return errManyTexts
		}
		page = append(page, text)
		if len(page) == textsPerPage {
			b.texts.addPage(page)
			page = page[:0]
		}
		return err
	})
	if err == nil {
		b.texts.addPage(page)
	}
	return err
}

// cellText builds a cell's text. That mostly comes in one piece, which is not copied.
type cellText struct {
	first string
	rest  []byte
}

func (c *cellText) add(piece string) error {
	if len(c.first)+len(c.rest)+len(piece) > maxCellText {
		return errLargeText
	}
	if c.first == "" {
		c.first = piece
	} else {
		c.rest = append(c.rest, piece...)
	}
	return nil
}

func (c *cellText) String() string { return c.first + string(c.rest) }

// richText reads the text of all runs of the element just opened, without phonetic guides.
func (p *part) richText() (string, error) {
	var text cellText
	run := func(child xml.StartElement) error {
		if child.Name.Local != "t" {
			return p.skip()
		}
		piece, err := p.content()
		return cmp.Or(err, text.add(unescape(piece)))
	}
	err := p.children(func(child xml.StartElement) error {
		if child.Name.Local == "r" {
			return p.children(run)
		}
		return run(child)
	})
	return text.String(), err
}

// unescape restores the characters that XML cannot hold, such as _x000D_ for CR.
func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	var out strings.Builder
	for text != "" {
		unit, ok := escapedUnit(text)
		if !ok {
			out.WriteByte(text[0])
			text = text[1:]
			continue
		}
		text = text[escapeSize:]
		if low, ok := escapedUnit(text); ok && utf16.DecodeRune(unit, low) != utf8.RuneError {
			unit, text = utf16.DecodeRune(unit, low), text[escapeSize:]
		}
		out.WriteRune(unit)
	}
	return out.String()
}

const escapeSize = len("_x0000_")

// escapedUnit reads the escape with which text starts.
func escapedUnit(text string) (rune, bool) {
	if len(text) < escapeSize || text[:2] != "_x" || text[escapeSize-1] != '_' {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:escapeSize-1], 16, 16)
	return rune(unit), err == nil
}
