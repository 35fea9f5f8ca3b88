package sqldb

import (
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/retry"
)

// A Dialect and its Conn sort the driver's errors into these:
//
//   - a *Refusal, where other data may pass;
//   - a *retry.Transient, where the same statement may pass later, as after a deadlock or a lost connection;
//   - one of the errors below, which callers explain to the user;
//   - any other error, which stops the run.
var (
	ErrBadURL  = errors.New("the sql url is not valid")
	ErrNoTable = errors.New("no such table")
	// ErrNoFile says that the file of an embedded database does not exist.
	ErrNoFile = errors.New("the file does not exist; check the path, which starts at the definition's folder")
	// ErrRowsHidden is the answer to Query.AllRows.
	ErrRowsHidden = errors.New("row security applies")
	// ErrNotComparable says that a column's type has no = operator.
	ErrNotComparable = errors.New("the type cannot be compared")
	// ErrNotDeleted says that a DELETE skipped a row without an error.
	ErrNotDeleted = &Refusal{Message: "a trigger, rule or policy keeps it; change that, or connect as a user to whom it does not apply"}
)

// Classified returns an error that has the text of err, and matches both err and class.
func Classified(err, class error) error { return classified{err, class} }

type classified struct{ err, class error }

func (e classified) Error() string   { return e.err.Error() }
func (e classified) Unwrap() []error { return []error{e.err, e.class} }

// Unreachable turns a transient failure to connect into an outage.
func Unreachable(err error) error {
	if t, ok := errors.AsType[*retry.Transient](err); ok {
		t.Down, t.Err = true, fmt.Errorf("%w; check that the server is up and that the url is right", t.Err)
	}
	return err
}

// A Refusal is the database's objection to the data of a statement.
type Refusal struct {
	Message string
	// Detail is shown to the user. It may name any column, so it is no clue to the one at fault.
	Detail string
	Cause  Cause
}

func (r *Refusal) Error() string { return r.Message }

// A Cause is the reason for a Refusal. All but BadValue depend on other rows.
type Cause int

// The causes of a Refusal.
const (
	BadValue Cause = iota
	NotUnique
	BrokenReference
	// HiddenReference says that rows which the user cannot see may refer to the row.
	HiddenReference
)

// A HiddenKeys error says that the server does not tell this user which foreign keys point at a table.
type HiddenKeys struct {
	// Grant is the statement that would show them.
	Grant string
}

func (e *HiddenKeys) Error() string {
	return "the user cannot see which foreign keys point at the table, so a delete could cascade to rows of others; ask for: " + e.Grant
}
