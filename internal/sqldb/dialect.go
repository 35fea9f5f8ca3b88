// Package sqldb is what the SQL source and destination share: the Dialect interface, the description
// of a table, and exact conversion between JSON values and cells. It imports no driver.
//
// Start with Dialect in dialect.go and Conn in conn.go. Each database implements both in a package
// beneath this one, and package dialects lists them. On its way into a table, a value goes through
// Column.Convert and then Column.Encode; on its way out, through Column.Decode.
package sqldb

import (
	"context"
	"strings"

	"github.com/jetferry/jetferry/internal/template"
)

// A Dialect is one kind of database. It has no state, and is safe for concurrent use.
// Whatever needs the server is a method of the Conn that Connect returns.
type Dialect interface {
	// Traits returns the same value on every call. Callers do not change it.
	Traits() *Traits

	// ParseURL reads a URL that starts with one of Traits.URLPrefixes, or returns ErrBadURL.
	// A relative path starts at dir. Its errors and those of Connect never quote the URL, which may hold a password.
	ParseURL(raw, dir string) (Target, error)
	// Connect opens a connection. It never creates a database.
	Connect(ctx context.Context, target Target, access Access) (Conn, error)

	// Quote makes any text one identifier.
	Quote(name string) string
	// Placeholder stands for a statement's nth argument, counted from 1.
	Placeholder(n int) string
	// SelectExact returns an expression that reads a column without the driver rewriting its cells.
	SelectExact(column string) string
	// SelectLimited returns an expression that reads a column for Conn.Stream. Either it or Stream
	// must put TooLong in place of a cell that no item could hold, before the cell is in memory.
	SelectLimited(c *Column) string
	// ColumnType returns a type that holds any value of a kind. For Float and Decimal, scale is
	// the number of digits after the point. An indexed column is part of a key.
	ColumnType(kind Kind, scale int, indexed bool) string
	// IndexColumn returns a column as CREATE INDEX lists it.
	IndexColumn(c *Column) string
	// Caseless returns an expression that equals an ASCII text in lower case wherever the column has that
	// text in any case, whatever the locale. It may equal other texts too.
	Caseless(c *Column) string

	// The methods below convert between JSON values and cells. Those of Column call them once they have dealt with
	// NULL and with marks, so they get neither. They must return an error for any value that the column would
	// round, cut or read in another way. The Parse methods of Column do the checks that databases share.

	// Encode returns the cell for a value, in a column whose Kind is not Text, Bytes, UUID, Time or Array.
	Encode(c *Column, v any) (Cell, error)
	// EncodeText returns the cell for a value that is stored as text.
	EncodeText(c *Column, v any) (Cell, error)
	// EncodeBytes returns the cell for bytes.
	EncodeBytes(data []byte) Cell
	// Restore returns the cell that a Restorable value was decoded from, or false if encoding the value
	// gives that cell too. A value that was stored before need not pass the checks for a new one.
	Restore(c *Column, v any) (Cell, bool)
	// Decode returns the JSON value of a cell.
	Decode(c *Column, cell Cell, fidelity Fidelity) any
	// Normal returns the same text for the usual spellings of one value. It ignores collations.
	Normal(c *Column, cell Cell) string
	// Canonical returns the same text for all encoded cells that the column takes as equal, or false where
	// only Conn.Canonical can tell. The text is stored in tracking, so it must never change.
	Canonical(c *Column, cell Cell) (string, bool)
	// SinceArg returns the argument for a query's {since}, which may be an ISO timestamp in UTC.
	SinceArg(text string) string
}

// Traits are the differences between databases that need no code.
type Traits struct {
	// URLPrefixes are the ways in which the database's URLs start. URLExample shows a whole URL in messages.
	URLPrefixes []string
	URLExample  string
	// Embedded says that the database is a file. No server can have closed an idle connection,
	// and an open read keeps writers from committing.
	Embedded bool
	// MaxWriters is the number of transactions that one destination keeps open at once.
	MaxWriters int
	// MaxRows limits the rows of one statement, where each row makes a longer one slower. 0 is no limit.
	MaxRows int

	// QuerySyntax tells strings and comments from the rest of a user's query.
	QuerySyntax template.QuerySyntax
	// Schemas says that a table can be named as schema.table.
	Schemas bool
	// UpdateLock is the clause of a SELECT that keeps others from changing the rows of t.
	// DeleteLock also keeps them from adding rows that refer to those.
	UpdateLock, DeleteLock string
	// SlowExists says that EXISTS scans a table with no index once for each outer row, where IN scans it once.
	SlowExists bool
	// ErrorsAbort says that after any statement that fails, a transaction can only be rolled back to a savepoint.
	ErrorsAbort bool
	// DeferrableUnique says that a unique constraint can be declared DEFERRABLE.
	DeferrableUnique bool
	// IndexCollations says that an index can compare text in another way than its column does.
	IndexCollations bool
	// TriggersSetKeys says that a trigger can set the key of the row that is being inserted.
	TriggersSetKeys bool
	// ReusesKeys says that a key assigned in an aborted transaction may be assigned again.
	ReusesKeys bool

	// GeneratedKeyType declares a column whose values the database assigns. It may include PRIMARY KEY.
	GeneratedKeyType string
	// TableOptions ends a CREATE TABLE.
	TableOptions string

	// DynamicTypes says that any column can hold a number, text or bytes, whatever its declared type.
	DynamicTypes bool
	// HexBytes says that the cells of a binary column are hex.
	HexBytes bool
	// FarDates says that dates may lie outside the years 1 to 9999, or be infinity.
	FarDates bool
	// UTCSuffix follows a time in UTC in the cell of an Instant.
	UTCSuffix string
}

// QuoteAll returns a comma-separated list of identifiers.
func QuoteAll(d Dialect, names []string) string { return strings.Join(Map(names, d.Quote), ", ") }

// QuoteTable quotes `table` or `schema.table`.
func QuoteTable(d Dialect, name string) string {
	if schema, table, ok := strings.Cut(name, "."); ok && d.Traits().Schemas {
		return Qualify(d, schema, table)
	}
	return d.Quote(name)
}

// Qualify quotes a table's name, with its schema if it has one.
func Qualify(d Dialect, schema, name string) string {
	if schema == "" {
		return d.Quote(name)
	}
	return d.Quote(schema) + "." + d.Quote(name)
}
