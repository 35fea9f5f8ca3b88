package xmlfile

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/formats/xmltoken"
)

const maxName = 1000

type tokenKind int

const (
	startTag tokenKind = iota
	endTag
	characters
	// other is a comment, a processing instruction or a DOCTYPE.
	other
)

// A token is valid until the next is read.
type token struct {
	kind tokenKind
	line int
	// raw is the token as it was written.
	raw        []byte
	text       []byte
	attributes []attribute
}

type attribute struct{ name, value string }

// A scanner gives the tokens of a well-formed document, with prefixes as they were written.
type scanner struct {
	in       *input
	decoder  *xmltoken.Decoder
	entities entities
	// open names the elements that the last token is in, including one that it starts.
	open     []string
	seenRoot bool
	token    token
	scratch  []byte
}

func newScanner(text io.Reader) *scanner {
	in := &input{r: text}
	decoder := xmltoken.NewDecoder(in)
	decoder.SkipText = true
	return &scanner{in: in, decoder: decoder, entities: entities{}}
}

// next gives io.EOF only after a whole document.
func (s *scanner) next() (*token, error) {
	line := s.decoder.Line()
	parsed, err := s.decoder.Next()
	// After a failed read, the decoder gives the text so far with no error, so check the input's own.
	if err != nil || s.in.err != nil && len(s.open) > 0 {
		return nil, s.explain(err, line)
	}
	s.token = token{kind: other, line: line, raw: s.in.take(s.decoder.Offset()), attributes: s.token.attributes[:0]}
	switch parsed.Kind {
	case xmltoken.Start:
		err = s.start(parsed.StartElement)
	case xmltoken.End:
		err = s.end(parsed.End())
	case xmltoken.Text:
		err = s.characters()
	case xmltoken.Directive:
		err = s.directive()
	case xmltoken.Other:
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return &s.token, nil
}

// explain turns an error of the decoder or of the input into one for the user. It gives io.EOF after a whole document.
func (s *scanner) explain(err error, line int) error {
	ended := errors.Is(s.in.err, io.EOF)
	syntax, isSyntax := errors.AsType[*xml.SyntaxError](err)
	switch {
	case s.in.err != nil && errors.Is(s.in.pending, s.in.err) && !ended:
		return s.in.err
	case s.in.err != nil && !ended:
		return fmt.Errorf("line %d: %w", line, s.in.err)
	case ended && (isSyntax || len(s.open) > 0):
		return errors.New("the XML is cut off; copy or export the file again")
	case ended && !s.seenRoot:
		return errors.New("it has no XML element, as a failed export would; export it again, or remove it")
	case isSyntax && syntax.Msg == "invalid UTF-8":
		return fmt.Errorf("line %d: the text is not UTF-8; %s", syntax.Line, charset.Remedy)
	case isSyntax:
		return fmt.Errorf("line %d: not XML: %s", syntax.Line, item.Shorten(syntax.Msg, 200))
	}
	return err
}

func qualifiedName(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}

func (s *scanner) start(tag xml.StartElement) error {
	name := qualifiedName(tag.Name)
	switch {
	case len(name) > maxName:
		return errors.New("an element's name is longer than the limit of 1,000 bytes")
	case len(s.open) == item.MaxDepth:
		return fmt.Errorf("the XML is %w", item.ErrTooDeep)
	case len(s.open) == 0 && s.seenRoot:
		return fmt.Errorf("<%s> follows the end of the document; put one element around everything", name)
	}
	s.token.kind, s.open, s.seenRoot = startTag, append(s.open, name), true
	// The values are the quoted parts of the tag, in order.
	rest, size := s.token.raw, 0
	for _, attr := range tag.Attr {
		quote := bytes.IndexAny(rest, `"'`)
		var value []byte
		value, rest, _ = bytes.Cut(rest[quote+1:], rest[quote:quote+1])
		if err := s.unescape(value); err != nil {
			return err
		}
		size += len(s.scratch)
		if size > item.MaxSize {
			return fmt.Errorf("a tag with its entities is %w", item.ErrTooLarge)
		}
		s.token.attributes = append(s.token.attributes, attribute{"@" + qualifiedName(attr.Name), string(s.scratch)})
	}
	return nil
}

func (s *scanner) end(tag xml.EndElement) error {
	last, name := len(s.open)-1, qualifiedName(tag.Name)
	switch {
	case last < 0:
		return fmt.Errorf("not XML: </%s> closes nothing", item.Shorten(name, 40))
	case name != s.open[last]:
		return fmt.Errorf("not XML: <%s> is closed by </%s>", s.open[last], item.Shorten(name, 40))
	}
	s.token.kind, s.open = endTag, s.open[:last]
	return nil
}

func (s *scanner) characters() error {
	raw := s.token.raw
	if len(s.open) == 0 && !blank(string(raw)) {
		return fmt.Errorf("not XML: the text %q stands outside the document's element", excerpt(bytes.TrimSpace(raw)))
	}
	s.token.kind = characters
	if section, ok := bytes.CutPrefix(raw, []byte("<![CDATA[")); ok {
		s.token.text = section[:len(section)-len("]]>")]
		return nil
	}
	err := s.unescape(raw)
	s.token.text = s.scratch
	return err
}

func (s *scanner) directive() error {
	if s.seenRoot || len(s.entities) > 0 {
		return fmt.Errorf("not XML: %q belongs before the document's element, once", excerpt(s.token.raw))
	}
	return s.entities.declare(s.token.raw)
}

func (s *scanner) unescape(text []byte) (err error) {
	s.scratch, err = s.entities.unescape(s.scratch[:0], text)
	return err
}

// blank reports whether text is only what XML calls white space. A no-break space is not.
func blank(text string) bool { return strings.TrimLeft(text, " \t\r\n") == "" }
