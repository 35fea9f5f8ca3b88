// Package sources defines what a source connector does. Each connector is a subpackage.
package sources

import (
	"context"
	"fmt"
)

// A Source yields the rows of one migration. Building one does no I/O.
type Source interface {
	// Read passes every row to emit, in order, and returns emit's first error as it is.
	// A nil result promises that the source was read to its end: an outage, or a document
	// that is cut off or of the wrong shape, is an error, and no row of that document is emitted.
	// emit may block for long, and keeps the row, so nothing in it may be reused.
	Read(ctx context.Context, emit func(Row) error) error
}

// A Row is one value of a source, or the reason why that one value is unusable.
type Row struct {
	// Value is a JSON value as package item defines it. Beside Err it is what could be read, or nil.
	Value any
	// Raw is Value's JSON where the source has it at hand.
	Raw []byte
	At  Position
	// Err fails this row as invalid.
	Err error
}

// A Position tells the user where a row is: at a line of a file, or else at an index from 1.
type Position struct {
	Name  string
	Line  int
	Index int
}

func (p Position) String() string {
	if p.Line > 0 {
		return fmt.Sprintf("%s:%d", p.Name, p.Line)
	}
	return fmt.Sprintf("%s, row %d", p.Name, p.Index)
}
