// Package xmlfile streams the rows of an XML document.
//
// Start with Read. A scanner gives tokens, a tree collects those of one row, and a builder (value.go) turns
// the tree into JSON. The shapes (shape.go) decide which elements become arrays and objects.
package xmlfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/mapping/usage"
)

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
		return r.send(connector.Row{At: connector.Position{Name: r.Name, Line: r.line}, Err: r.tree.err})
	}
	for i := range r.tree.elements {
		e := &r.tree.elements[i]
		if !e.isRow {
			continue
		}
		b := builder{tree: &r.tree, shapes: r.shapes}
		row := connector.Row{Value: b.object(e, r.shapes.row), At: connector.Position{Name: r.Name, Line: e.line}}
		row.Err = b.err
		if err := r.send(row); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) send(row connector.Row) error {
	if r.emit == nil {
		return nil
	}
	return r.emit(row)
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
