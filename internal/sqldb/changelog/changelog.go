// Package changelog tells which rows of a database have changed, from the server's own log. It gives only their keys,
// and the source then reads the rows again, so that values take one path.
//
// Start with Server and Log, which each kind of server implements. A Collector gathers a Log's commits into windows.
package changelog

import (
	"context"
	"errors"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A Server is one database whose log can be followed. Each method makes its own connection.
//
// Here and in Log, an error that may pass by itself is a *connector.Transient. Any other names its remedy.
type Server interface {
	// Check lists every setting or privilege that is missing for these tables, and changes nothing.
	// name is that of an earlier Open, or empty.
	Check(ctx context.Context, name string, tables []Table) ([]Finding, error)
	// Open prepares to read from a position that an earlier Log of this name gave, or else from now.
	// The name has only a-z, 0-9 and _, and goes on whatever Open makes at the server. It never makes a write of the application fail.
	Open(ctx context.Context, name string, tables []Table, from Position) (Log, error)
	// Held gives the bytes of log that the server keeps only for this name.
	Held(ctx context.Context, name string) (int64, error)
	// Drop removes whatever Open has made, if it is there.
	Drop(ctx context.Context, name string) error
	// DropStatement does the same by hand. It is empty where Open makes nothing.
	DropStatement(name string) string
}

// A Finding is something that keeps a log from being followed, with the statement that fixes it.
type Finding struct {
	Message string
	// Warning says that following works all the same.
	Warning bool
}

// A Table is one whose changes are wanted. The same table may be wanted twice.
type Table struct {
	// Name is as for sqldb.Conn.Describe, and Key lists the columns by which changed rows are to be named.
	Name string
	Key  []string
}

// A Position is a point between two commits, in the server's own form. It is stored, and is empty if there is none.
type Position string

// A Log is an open log. Its methods may be called while Read runs, one at a time.
type Log interface {
	// Start is where Read begins. Unless resumed, that is not the position that Open was given, as when a slot is lost or a log purged.
	// A snapshot that is taken after Open then shows every commit up to Start.
	Start() (at Position, resumed bool)
	// Coverage has an entry for each table that Open was given.
	Coverage() []Coverage
	// Read passes on every commit after Start, in order, until ctx ends or it fails. each does not block for long.
	// It is called once, which may be hours after Open. A server that has gone silent is an error within a minute.
	Read(ctx context.Context, each func(Commit)) error
	// Mark asks the server where it stands. It gives ErrReopen if Coverage no longer holds.
	// With exact, it may take longer, and Mark.Reached covers even a commit that the server has not yet flushed.
	Mark(ctx context.Context, exact bool) (Mark, error)
	// Confirm lets the server drop its log up to a position that Read has given.
	Confirm(at Position)
	Close()
}

// ErrReopen says that the caller must close the Log and open it again, as after an ALTER TABLE or once the position is purged.
var ErrReopen = errors.New("the log must be opened again")

// Coverage says how a log covers one table.
type Coverage struct {
	// Unlogged says, with any remedy, why the log does not name the table's changed rows by that key. The rest is then unset.
	Unlogged string
	// Key has the columns of Table.Key, as Describe gives them.
	Key []*sqldb.Column
	// Shape changes whenever rows may have changed with no Change for them, as by an ALTER TABLE that the log does not show.
	Shape string
}

// A Commit is one transaction. One with no changes only moves the position on, and comes at least whenever a Mark waits for it.
type Commit struct {
	// Position follows the commit, and ID is what the server's Mark knows it by.
	Position Position
	ID       string
	// Time is by the server's clock, or zero.
	Time    time.Time
	Changes []Change
}

// A Change names a row that was inserted, updated or deleted. An update of the key is two changes.
type Change struct {
	// Table is an index of Coverage.
	Table int
	// Key has the cells as sqldb.Conn.Stream gives them. It is nil if any row of the table may have changed.
	Key []sqldb.Cell
	// Removed says that the row gave up this key.
	Removed bool
}

// MaxKeys bounds the changes of one table in a Commit or a window. Past it, one Change with no Key stands for them all.
const MaxKeys = 100_000

// A Mark is where a server stood at one moment. Its methods do no I/O, and are safe for concurrent use.
type Mark interface {
	// Shows reports whether a snapshot that is taken after the mark sees a commit. A log may give one before that is so.
	Shows(Commit) bool
	// Reached reports whether all that was committed before the mark lies at or before a position.
	// Once that is so of the last commit, Read soon gives such a position, even if no table has changed.
	Reached(Position) bool
}
