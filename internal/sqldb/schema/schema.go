// Package schema reads the structure of one database, and writes the DDL that gives another the same.
//
// Start with the model in schema.go, and with Dialect in dialect.go, which each database implements. Source.Read fills the
// model and looks at the rows where a type depends on them. Translate turns it into statements, and lists what it cannot carry over.
package schema

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A Database is what a catalogue says beyond single tables.
type Database struct {
	Dialect Dialect
	// Product tells apart the servers of one dialect, such as MySQL and MariaDB.
	Product string
	// ID tells a database on a server from any other, by whatever address it is reached.
	ID string
	// DefaultSchema is the one that a Name leaves out.
	DefaultSchema string
	// Tables lists those that hold rows of their own. A partition's rows count as its parent's.
	Tables     []Name
	Partitions map[Name][]Name
	// Taken lists the names in use, of tables, indexes, types and constraints.
	Taken      []Name
	Collations []string
	// SkipsChecks says that this user may write with key checks off, and SkipsTriggers that triggers are then off too.
	SkipsChecks, SkipsTriggers bool
	// Rewriting lists the tables with triggers that can change a row, and that are off along with the key checks.
	Rewriting []Name
	// Objects holds the types, sequences and extensions that can be created, by the ids in Needs.
	Objects map[string]*Object
	// Notes lists what is never carried over, such as views.
	Notes []string
}

// A Name has no Schema if it is in the default one.
type Name struct{ Schema, Name string }

// String returns the name as a definition has it.
func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// A Definition is SQL in the dialect that it was read from.
type Definition struct {
	SQL string
	// Needs has the ids of the objects that it names. An id that is not in Database.Objects describes one that cannot be created.
	Needs []string
	// Garbled says that the catalogue may show other text than the server uses, so that SQL must not be carried over.
	Garbled bool
}

// An Object is created before the tables that need it, and only in the same kind of database.
type Object struct {
	Kind string
	Name Name
	Definition
	// Notes lists the parts that the definition leaves out.
	Notes []string
}

// A Table is one table of the source, and its place at the destination.
type Table struct {
	From, To Name
	Source   *sqldb.Table
	// Existing is set if the destination has the table already.
	Existing *sqldb.Table
	// Query is set if reading the table by its name would give other tables' rows too.
	Query string

	Columns []*Column
	// Indexes has the primary key first.
	Indexes     []*Index
	ForeignKeys []*ForeignKey
	Checks      []Check
	Comment     string
	// Options follows the columns in the same kind of database.
	Options string
	Notes   []string

	// Key is the index that names a row, or nil.
	Key *Index
}

// Column returns the column with this name in the source, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c *Column) bool { return c.Source.Name == name }); i >= 0 {
		return t.Columns[i]
	}
	return nil
}

// Note records something of the table that is not carried over.
func (t *Table) Note(format string, args ...any) {
	if note := t.From.String() + ": " + fmt.Sprintf(format, args...); !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
}

// A Column is one column of a Table.
type Column struct {
	Source *sqldb.Column
	// Name is that at the destination. It is empty if an existing table has no place for the column.
	Name string
	// Type is what the destination declares unless it can keep Own. The columns at both ends of a foreign key come to share one.
	Type *Type
	// Own is the type as the source declares it, and Collation what it adds to that.
	Own       Definition
	Collation string
	// Loose says that the source takes some different texts as equal, as by ignoring case.
	Loose   bool
	NotNull bool

	Default, Generated Definition
	Virtual            bool
	// OnUpdate is the expression that MySQL stores whenever the row changes.
	OnUpdate string
	Counter  *Counter
	Comment  string

	// HoldsNull and HoldsMarks are known for the columns of keys. A mark is a blob among text, or text among blobs.
	HoldsNull, HoldsMarks bool
	// Encoding is the `bytes` setting that the column needs.
	Encoding sqldb.Encoding
	// Computed says that the destination fills the column, so that it must not be written.
	Computed bool

	// declared is the type at the destination, and kept says that it is the source's own.
	declared string
	kept     bool
	// needsLength says that it is a long text or blob that gets a new index, for which MySQL needs a length.
	needsLength bool
}

func (c *Column) declaredInSource() string { return cmp.Or(c.Source.Type, "(none)") }

// A Counter numbers new rows.
type Counter struct {
	Next, Step int64
	// Skips says that Next is more than one above the highest value. It is known where the destination cannot be told Next.
	Skips bool
	// Limited says that it stops, or starts again, before the limit of its type.
	Limited bool
	// Own declares it in the same kind of database. Where it is empty, Default does so if there is one.
	Own string
	// Sequence is the id of the object that Default draws on, and Owned says that it goes with the column.
	Sequence string
	Owned    bool
}

// An Index is an index, or a constraint that has one.
type Index struct {
	Name            string
	Primary, Unique bool
	Parts           []IndexPart
	// Method is empty for an index that sorts.
	Method string
	Where  string
	// Own follows the table's name in CREATE INDEX, or if Constraint is set, the name in ADD CONSTRAINT. It may be empty.
	Own        Definition
	Constraint bool
	// Extras names what only Own has, such as "DEFERRABLE".
	Extras string

	// early says that it is created before the load, which needs it. tooLong says that its values do not fit in an index there.
	early, tooLong bool
}

// The methods of an Index that MySQL has.
const (
	FullText = "FULLTEXT"
	Spatial  = "SPATIAL"
)

// An IndexPart is a column or an expression.
type IndexPart struct {
	Column     *Column
	Expression string
	// Prefix is the number of characters or bytes that are indexed, or 0 for all.
	Prefix     int
	Descending bool
}

// Columns returns nil unless the index is on plain columns, and covers every row.
func (x *Index) Columns() []*Column {
	columns := sqldb.Map(x.Parts, func(p IndexPart) *Column { return p.Column })
	if x.Where != "" || x.Method != "" || slices.Contains(columns, nil) {
		return nil
	}
	return columns
}

// A ForeignKey ties Columns to the Targets of Parent.
type ForeignKey struct {
	Name    string
	Columns []*Column
	Parent  Name
	Targets []string
	// OnDelete and OnUpdate are actions such as CASCADE, or empty for NO ACTION.
	OnDelete, OnUpdate string
	// Deferral is a clause such as DEFERRABLE INITIALLY DEFERRED.
	Deferral  string
	MatchFull bool
	// Unchecked says that some rows may break it.
	Unchecked bool

	// broken says that some row has no parent, or would have none if text were compared exactly.
	broken bool

	// References is the parent, once the key is known to be carried over.
	References *Table
}

// A Check is a CHECK constraint. Its name may be empty.
type Check struct {
	Name string
	Definition
	// Unchecked says that some rows may break it.
	Unchecked bool
	// loose says that some rows pass only since the source takes different texts as equal.
	loose bool
}
