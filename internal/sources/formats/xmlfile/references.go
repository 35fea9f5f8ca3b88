package xmlfile

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
)

// entities holds the text of the entities that a document declares. It has nil for one that is
// not plain text: one that is in another file, or has markup or other entities in it.
type entities map[string][]byte

const maxDoctype = 1 << 20

// The first alternative of entityDeclaration skips comments.
var entityDeclaration = regexp.MustCompile(`(?s)<!--.*?-->|<!ENTITY\s+([^\s%]+)\s+("[^"]*"|'[^']*')?`)

func (e entities) declare(doctype []byte) error {
	if len(doctype) > maxDoctype {
		return errors.New("the DOCTYPE is larger than the limit of 1 MiB")
	}
	for _, match := range entityDeclaration.FindAllSubmatch(doctype, -1) {
		name, quoted := string(match[1]), match[2]
		if _, declared := e[name]; declared || name == "" {
			continue
		}
		e[name] = nil
		if len(quoted) == 0 {
			continue
		}
		// A reference to & or < in a declaration becomes markup where the entity is used.
		value := quoted[1 : len(quoted)-1]
		text, err := entities(nil).unescape([]byte{}, bytes.ReplaceAll(value, []byte("&amp;"), nil))
		if err == nil && !bytes.ContainsAny(text, "<&") {
			e[name], _ = entities(nil).unescape([]byte{}, value)
		}
	}
	return nil
}

// unescape appends text as XML reads it: with its references resolved, and LF for each line end.
func (e entities) unescape(dst, text []byte) ([]byte, error) {
	limit := len(dst) + item.MaxSize
	for {
		i := slices.IndexFunc(text, func(b byte) bool { return b == '&' || b == '\r' })
		if i < 0 {
			return append(dst, text...), nil
		}
		dst = append(dst, text[:i]...)
		if text[i] == '\r' {
			dst, text = append(dst, '\n'), bytes.TrimPrefix(text[i+1:], []byte("\n"))
			continue
		}
		var err error
		dst, text, err = e.resolve(dst, text[i:])
		if err != nil {
			return nil, err
		}
		if len(dst) > limit {
			return nil, fmt.Errorf("a text with its entities is %w", item.ErrTooLarge)
		}
	}
}

var predefined = map[string]byte{"lt": '<', "gt": '>', "amp": '&', "apos": '\'', "quot": '"'}

// resolve appends what the reference at the start of text stands for, and gives the rest of text.
func (e entities) resolve(dst, text []byte) (_, rest []byte, _ error) {
	name, rest, ended := bytes.Cut(text[1:], []byte(";"))
	if c, ok := predefined[string(name)]; ok && ended {
		return append(dst, c), rest, nil
	}
	if !ended || len(name) == 0 || bytes.ContainsAny(name, " \t\r\n&=") {
		return nil, nil, fmt.Errorf("the & in %q begins no reference; write it as &amp;", excerpt(text))
	}
	if name[0] == '#' {
		r, rest := characterAt(text)
		if utf16.IsSurrogate(r) {
			// Some programs write a character past U+FFFF as its two halves.
			var low rune
			low, rest = characterAt(rest)
			if whole := utf16.DecodeRune(r, low); whole != utf8.RuneError {
				r = whole
			}
		}
		if !utf8.ValidRune(r) {
			return nil, nil, fmt.Errorf("&%s; is no character", excerpt(name))
		}
		return utf8.AppendRune(dst, r), rest, nil
	}
	value, declared := e[string(name)]
	switch html := xml.HTMLEntity[string(name)]; {
	case value != nil:
		return append(dst, value...), rest, nil
	case !declared && html != "":
		return append(dst, html...), rest, nil
	}
	return nil, nil, fmt.Errorf("the entity &%s; is not declared in this file as plain text, and entities are never fetched or nested; write its text in its place", excerpt(name))
}

// characterAt reads a reference such as &#233; or &#xE9;. It gives -1 if there is none.
func characterAt(text []byte) (r rune, rest []byte) {
	reference, rest, ended := bytes.Cut(text, []byte(";"))
	digits, numeric := strings.CutPrefix(string(reference), "&#")
	base := 10
	if hex, ok := strings.CutPrefix(digits, "x"); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseUint(digits, base, 31)
	if !ended || !numeric || err != nil {
		return -1, nil
	}
	return rune(code), rest
}

func excerpt(text []byte) string { return item.Shorten(string(text[:min(len(text), 4096)]), 40) }
