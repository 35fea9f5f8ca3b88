package connector

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/template"
)

// A Source gives the rows that become a migration's items. Building one does no I/O.
// It is safe for concurrent use. If it is an [io.Closer], it is closed after the last read.
type Source interface {
	// Read passes every row to emit, in order, and returns emit's first error as it is.
	//
	// A nil result promises that the source was read to its end, and lets a prune undo the items
	// that it lacks. So an outage, or a reply that is cut off, must be an error.
	// emit may block for long, and must not be called concurrently or after Read has returned.
	Read(ctx context.Context, q Query, emit func(Row) error) error
}

// A Query says what one read is for. A source that always gives all its rows can ignore it.
type Query struct {
	// Values has a value for each placeholder in the settings, and for SourceInfo.Variables.
	Values Object
	// Parent is the whole parent, for a source of children.
	Parent Object
	// ByKey says that one thing is asked for, which may be absent, and need not come in an array.
	ByKey bool
	// ID, unless empty, asks for just the item with this identity. See SourceInfo.Finds.
	ID string
	// Resume is that of a row that an earlier read with the same Values gave. See SourceInfo.Resumes.
	Resume string
	// Sample says that only the first few rows will be read, and none written.
	Sample bool
}

// The names in a Query that are not fields of a parent.
const (
	// Since is where an incremental migration starts: a string or a number.
	Since = "since"
	// Key is the one key for which a join is read.
	Key = "key"
	// Keys is a List of such keys.
	Keys = "keys"
	// Parent stands for Query.Parent. A child has its parent in the field of this name.
	Parent = "parent"
)

// A List is the value of {keys}: a []any.
type List = template.List

// Bytes is a value in the Query of a Typed source: the base64 of what a binary column held.
type Bytes string

// A QueryError blames the values of a Query, as for a null in a URL. It comes before any row.
// In a source of children it fails that parent alone.
type QueryError struct{ Err error }

func (e *QueryError) Error() string { return e.Err.Error() }
func (e *QueryError) Unwrap() error { return e.Err }

// BadQuery wraps an error in a QueryError. It gives nil for nil.
func BadQuery(err error) error {
	if err == nil {
		return nil
	}
	return &QueryError{err}
}

// A Row is one value of a source, or the reason why that one value is unusable.
type Row struct {
	// Value is anything that encoding/json can write, such as a struct or a map. A []byte is taken for JSON text.
	// Beside Err it is what could be read, or nil.
	Value any
	// Raw is Value's JSON, where a source of JSONValues has it at hand.
	Raw []byte
	// Types is what the source knows of Value's strings, where a destination has use for that.
	Types Types
	// At is where the row is. By default it is the row's number.
	At Position
	// Err fails this row: as invalid, unless it is an *Failure.
	Err error
	// JoinFailure fails this row's item although the row is sound, because a join found nothing for it.
	JoinFailure *Failure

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
	case Object:
		for _, member := range v {
			n += textBytes(member)
		}
	}
	return n + 16
}

// ErrCannotResume says that Query.Resume is of no use, as when a cursor has expired or the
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
