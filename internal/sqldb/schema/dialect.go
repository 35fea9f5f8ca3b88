package schema

import (
	"regexp"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A Dialect reads and writes the structure of one kind of database. Every sqldb.Dialect is one.
type Dialect interface {
	sqldb.Dialect
	// Syntax returns the same value on every call.
	Syntax() *Syntax

	// ReadDatabase runs in a transaction that only reads, as do the next two.
	ReadDatabase(catalog *sqldb.Catalog) *Database
	// ReadTable completes a table whose Columns have what Conn.Describe tells.
	ReadTable(catalog *sqldb.Catalog, t *Table, from, to *Database)
	// Suspects returns a condition for the rows in which the destination may refuse a column's value, or "" if there can be none.
	Suspects(c *Column, to *Database) string
	// ExactText returns an expression for a column that equals only identical text.
	ExactText(column string) string

	// KeepType declares a column from this dialect with its own type, or returns false if the destination lacks that.
	// lost names a part that it has left out.
	KeepType(c *Column, from, to *Database) (declared, lost string, ok bool)
	// DeclareType returns a type that takes every value of t, and compares text exactly.
	DeclareType(t *Type, to *Database) string
	// Text returns a string literal.
	Text(text string) string
	// Bytes returns a literal for bytes.
	Bytes(data []byte) string
	// Function returns the default that calls one of the functions below, or "" if the type has none.
	Function(name Function, t *Type) string
}

// A Function is one that a default may call in any dialect.
type Function string

// The functions. Now is in the session's time zone.
const (
	Now        Function = "now"
	NowInUTC   Function = "now in UTC"
	RandomUUID Function = "uuid"
)

// Syntax holds the differences in DDL that need no code.
type Syntax struct {
	// Product is that of a database that does not exist yet.
	Product string
	// Backslashes says that they escape in strings, and Brackets that [these] quote a name.
	Backslashes, Brackets bool
	// Functions gives, by its name in lower case, each function that Dialect.Function has.
	Functions map[string]Function
	// ClockUUIDs says that the function for RandomUUID makes them from the time, so that they can be guessed.
	ClockUUIDs bool
	// CharLength is the function that counts characters, and LengthInBytes says that length() does not.
	CharLength    string
	LengthInBytes bool
	// NarrowArithmetic says that the product of two small integers may overflow.
	NarrowArithmetic bool

	// MaxNameBytes and MaxNameChars limit a name; 0 is no limit.
	MaxNameBytes, MaxNameChars int
	// CaselessNames says that names must differ in more than case.
	CaselessNames bool
	// NotInName matches the characters that a name may not have. It may be nil.
	NotInName *regexp.Regexp
	// SystemPrefix starts the names that no table or index may have, and SystemColumns lists those that no column may.
	SystemPrefix  string
	SystemColumns []string
	// Namespaces says that one database has several schemas.
	Namespaces bool
	// TableIndexNames says that an index's name need only be unique in its table.
	TableIndexNames bool

	// EnumTypes says that an enum is a type of its own. With EnumColumns it is part of a column. With neither it is a check.
	EnumTypes, EnumColumns bool
	// BoundedDecimals says that a decimal has at most MaxDigits and MaxScale, and ParsedJSON that no JSON type keeps its text.
	BoundedDecimals, ParsedJSON bool
	// BracketedDefaults says that the default of JSON, or of a text or blob with no length, must be in brackets.
	BracketedDefaults bool
	// MaxKey limits the characters of an index's columns, and MaxRow those of a row's columns that have a length.
	// With MaxKey, an index may cover just the start of a column. MaxIndexed limits the bytes of one indexed value. 0 is no limit.
	MaxKey, MaxRow, MaxIndexed int
	// RichIndexes says that an index may have expressions and a WHERE.
	RichIndexes bool
	// TextSearch is the format of a full-text index's method and expression, where that is not a FULLTEXT index.
	TextSearch string
	// InlineForeignKeys says that a foreign key can only be part of CREATE TABLE.
	InlineForeignKeys bool
	// Deferrable says that a foreign key may be deferred and may SET DEFAULT, and Unchecked that a constraint may be NOT VALID.
	Deferrable, Unchecked bool
	// FixedOperands says that a check or a generated column may not read a counter, or a column that a foreign key changes.
	FixedOperands bool
	// VirtualColumns says that a generated column need not be stored.
	VirtualColumns bool
	// OnUpdate says that a column may have an ON UPDATE clause.
	OnUpdate bool
	// Counters and Comments say how those are declared.
	Counters CounterStyle
	Comments CommentStyle
}

// A CounterStyle is a way to declare a column that numbers new rows.
type CounterStyle int

// The styles. A table has one AutoIncrement column at most, and a RowID is its whole primary key.
const (
	Identity CounterStyle = iota
	AutoIncrement
	RowID
)

// A CommentStyle is a way to comment on a table or a column.
type CommentStyle int

// The styles: COMMENT ON, a COMMENT clause, and a comment in the text of CREATE TABLE.
const (
	CommentStatement CommentStyle = iota
	CommentClause
	CommentText
)
