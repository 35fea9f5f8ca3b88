package sqldb

import "time"

// A Kind groups the column types whose cells are encoded and decoded alike.
type Kind int

// The kinds.
const (
	// Other is any type whose values are the text that the database prints.
	Other Kind = iota
	Text
	Integer
	Decimal
	Float
	Boolean
	Bytes
	// Bits is an unsigned integer of Size bits. A string of bits is Other, with ClassBits.
	Bits
	JSON
	UUID
	Date
	Time
	// Timestamp has no time zone, and Instant is a point in time.
	Timestamp
	Instant
	// Array is written in braces, as in {1,2}.
	Array
	// Any is a column whose declared type says nothing about its values.
	Any
)

// A Column is a column of a table or of a query's result.
type Column struct {
	Name    string
	Dialect Dialect
	// Type is the type as its owner would write it.
	Type string
	Kind Kind
	// OwnClass is set where the class does not follow from Kind.
	OwnClass Class
	// Element describes the elements of an Array.
	Element *Column

	// Size is the limit in characters, bytes, decimal digits or bits, by Kind; 0 is none.
	Size int
	// Scale limits the digits after the point, of a number or of seconds, if Scaled.
	Scale    int
	Scaled   bool
	Unsigned bool
	// Padded says that shorter values are filled up to Size.
	Padded bool
	// Verbatim says that a JSON, Decimal or Any column stores text as it is given.
	Verbatim bool
	// Binary says that a cell which is a string holds bytes rather than text.
	Binary bool
	// UsedAsBoolean says that an Integer also takes words such as "yes" and "false".
	UsedAsBoolean bool
	// HasModifier says that the type has a modifier, as in interval day.
	HasModifier bool
	// Compound says that the type is made of others, as a range is.
	Compound bool
	// Domain says that the type adds checks of its own to another, which the other fields describe.
	Domain bool
	// DecimalMark is that of money.
	DecimalMark string

	// Cast is the type without its limits, since a cast to those would cut a value silently.
	Cast string
	// Charset is set where the character set may lack some of Unicode.
	Charset string
	// Collation may be empty where only identical texts are equal.
	Collation string
	// CollationVersion is that of the library behind it, where that can change while the server stays the same.
	CollationVersion string
	// Zone and ZoneOffset are those of the table, in a column whose values have an offset.
	Zone       string
	ZoneOffset time.Duration

	NotNull bool
	// NullMeansNow says that the server may store the current time in place of a NULL.
	NullMeansNow bool
	// HasDefault says that an insert may leave the column out.
	HasDefault bool
	// Default is an expression for the column's default over a row t. It is empty where evaluating
	// it is not possible, or would use up a number.
	Default  string
	Computed bool
	// AutoIncrement says that the database numbers the rows that leave the column out or give it NULL.
	AutoIncrement bool
	// Sequence is nil unless one fills the column.
	Sequence Sequence
}

// SQL returns the quoted name.
func (c *Column) SQL() string { return c.Dialect.Quote(c.Name) }

// Leaf returns the column's elements if it is an array, and else the column.
func (c *Column) Leaf() *Column {
	if c.Kind == Array {
		return c.Element.Leaf()
	}
	return c
}

// HoldsDates reports whether the Kind is Date, Timestamp or Instant.
func (c *Column) HoldsDates() bool { return c.Kind == Date || c.Kind == Timestamp || c.Kind == Instant }

// MayAlter reports whether the column's type has a modifier whose effect is unknown, as an extension's may have.
func (c *Column) MayAlter() bool { return c.Leaf().HasModifier && c.Leaf().Class() == ClassOther }

func (c *Column) dynamic() bool { return c.Dialect.Traits().DynamicTypes }

// Names lists the names of columns.
func Names(columns []*Column) []string { return Map(columns, func(c *Column) string { return c.Name }) }
