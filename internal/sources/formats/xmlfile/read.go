// Package xmlfile streams the rows of an XML document.
//
// Start with Read. A scanner gives tokens, a tree collects those of one row, and a builder (value.go) turns
// the tree into JSON. The shapes (shape.go) decide which elements become arrays and objects.
package xmlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/mapping/usage"
)

// Settings say which elements are rows, and what shapes they take.
type Settings struct {
	Element string   `yaml:"element" doc:"The XML element that is a row, such as <item>, or <channel/item> for those inside <channel>."`
	Lists   []string `yaml:"lists" default:"~those that the definition reads as arrays" doc:"XML elements that are arrays in every row, even where there is only one."`
	Objects []string `yaml:"objects" default:"~those whose fields the definition reads" doc:"XML elements that are objects in every row, even where they have only text."`
}

// Options say how to read one document.
type Options struct {
	// Name is used in messages.
	Name     string
	Settings *Settings
	// Encoding overrides the one that the document declares.
	Encoding charset.Encoding
	// Usage tells how the definition uses a row.
	Usage *usage.Field
}

// Read emits each row as soon as it ends. A fault in the document is found only when it is
// reached, so check the document first with a nil emit.
func Read(data io.Reader, options Options, emit func(connector.Row) error) error {
	text, err := decode(data, options.Encoding)
	if err != nil {
		return fmt.Errorf("%s: %w", options.Name, err)
	}
	if emit == nil {
		emit = func(connector.Row) error { return nil }
	}
	r := reader{
		Options: options, scanner: newScanner(text), emit: emit,
		path: strings.Split(options.Settings.Element, "/"), shapes: newShapes(options.Settings, options.Usage),
	}
	for {
		tok, err := r.scanner.next()
		if errors.Is(err, io.EOF) {
			return r.finish()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", options.Name, err)
		}
		if err := r.take(tok); err != nil {
			return err
		}
	}
}

type reader struct {
	Options
	scanner *scanner
	emit    func(connector.Row) error
	// path is the setting `element`, split at each /. Its last part names the element of a row.
	path   []string
	shapes *shapes
	// nilAttribute is the name of xsi:nil, if the document gives that namespace another prefix.
	nilAttribute string

	// The row being read: its depth in the document, or 0 between rows.
	depth, line int
	tree        tree

	foundRow bool
	tally    tally
	// foundContainer says that the element that should hold the rows is there, and containerFilled that it holds anything.
	foundContainer, containerFilled bool
}

func endsWith(open, path []string) bool {
	return len(open) >= len(path) && slices.Equal(open[len(open)-len(path):], path)
}

func (r *reader) take(tok *token) error {
	open := r.scanner.open
	if tok.kind == startTag {
		e := element{name: open[len(open)-1], line: tok.line, isRow: endsWith(open, r.path), isNil: r.dropMetaAttributes(tok)}
		if e.isRow && r.depth == 0 {
			r.depth, r.line, r.foundRow = len(open), tok.line, true
			r.tree.reset()
		}
		if r.depth > 0 {
			r.tree.start(e, tok)
		}
	} else if r.depth > 0 {
		r.tree.add(tok)
	}
	if !r.foundRow {
		r.noteOutsideRows(tok)
	}
	if len(open) >= r.depth {
		return nil
	}
	r.depth = 0
	return r.emitRows()
}

const schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"

// dropMetaAttributes removes the attributes that are not data: namespace declarations and xsi:nil.
func (r *reader) dropMetaAttributes(tag *token) (isNil bool) {
	for _, a := range tag.attributes {
		if prefix, ok := strings.CutPrefix(a.name, "@xmlns:"); ok && a.value == schemaInstance {
			r.nilAttribute = "@" + prefix + ":nil"
		}
	}
	tag.attributes = slices.DeleteFunc(tag.attributes, func(a attribute) bool {
		if a.name == "@xsi:nil" || a.name == r.nilAttribute {
			isNil = a.value == "true" || a.value == "1"
			return true
		}
		return a.name == "@xmlns" || strings.HasPrefix(a.name, "@xmlns:")
	})
	return isNil
}

func (r *reader) emitRows() error {
	if r.tree.err != nil {
		return r.emit(connector.Row{At: connector.Position{Name: r.Name, Line: r.line}, Err: r.tree.err})
	}
	for i := range r.tree.elements {
		e := &r.tree.elements[i]
		if !e.isRow {
			continue
		}
		b := builder{tree: &r.tree, shapes: r.shapes}
		row := connector.Row{Value: b.object(e, r.shapes.row), At: connector.Position{Name: r.Name, Line: e.line}}
		row.Err = b.err
		if err := r.emit(row); err != nil {
			return err
		}
	}
	return nil
}

// noteOutsideRows gathers what is needed to tell an empty document from one whose rows have another name.
func (r *reader) noteOutsideRows(tok *token) {
	open := r.scanner.open
	switch tok.kind {
	case startTag:
		around := open[:len(open)-1]
		r.foundContainer = r.foundContainer || r.isContainer(open)
		r.containerFilled = r.containerFilled || r.isContainer(around)
		if len(around) > 0 {
			r.tally.counter(around[len(around)-1]).parts++
		}
		counted := r.tally.counter(open[len(open)-1])
		counted.all++
		counted.parts += len(tok.attributes)
	case characters:
		r.containerFilled = r.containerFilled || r.isContainer(open) && !blank(string(tok.text))
	}
}

// isContainer reports whether the innermost open element should hold the rows.
// That is the one before the last / in `element`, or else the document's root.
func (r *reader) isContainer(open []string) bool {
	if len(r.path) == 1 {
		return len(open) == 1
	}
	return endsWith(open, r.path[:len(r.path)-1])
}

func (r *reader) finish() error {
	var err error
	if r.foundRow {
		err = r.shapes.check()
	} else if r.Settings.Element == "" || !r.foundContainer || r.containerFilled {
		err = r.tally.explain(r.Settings.Element)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	return nil
}

const maxCounted = 1000

// A tally counts a document's elements until a row is found, to suggest a value for `element`.
type tally struct{ counts []*count }

type count struct {
	name string
	// all counts the elements, and parts their attributes and children. Rows tend to have the most.
	all, parts int
}

// counter gives the count of a name, and adds it if it is new.
func (t *tally) counter(name string) *count {
	if i := slices.IndexFunc(t.counts, func(known *count) bool { return known.name == name }); i >= 0 {
		return t.counts[i]
	}
	counted := &count{name: name}
	if len(t.counts) < maxCounted {
		t.counts = append(t.counts, counted)
	}
	return counted
}

// explain gives the error for a document with no element of this name.
func (t *tally) explain(element string) error {
	problem := fmt.Sprintf("the XML has no <%s>", element)
	if element == "" {
		problem = "XML needs `element`"
	}
	// The first is the document's own element.
	likely := t.counts[min(1, len(t.counts)-1):]
	if slices.ContainsFunc(likely, func(e *count) bool { return e.parts > 0 }) {
		likely = slices.DeleteFunc(likely, func(e *count) bool { return e.parts == 0 })
	}
	slices.SortStableFunc(likely, func(a, b *count) int { return cmp.Compare(b.parts, a.parts) })
	var names []string
	for _, e := range likely[:min(len(likely), 8)] {
		names = append(names, fmt.Sprintf("%s (%d)", e.name, e.all))
	}
	return fmt.Errorf("%s; set `element` to the name of the element that is a row. Inside <%s>, the likely ones are: %s", problem, t.counts[0].name, strings.Join(names, ", "))
}
