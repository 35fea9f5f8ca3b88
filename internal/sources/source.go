// Package sources has what the built-in sources share, such as reading JSON and holding rows back.
// Each of them is a subpackage, and package compose makes a migration's items of their rows.
package sources

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A Reader yields the rows of one migration. Building one does no I/O.
type Reader interface {
	// Read passes every row to emit, in order, and returns emit's first error as it is.
	// A nil result promises that the source was read to its end: an outage, or a document
	// that is cut off or of the wrong shape, is an error, and no row of that document is emitted.
	// emit may block for long, and keeps the row, so nothing in it may be reused.
	Read(ctx context.Context, emit func(connector.Row) error) error
}

// A ReaderFunc is a function that serves as a Reader.
type ReaderFunc func(ctx context.Context, emit func(connector.Row) error) error

func (f ReaderFunc) Read(ctx context.Context, emit func(connector.Row) error) error {
	return f(ctx, emit)
}

// A Scope asks for part of a source.
type Scope struct {
	// Since fills {since}. It is a string or a number, and nil unless the migration is incremental.
	Since any
	// Resume is that of a row that an earlier read with the same Since gave.
	Resume string
	// IDs, unless nil, are the only items that matter. A source is free to give others too.
	IDs []item.Identity
	// Joined, unless nil, is given a digest of the joins that are read whole, before any row. Its error ends the read.
	Joined func(digest item.Hash) error
	// Sample says that only the first few rows will be read, and none written.
	Sample bool
}

// FieldAt reports whether a value has the field at the end of path, even if that is null, and gives it.
func FieldAt(v any, path []string) (any, bool) {
	for _, name := range path {
		obj, _ := v.(item.Object)
		var ok bool
		v, ok = obj[name]
		if !ok {
			return nil, false
		}
	}
	return v, true
}
