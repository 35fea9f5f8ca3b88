package commandsource

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// A tap picks the records of one stream from Singer messages.
type tap struct {
	stream string
	emit   func(sources.Row) error
	seen   []string
}

func (t *tap) message(row sources.Row) error {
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
	switch kind = strings.ToUpper(kind); {
	case kind == "" || kind == "RECORD" && !named:
		return fmt.Errorf("%s: %s is no Singer message; for plain JSON Lines, remove `singer`", row.At, item.Preview(row.Value))
	case stream != t.stream:
		return nil
	case kind == "BATCH":
		return fmt.Errorf("%s: the tap sends its records in BATCH files; turn batching off in its configuration", row.At)
	case kind != "RECORD":
		return nil
	}
	record, ok := message["record"].(item.Object)
	if !ok {
		return t.emit(sources.Row{At: row.At, Err: fmt.Errorf("the message's record is %s, not an object", item.Preview(message["record"]))})
	}
	return t.emit(sources.Row{Value: record, At: row.At})
}

// finish keeps a mistyped stream from passing for an empty one, which would still have its SCHEMA.
func (t *tap) finish(name string) error {
	switch {
	case slices.Contains(t.seen, t.stream):
		return nil
	case len(t.seen) == 0:
		return fmt.Errorf("%s sent no stream at all; select %q in the tap's catalog", name, t.stream)
	}
	return fmt.Errorf("%s sent no stream %q; did you mean %q? It sent %q", name, t.stream, definition.Nearest(t.stream, t.seen), t.seen)
}
