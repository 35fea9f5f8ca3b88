package commandsource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/suggest"
)

// A tap picks the records of one stream from Singer messages.
type tap struct {
	stream string
	emit   func(connector.Row) error
	seen   []string
	// key is the stream's key_properties.
	key []string
}

// readTap emits the last record of each key. A tap sends a record again when it changes during the sync.
func (s *source) readTap(ctx context.Context, sample bool, emit func(connector.Row) error) error {
	var held sources.Buffer
	defer held.Close()
	// remaining counts the held records of each key.
	var remaining compact.Table[uint32]
	t := &tap{stream: s.Singer}
	t.emit = func(row connector.Row) error {
		if len(t.key) == 0 || sample {
			return emit(row)
		}
		if key, ok := t.keyOf(row); ok {
			*remaining.At(key)++
		}
		return held.Add(row)
	}
	if err := s.readLines(ctx, t.message); err != nil {
		return err
	}
	if err := t.finish(s.name); err != nil {
		return err
	}
	return held.Flush(ctx, func(row connector.Row) error {
		if key, ok := t.keyOf(row); ok && remaining.Get(key) > 1 {
			*remaining.At(key)--
			return nil
		}
		return emit(row)
	})
}

func (t *tap) keyOf(row connector.Row) (key item.Hash, ok bool) {
	record, _ := row.Value.(item.Object)
	fields, _ := item.Pick(record, t.key)
	if fields == nil {
		return key, false
	}
	key, err := item.HashOf(fields)
	return key, err == nil
}

// noteKey takes the key of the first SCHEMA that has one.
func (t *tap) noteKey(schema item.Object) {
	names, _ := schema["key_properties"].([]any)
	if t.key != nil {
		return
	}
	for _, name := range names {
		t.key = append(t.key, fmt.Sprint(name))
	}
}

func (t *tap) message(row connector.Row) error {
	if row.Err != nil {
		// It may have been one of our records.
		return t.emit(row)
	}
	message, _ := row.Value.(item.Object)
	kind, _ := message["type"].(string)
	stream, named := message["stream"].(string)
	if named && !slices.Contains(t.seen, stream) {
		t.seen = append(t.seen, stream)
	}
	// The specification makes a message's type case-insensitive.
	kind = strings.ToUpper(kind)
	switch {
	case kind == "" || kind == "RECORD" && !named:
		return fmt.Errorf("%s: %s is no Singer message; for plain JSON Lines, remove `singer`", row.At, item.Preview(row.Value))
	case stream != t.stream:
		return nil
	case kind == "BATCH":
		return fmt.Errorf("%s: the tap sends its records in BATCH files; turn batching off in its configuration", row.At)
	case kind == "SCHEMA":
		t.noteKey(message)
		return nil
	case kind != "RECORD":
		return nil
	}
	record, ok := message["record"].(item.Object)
	if !ok {
		return t.emit(connector.Row{At: row.At, Err: fmt.Errorf("the message's record is %s, not an object", item.Preview(message["record"]))})
	}
	return t.emit(connector.Row{Value: record, At: row.At})
}

// finish keeps a mistyped stream from passing for an empty one, which would still have its SCHEMA.
func (t *tap) finish(name string) error {
	switch {
	case slices.Contains(t.seen, t.stream):
		return nil
	case len(t.seen) == 0:
		return fmt.Errorf("%s sent no stream at all; select %q in the tap's catalog", name, t.stream)
	}
	return fmt.Errorf("%s sent no stream %q; did you mean %q? It sent %q", name, t.stream, suggest.Nearest(t.stream, t.seen), t.seen)
}
