package xmlfile

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

var (
	errRowTooLarge = fmt.Errorf("the row is %w", item.ErrTooLarge)
	errRowTooMany  = errors.New("the row is past the limit of 1,000,000 elements and attributes")
)

// A span is a part of a slice.
type span struct{ from, to int }

// An element holds indexes into its tree.
type element struct {
	name string
	line int
	// isRow is true for the first element, and for any inside it that is a row as well.
	isRow bool
	isNil bool
	// These are its own attributes, and all the elements, text and markup inside it.
	attributes, inner, text, markup span
}

// A tree holds one row's element and all that is in it, in the order of the document.
type tree struct {
	elements   []element
	attributes []attribute
	text       strings.Builder
	markup     []byte
	// open has the indexes of the elements that have not ended.
	open []int
	// attributeBytes counts towards the limit on the text.
	attributeBytes int
	// err is the limit that the row has passed, if any. Nothing more is kept after that.
	err error
}

func (t *tree) reset() {
	size := t.text.Len()
	*t = tree{elements: t.elements[:0], attributes: t.attributes[:0], markup: t.markup[:0], open: t.open[:0]}
	// Rows tend to be alike.
	t.text.Grow(min(size, readSize))
}

// reserve counts a token, and reports whether the row is still within its limits.
func (t *tree) reserve(tok *token) bool {
	for _, a := range tok.attributes {
		t.attributeBytes += len(a.value)
	}
	switch {
	case t.err != nil:
	case len(t.markup)+len(tok.raw) > item.MaxSize || t.text.Len()+len(tok.text)+t.attributeBytes > item.MaxSize:
		t.err = errRowTooLarge
	case len(t.elements)+len(t.attributes)+len(tok.attributes) > item.MaxObjects:
		t.err = errRowTooMany
	}
	return t.err == nil
}

// start adds an element, of which only the name, line and flags are set.
func (t *tree) start(e element, tag *token) {
	if !t.reserve(tag) {
		return
	}
	t.markup = append(t.markup, tag.raw...)
	e.attributes = span{len(t.attributes), len(t.attributes) + len(tag.attributes)}
	e.inner.from, e.text.from, e.markup.from = len(t.elements)+1, t.text.Len(), len(t.markup)
	t.open = append(t.open, len(t.elements))
	t.elements, t.attributes = append(t.elements, e), append(t.attributes, tag.attributes...)
}

// add takes any token but a start tag.
func (t *tree) add(tok *token) {
	if !t.reserve(tok) {
		return
	}
	if tok.kind == endTag {
		last := len(t.open) - 1
		e := &t.elements[t.open[last]]
		e.inner.to, e.text.to, e.markup.to = len(t.elements), t.text.Len(), len(t.markup)
		t.open = t.open[:last]
	}
	t.text.Write(tok.text)
	t.markup = append(t.markup, tok.raw...)
}

func (e *element) hasChildren() bool { return e.inner.to > e.inner.from }

func (e *element) hasAttributes() bool { return e.attributes.to > e.attributes.from }

func (t *tree) children(e *element) iter.Seq[*element] {
	return func(yield func(*element) bool) {
		i := e.inner.from
		for i < e.inner.to && yield(&t.elements[i]) {
			i = t.elements[i].inner.to
		}
	}
}

func (t *tree) textIn(s span) string { return t.text.String()[s.from:s.to] }

// hasOwnText reports whether e has more than white space outside its children.
func (t *tree) hasOwnText(e *element) bool {
	from := e.text.from
	for child := range t.children(e) {
		if !blank(t.textIn(span{from, child.text.from})) {
			return true
		}
		from = child.text.to
	}
	return !blank(t.textIn(span{from, e.text.to}))
}
