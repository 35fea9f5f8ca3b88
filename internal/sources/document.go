package sources

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/spool"
)

// Faults that a connector may have a remedy for.
var (
	ErrCutOff  = errors.New("the JSON is cut off")
	ErrNotJSON = errors.New("not JSON")
	ErrNotUTF8 = errors.New("the text is not UTF-8")
)

var errLines = errors.New("more follows the JSON document; name a file of JSON Lines .jsonl, or set `format: jsonl`")

// ReadDocument emits the array that items, by default `.`, selects in one JSON document.
// The document is checked to its end before the first row. It waits on disk meanwhile,
// and takes constant memory if items is a plain path.
func ReadDocument(r io.Reader, name string, items *mapping.Expr, emit func(connector.Row) error) error {
	path, plain := PathOf(items)
	if !plain {
		list, err := compute(r, name, items)
		if err != nil {
			return err
		}
		return listed(list, name).Emit(emit)
	}
	file, err := spool.New()
	if err != nil {
		return err
	}
	defer file.Close()

	if err := walk(io.TeeReader(r, file), path, func(jsontext.Value) error { return nil }); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return emitAt(file.Reader(), name, path, emit)
}

func emitAt(r io.Reader, name string, path []string, emit func(connector.Row) error) error {
	index := 0
	return walk(r, path, func(raw jsontext.Value) error {
		index++
		return emit(JSONRow(raw, connector.Position{Name: name, Index: index}))
	})
}

// JSONRow makes a row of one JSON text, which it copies.
func JSONRow(raw []byte, at connector.Position) connector.Row {
	v, err := item.DecodeInput(raw)
	switch {
	case err == nil:
		return connector.Row{Value: v, Raw: bytes.Clone(raw), At: at}
	case errors.Is(err, item.ErrTooMany):
		return connector.Row{At: at, Err: fmt.Errorf("the row is %w", err)}
	case errors.Is(err, io.ErrUnexpectedEOF) || utf8.Valid(raw):
		return connector.Row{At: at, Err: malformed(err)}
	}
	return connector.Row{At: at, Err: ErrNotUTF8}
}

func compute(r io.Reader, name string, items *mapping.Expr) ([]any, error) {
	doc, err := DecodeDocument(r)
	if errors.Is(err, item.ErrTooLarge) || errors.Is(err, item.ErrTooMany) {
		return nil, fmt.Errorf("%s: %w; make `items` a plain path, such as .data.items, so that it streams", name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	v, err := items.One(doc)
	if err != nil {
		return nil, fmt.Errorf("%s: items: %w", name, err)
	}
	list, ok := v.([]any)
	if !ok {
		return nil, fmt.Errorf("%s: items: `%s` gives %s, not an array", name, items, item.Preview(v))
	}
	return list, nil
}

// A walker streams the elements of the array at a path.
type walker struct {
	dec     Scanner
	path    []string
	element func(jsontext.Value) error
}

func walk(r io.Reader, path []string, element func(jsontext.Value) error) error {
	w := walker{NewScanner(r), path, element}
	if err := w.descend(0); err != nil {
		return err
	}
	if _, err := w.dec.ReadToken(); err == nil {
		return errLines
	} else if !errors.Is(err, io.EOF) {
		return malformed(err)
	}
	return nil
}

func (w walker) descend(depth int) error {
	tok, err := w.dec.ReadToken()
	if err != nil {
		return malformed(err)
	}
	switch last := depth == len(w.path); {
	case last && tok.Kind() == '[':
		for w.dec.PeekKind() != ']' {
			raw, err := w.dec.ReadValue()
			if err != nil {
				return malformed(err)
			}
			if err := w.element(raw); err != nil {
				return err
			}
		}
	case !last && tok.Kind() == '{':
		if err := w.member(depth); err != nil {
			return err
		}
	case len(w.path) == 0 && tok.Kind() == '{':
		return w.notAList()
	default:
		return w.noArray(depth, "is "+kindNames[tok.Kind()])
	}
	_, err = w.dec.ReadToken()
	return malformed(err)
}

func (w walker) member(depth int) error {
	var others []string
	found := false
	for w.dec.PeekKind() != '}' {
		tok, err := w.dec.ReadToken()
		if err != nil {
			return malformed(err)
		}
		switch name := tok.String(); {
		case name != w.path[depth]:
			if len(others) < 8 {
				others = append(others, item.Shorten(name, 40))
			}
			if err := w.dec.SkipValue(); err != nil {
				return malformed(err)
			}
		case found:
			return w.noArray(depth+1, "is there twice")
		default:
			found = true
			if err := w.descend(depth + 1); err != nil {
				return err
			}
		}
	}
	if !found {
		return w.noArray(depth+1, fmt.Sprintf("is missing; the fields there are %q", others))
	}
	return nil
}

// notAList looks into a document that is an object, to say what `items` should be.
func (w walker) notAList() error {
	remedy := "Set `items` to the path of the array, or write `items: '[.]'` if the object is the one item"
	for found := false; w.dec.PeekKind() != '}'; {
		tok, err := w.dec.ReadToken()
		if err != nil {
			return malformed(err)
		}
		if name := tok.String(); !found && w.dec.PeekKind() == '[' {
			found, remedy = true, fmt.Sprintf("Set `items` to the path of the array, such as `items: .%s`", item.Shorten(name, 40))
		}
		if err := w.dec.SkipValue(); err != nil {
			return malformed(err)
		}
	}
	if _, err := w.dec.ReadToken(); err == nil && w.dec.PeekKind() == '{' {
		return errLines
	}
	return errors.New("no array of items: `.` is an object. " + remedy)
}

var kindNames = map[jsontext.Kind]string{
	'n': "null", 't': "true", 'f': "false", '"': "a string", '0': "a number", '{': "an object", '[': "an array",
}

func (w walker) noArray(depth int, why string) error {
	return fmt.Errorf("no array of items: `.%s` %s. Set `items` to the path of the array", strings.Join(w.path[:depth], "."), why)
}

func malformed(err error) error {
	var syntax *jsontext.SyntacticError
	var tooLarge tooLargeError
	switch {
	case errors.As(err, &tooLarge):
		return tooLarge
	case errors.Is(err, io.EOF):
		return errors.New("empty, where a JSON document should be")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return ErrCutOff
	case errors.As(err, &syntax):
		return fmt.Errorf("%w: %w at byte %d", ErrNotJSON, syntax.Err, syntax.ByteOffset)
	}
	return err
}
