package connector

import (
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
)

// A Query says what one read is for.
type Query struct {
	// Values has one entry for each of the settings' placeholders. That of {keys} is a template.List.
	Values item.Object
	// Parent is the whole parent, for a source of children.
	Parent item.Object
	// ByKey says that one thing is asked for, which may be absent, and need not come in an array.
	ByKey bool
	// Resume is as in Scope, and only for a connector that gives resume points.
	Resume string
	// Sample is as in Scope.
	Sample bool
}

// Bytes is a value in a Selection for a database: the base64 of what a binary column held.
type Bytes string

// A Row is one value of a source, or the reason why that one value is unusable.
type Row struct {
	// Value is a JSON value as package item defines it. Beside Err it is what could be read, or nil.
	Value any
	// Raw is Value's JSON where the source has it at hand.
	Raw []byte
	// Types is what the source knows of Value's strings, where a destination has use for that.
	Types item.Types
	At    Position
	// Err fails this row: as invalid, unless it is an *item.Failure.
	Err error
	// Unjoined fails this row's item although the row is sound, because a join found nothing for it.
	Unjoined *item.Failure

	// PageEnd marks a row that has no value, and says that a page ends here.
	PageEnd bool
	// Resume, beside PageEnd, is how a later read can start at the next page. It is stored in
	// NATS, so no credential can be read from it. It is empty where that is not possible.
	Resume string
}

// Size is about the number of bytes in the row, for those who hold several.
func (r Row) Size() int {
	if len(r.Raw) > 0 {
		return len(r.Raw)
	}
	return textBytes(r.Value)
}

// textBytes is roughly how much memory a value holds.
func textBytes(v any) (n int) {
	switch v := v.(type) {
	case string:
		n = len(v)
	case []any:
		for _, element := range v {
			n += textBytes(element)
		}
	case item.Object:
		for _, member := range v {
			n += textBytes(member)
		}
	}
	return n + 16
}

// ErrCannotResume says that Scope.Resume is of no use, as when a cursor has expired or the
// settings have changed. It comes before any row.
var ErrCannotResume = errors.New("the source cannot go on from where it was")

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
