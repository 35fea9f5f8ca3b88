package formats

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/formats/xmltoken"
)

// A workbook is compressed, so a small one may unpack to any size. These limits bound all that is held in memory.
const (
	// maxDirectory is for the zip's list of parts.
	maxDirectory = 16 << 20
	maxRelations = 100_000
	// maxSmallPart and maxElements are for the styles and the list of sheets.
	maxSmallPart = 64 << 20
	maxElements  = 2_000_000
	// Excel allows some 250 number formats, each of 255 characters and four sections.
	maxFormats    = 10_000
	maxFormatSize = 1024
	maxSections   = 4
	// maxTextsPart is for the XML of the shared strings, and maxTextsSize for their text.
	maxTextsPart = 512 << 20
	maxTextsSize = 256 << 20
	// maxTag is for one tag with its attributes, and maxDepth for the elements that are open at once.
	maxTag   = 2 << 20
	maxDepth = 64
)

// Tests lower these, since reaching them takes seconds.
var (
	maxCellText = item.MaxSize
	maxTexts    = 10_000_000
	maxMerges   = 1_000_000
)

// A limitError refuses a workbook that is past a limit, and need not be damaged.
type limitError string

func (e limitError) Error() string { return string(e) }

var (
	errManyTexts = limitError("the distinct texts of the workbook are past the limit of 256 MiB or 10 million")
	errLargeText = limitError("a cell is " + item.ErrTooLarge.Error())
	errLargeTag  = limitError("an XML tag is larger than the limit of 2 MiB")
)

// A part is one XML file of a workbook. It bounds the memory of encoding/xml, which would hold
// a token of any size, and any number of open elements.
type part struct {
	io.Closer
	limit limitedReader
	in    *bufio.Reader
	dec   *xmltoken.Decoder
	// open holds the names of the elements that have not ended.
	open    []string
	started bool
	// attributes has a buffer for the element at each depth.
	attributes [maxDepth][]xml.Attr
}

// A limitedReader fails with err once left bytes are read. It is reset for each token.
type limitedReader struct {
	io.Reader
	left int
	err  limitError
}

func (r *limitedReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, r.err
	}
	n, err := r.Reader.Read(p)
	r.left -= n
	return n, err
}

func newPart(r io.ReadCloser) *part {
	p := &part{Closer: r, limit: limitedReader{Reader: r}}
	p.in = bufio.NewReaderSize(&p.limit, 32<<10)
	p.dec = xmltoken.NewDecoder(p.in)
	return p
}

func (p *part) token() (*xmltoken.Token, error) { return p.tokenWithin(maxTag, errLargeTag) }

// tokenWithin gives io.EOF only at the end of a whole part, after its checksum has been compared.
func (p *part) tokenWithin(limit int, tooLarge limitError) (*xmltoken.Token, error) {
	p.limit.left, p.limit.err = limit, tooLarge
	token, err := p.dec.Next()
	if err != nil {
		if errors.Is(err, io.EOF) && (len(p.open) > 0 || !p.started) {
			return nil, io.ErrUnexpectedEOF
		}
		return nil, err
	}
	switch token.Kind {
	case xmltoken.Start:
		if len(p.open) == maxDepth {
			return nil, limitError("the XML is nested deeper than the limit of 64 levels")
		}
		p.open, p.started = append(p.open, token.Name.Local), true
	case xmltoken.End:
		last := len(p.open) - 1
		if last < 0 || p.open[last] != token.Name.Local {
			return nil, fmt.Errorf("the element %s ends where it is not open", item.Preview(token.Name.Local))
		}
		p.open = p.open[:last]
	default:
	}
	return token, nil
}

// maxKeptAttributes bounds the buffer at each depth.
const maxKeptAttributes = 16

// keep gives the element just opened, valid until another opens at its depth.
func (p *part) keep(start *xmltoken.Token) xml.StartElement {
	if len(start.Attr) > maxKeptAttributes {
		return xml.StartElement{Name: start.Name, Attr: slices.Clone(start.Attr)}
	}
	kept := &p.attributes[len(p.open)-1]
	*kept = append((*kept)[:0], start.Attr...)
	return xml.StartElement{Name: start.Name, Attr: *kept}
}

// nextElement opens the next element at any depth.
func (p *part) nextElement() (xml.StartElement, error) {
	for {
		token, err := p.token()
		if err != nil {
			return xml.StartElement{}, err
		}
		if token.Kind == xmltoken.Start {
			return p.keep(token), nil
		}
	}
}

// parent names the element around the one just opened.
func (p *part) parent() string {
	if len(p.open) < 2 {
		return ""
	}
	return p.open[len(p.open)-2]
}

// children calls each for every element inside the one just opened. each must read it to its end.
func (p *part) children(each func(xml.StartElement) error) error {
	for {
		token, err := p.token()
		if err != nil {
			return err
		}
		switch token.Kind {
		case xmltoken.Start:
			if err := each(p.keep(token)); err != nil {
				return err
			}
		case xmltoken.End:
			return nil
		default:
		}
	}
}

// skip reads the element just opened to its end.
func (p *part) skip() error {
	for depth := len(p.open); len(p.open) >= depth; {
		if _, err := p.token(); err != nil {
			return err
		}
	}
	return nil
}

// content reads the text of the element just opened.
func (p *part) content() (string, error) {
	limit, tooLarge := maxCellText, errLargeText
	p.limit.left = maxTag
	// A tag has a lower limit than text, since its attributes take ten times their size in memory.
	next, err := p.in.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if len(next) == 2 && next[0] == '<' && next[1] != '!' {
		limit, tooLarge = maxTag, errLargeTag
	}
	var text cellText
	for {
		token, err := p.tokenWithin(limit, tooLarge)
		if err != nil {
			return "", err
		}
		switch token.Kind {
		case xmltoken.Text:
			err = text.add(string(token.Text))
		case xmltoken.Start:
			err = fmt.Errorf("the element %s stands in a value", item.Preview(token.Name.Local))
		case xmltoken.End:
			return text.String(), nil
		default:
		}
		if err != nil {
			return "", err
		}
		limit, tooLarge = maxTag, errLargeTag
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
