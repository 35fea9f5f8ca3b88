package sqldb

import (
	"slices"
	"strings"
	"time"
)

// A Table is what the catalogue says of a table or view.
type Table struct {
	Dialect Dialect
	// ServerVersion is set where a dialect's servers differ.
	ServerVersion string
	// Schema and Name are as the catalogue has them, and SQL is their quoted form.
	Schema, Name, SQL string
	Columns           []*Column
	// Unique lists the unique indexes on plain columns that cover every row, the primary key first if there is one.
	Unique  [][]string
	Primary []string
	// UniqueTexts has, for every unique index, a text that names its columns, also inside expressions.
	UniqueTexts []string
	// ForeignKeys are those by which the table's rows refer to others.
	ForeignKeys []ForeignKey
	// Constraints has, by the name that errors use, a text that names the columns involved.
	Constraints map[string]string

	// Plain says that an insert stores just the rows that it is given, and fails at once on a unique index:
	// no trigger, rule, policy or inheriting table has a say.
	Plain bool
	// Stamp is what Conn.Altered compares.
	Stamp string
	// Triggers says that the table has triggers or rules, so that a write may do more or less than it says.
	Triggers bool
	// TriggerList has those of them that are enabled.
	TriggerList []Trigger
	// HidesTriggers says that this user would not be shown the table's triggers.
	HidesTriggers bool
	// View says that it is a view of MySQL or MariaDB, whose catalogue shows nothing of the table behind it.
	View bool
	// Versioned says that the database keeps every earlier state of a row.
	Versioned bool
	// RowSecurity says that policies limit the rows that this user can change.
	// HidesRows says that they may also limit those that it can read.
	RowSecurity, HidesRows bool
	// Returning says that INSERT takes a RETURNING clause.
	Returning bool
	// ResolvesConflicts says that the table has an ON CONFLICT clause, by which a write may replace or skip rows.
	ResolvesConflicts bool
	// NoTransactions says, with the remedy, why writes to the table cannot be rolled back. It is empty if they can.
	NoTransactions string
	// ChecksOff says that writes run with foreign keys unchecked, and with no triggers but those that Triggers still tells of.
	ChecksOff bool
	// NeedsChecks says, with the remedy, why they must not. It is empty if they may.
	NeedsChecks string
	// PartitionKey lists the columns that decide whether the table has a partition for a row.
	PartitionKey []*Column
	// MaxRow is the size in bytes of the largest row that the server accepts, or 0.
	MaxRow int

	// Zone names the server's time zone, unless that is UTC or the table was described for reading.
	// ZoneOffset is set if writers exchange an Instant as a local time.
	Zone       string
	ZoneOffset time.Duration

	byName map[string]*Column
}

// A ForeignKey ties Columns of Child to Targets of Parent. Both tables are in quoted form.
type ForeignKey struct {
	// Name is empty where the catalogue has none.
	Name             string
	Child, Parent    string
	Columns, Targets []string
	// Cascades says that deleting a parent may delete or change its children.
	Cascades bool
	// Hidden says that this user cannot see all rows of Child.
	Hidden bool
	// Filter is set if Parent is only a part of the table that was asked about. It is true of the rows t in that part.
	Filter string
}

// Self reports whether rows refer to rows of their own table.
func (k ForeignKey) Self() bool { return k.Child == k.Parent }

// Column returns the column of exactly that name, or nil.
func (t *Table) Column(name string) *Column { return t.byName[name] }

// ColumnsNamed returns Column for each name.
func (t *Table) ColumnsNamed(names []string) []*Column { return Map(names, t.Column) }

// Pick takes some columns from a whole row.
func (t *Table) Pick(row []Cell, columns []*Column) []Cell {
	return Map(columns, func(c *Column) Cell { return row[slices.Index(t.Columns, c)] })
}

// IsUnique reports whether at most one row can have given values in these columns.
func (t *Table) IsUnique(columns []string) bool {
	return slices.ContainsFunc(t.Unique, func(index []string) bool {
		return !slices.ContainsFunc(index, func(name string) bool { return !slices.Contains(columns, name) })
	})
}

// SelfReferences lists the foreign keys by which rows refer to rows of the same table.
func (t *Table) SelfReferences() []ForeignKey {
	return slices.DeleteFunc(slices.Clone(t.ForeignKeys), func(key ForeignKey) bool { return !key.Self() })
}

// CanSkipRows reports whether a statement may pass over a row with no error.
func (t *Table) CanSkipRows() bool { return t.Triggers || t.RowSecurity }

// CanRewriteRows reports whether any column may end up with another value than was sent.
func (t *Table) CanRewriteRows() bool { return t.Triggers || t.HidesTriggers }

// NewTable returns a table with no columns, for Conn.Describe to fill in.
func NewTable(d Dialect, schema, name string) *Table {
	return &Table{Dialect: d, Schema: schema, Name: name, SQL: Qualify(d, schema, name), Constraints: map[string]string{}, byName: map[string]*Column{}}
}

// AddColumn appends a column.
func (t *Table) AddColumn(c *Column) {
	t.Columns = append(t.Columns, c)
	t.byName[c.Name] = c
}

// AddIndexes takes a row for each column of each unique index: the index's name, whether it is the primary key, and the column.
func (t *Table) AddIndexes(rows []TextRow) {
	for _, index := range groupByFirst(rows) {
		name, columns := index[0][0], ColumnAt(index, 2)
		t.Constraints[name] = strings.Join(columns, ", ")
		t.UniqueTexts = append(t.UniqueTexts, t.Constraints[name])
		if slices.Contains(t.ColumnsNamed(columns), nil) {
			continue
		}
		t.Unique = append(t.Unique, columns)
		if index[0].Bool(1) {
			t.Primary = columns
		}
	}
}

// SetZone records the server's time zone, also in the columns whose values have an offset.
func (t *Table) SetZone(name string, offset time.Duration) {
	t.Zone, t.ZoneOffset = name, offset
	for _, c := range t.Columns {
		if leaf := c.Leaf(); leaf.Kind == Instant || leaf.OwnClass == ClassTime {
			leaf.Zone, leaf.ZoneOffset = name, offset
		}
	}
}

// ForeignKeysOf takes a row for each column of each foreign key: an id; the child's schema, table and column;
// the same of the parent; and Cascades, Hidden, Filter and Name.
func ForeignKeysOf(d Dialect, rows []TextRow) []ForeignKey {
	return Map(groupByFirst(rows), func(key []TextRow) ForeignKey {
		first := key[0]
		return ForeignKey{
			Child: Qualify(d, first[1], first[2]), Columns: ColumnAt(key, 3),
			Parent: Qualify(d, first[4], first[5]), Targets: ColumnAt(key, 6),
			Cascades: first.Bool(7), Hidden: first.Bool(8), Filter: first[9], Name: first[10],
		}
	})
}

// groupByFirst splits rows wherever their first cell changes.
func groupByFirst(rows []TextRow) (groups [][]TextRow) {
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}
