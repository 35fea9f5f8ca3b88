// Package xmlfile streams the rows of an XML document.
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
	// Name is what messages call it.
	Name     string
	Settings *Settings
	// Encoding goes before the one that the document declares.
	Encoding charset.Encoding
	// Usage tells how the definition uses a row.
	Usage *usage.Field
}

// Read emits each row as soon as it ends. A fault of the document comes only when it is
// reached, so check it first with a nil emit.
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
	// path is the name of a row's element, after those of any that it must be in.
	path   []string
	shapes *shapes
	// nilAttribute is xsi:nil under the prefix that the document has chosen, if that is another.
	nilAttribute string

	// The row being read: its depth in the document, or 0 between rows.
	depth, line int
	tree        tree

	foundRow bool
	census   census
	// foundHolder and holderFilled tell whether the element that should hold the rows is there, and holds anything.
	foundHolder, holderFilled bool
}

func endsWith(open, path []string) bool {
	return len(open) >= len(path) && slices.Equal(open[len(open)-len(path):], path)
}

func (r *reader) take(tok *token) error {
	open := r.scanner.open
	if tok.kind == startTag {
		e := element{name: open[len(open)-1], line: tok.line, isRow: endsWith(open, r.path), isNil: r.dropMarks(tok)}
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
		r.survey(tok)
	}
	if len(open) >= r.depth {
		return nil
	}
	r.depth = 0
	return r.emitRows()
}

const schemaInstance = "http://www.w3.org/2001/XMLSchema-instance"

// dropMarks removes the attributes that are no data: namespace declarations and xsi:nil.
func (r *reader) dropMarks(tag *token) (isNil bool) {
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

// survey gathers what tells a document with no rows from one whose rows have another name.
func (r *reader) survey(tok *token) {
	open := r.scanner.open
	switch tok.kind {
	case startTag:
		around := open[:len(open)-1]
		r.foundHolder, r.holderFilled = r.foundHolder || r.isHolder(open), r.holderFilled || r.isHolder(around)
		if len(around) > 0 {
			r.census.of(around[len(around)-1]).parts++
		}
		counted := r.census.of(open[len(open)-1])
		counted.all++
		counted.parts += len(tok.attributes)
	case characters:
		r.holderFilled = r.holderFilled || r.isHolder(open) && !blank(string(tok.text))
	}
}

// isHolder is true for the element that `element` names before the row's, or else for the document's own.
func (r *reader) isHolder(open []string) bool {
	if len(r.path) == 1 {
		return len(open) == 1
	}
	return endsWith(open, r.path[:len(r.path)-1])
}

func (r *reader) finish() error {
	var err error
	if r.foundRow {
		err = r.shapes.misfits()
	} else if r.Settings.Element == "" || !r.foundHolder || r.holderFilled {
		err = r.census.explain(r.Settings.Element)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.Name, err)
	}
	return nil
}
