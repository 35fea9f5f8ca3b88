package sources

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// A Document is the rows of a JSON document that has been checked to its end.
type Document struct {
	Count int
	// Hash is equal for documents with the same rows.
	Hash item.Hash
	// Emit passes on the rows.
	Emit func(emit func(connector.Row) error) error
}

// CheckDocument is ReadDocument in two steps, for a document that can be read more than once.
func CheckDocument(open func() io.Reader, name string, items *mapping.Expr) (Document, error) {
	path, plain := PathOf(items)
	if !plain {
		list, err := compute(open(), name, items)
		return listed(list, name), err
	}
	doc := Document{Emit: func(emit func(connector.Row) error) error { return emitAt(open(), name, path, emit) }}
	hash := xxh3.New()
	err := walk(open(), path, func(raw jsontext.Value) error {
		doc.Count++
		_, _ = hash.Write(raw)
		_, err := hash.WriteString("\n")
		return err
	})
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", name, err)
	}
	doc.Hash = hash.Sum128().Bytes()
	return doc, nil
}

// CheckSingle reads the answer to a question about one key. There items may also select
// one object, or null for none.
func CheckSingle(r io.Reader, name string, items *mapping.Expr) (Document, error) {
	doc, err := DecodeDocument(r)
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", name, err)
	}
	selected := doc
	if items != nil {
		selected, err = items.One(doc)
		if err != nil {
			return Document{}, fmt.Errorf("%s: items: %w", name, err)
		}
	}
	switch selected := selected.(type) {
	case []any:
		return listed(selected, name), nil
	case item.Object:
		return listed([]any{selected}, name), nil
	case nil:
		// Only a null that the server wrote means none. A wrong path must not.
		path, _ := PathOf(items)
		for depth := range len(path) + 1 {
			if v, found := FieldAt(doc, path[:depth]); !found {
				return Document{}, fmt.Errorf("%s: items: the reply has no `%s`; it is %s", name, items, item.Preview(doc))
			} else if v == nil {
				break
			}
		}
		return listed(nil, name), nil
	}
	return Document{}, fmt.Errorf("%s: found %s, not an object or an array; set `items` to the path of the row", name, item.Preview(selected))
}

// DecodeDocument reads a whole document of up to item.MaxSize.
func DecodeDocument(r io.Reader) (any, error) {
	data, err := io.ReadAll(io.LimitReader(r, item.MaxSize+1))
	if err != nil {
		return nil, err
	}
	doc, err := item.DecodeInput(data)
	return doc, malformed(err)
}

func listed(list []any, name string) Document {
	hash, _ := item.HashOf(list) // A row that is no JSON value fails later, by itself.
	return Document{Count: len(list), Hash: hash, Emit: func(emit func(connector.Row) error) error {
		for i, v := range list {
			if err := emit(connector.Row{Value: v, At: connector.Position{Name: name, Index: i + 1}}); err != nil {
				return err
			}
		}
		return nil
	}}
}

// PathOf gives the path that `items` is, if it is a plain one.
func PathOf(items *mapping.Expr) (path []string, plain bool) {
	if items == nil {
		return nil, true
	}
	return items.Path()
}
