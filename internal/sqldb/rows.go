package sqldb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// Rows are the rows of one Insert, Update or Delete. They all have the same columns.
type Rows struct {
	Table *Table
	// Key lists the columns that name a row, and Keys has their cells for each row.
	// Keys is nil in an Insert whose keys the database assigns.
	Key  []*Column
	Keys [][]Cell
	// Columns lists the columns to write, and Cells has their cells for each row.
	Columns []*Column
	Cells   [][]Cell
	// Unset lists the columns that an Update sets to their defaults.
	Unset []*Column
	// WantStored says that the caller will read back each row that comes without Written.Stored.
	WantStored bool
}

// Written is the result of inserting or updating one row.
type Written struct {
	// Key is the key that the database assigned. It is nil if there is none by which the row could be found.
	Key []Cell
	// Stored is the whole row as a query would now return it. It is optional.
	Stored []Cell
	// Skipped says that the update may not have reached this row. It matters only if Table.CanSkipRows.
	Skipped bool
}

// References says how the rows of a Delete refer to each other.
type References int

const (
	// NoReferences says that no row refers to another.
	NoReferences References = iota
	// ChildrenFirst says that each row comes after those that refer to it.
	ChildrenFirst
	// Cyclic says that some rows refer to each other, or to themselves.
	Cyclic
)

// Assigned returns the result for a whole row that an insert returned, with the key that the database assigned.
func (r Rows) Assigned(stored []Cell) Written {
	return Written{Key: ReadKey(r.Key, r.Table.Pick(stored, r.Key)), Stored: slices.Clone(stored)}
}

// ReadKey turns the cells that a query gave into those by which the row is found, or nil if it cannot be.
func ReadKey(columns []*Column, cells []Cell) []Cell {
	fields := item.Object{}
	for i, c := range columns {
		fields[c.Name] = c.Decode(cells[i], Restorable)
	}
	key, _ := EncodeKey(columns, fields)
	return key
}

// CellsAndKeys returns, for each row, its cells followed by its key.
func (r Rows) CellsAndKeys() [][]Cell {
	all := make([][]Cell, len(r.Cells))
	for i := range all {
		all[i] = slices.Concat(r.Cells[i], r.Keys[i])
	}
	return all
}

// ByteSize returns the length of the text and bytes in cells.
func ByteSize(cells []Cell) (size int) {
	for _, cell := range cells {
		switch cell := cell.(type) {
		case string:
			size += len(cell)
		case []byte:
			size += len(cell)
		}
	}
	return size
}

// RowIndex turns the k.n of Conn.Join into an index.
func RowIndex(n Cell) int {
	if n, ok := n.(int64); ok {
		return int(n) - 1
	}
	return atoi(CellText(n)) - 1
}

// List joins what format returns for each column and its position.
func List(columns []*Column, separator string, format func(c *Column, i int) string) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = format(c, i)
	}
	return strings.Join(parts, separator)
}

// NameList returns the quoted names of columns.
func NameList(columns []*Column) string { return strings.Join(Map(columns, (*Column).SQL), ", ") }

// SelectList returns the expressions that read columns of the table with this alias.
func SelectList(alias string, columns []*Column) string {
	return List(columns, ", ", func(c *Column, _ int) string { return c.Dialect.SelectExact(alias + "." + c.SQL()) })
}

// SetList returns the SET list of an Update, from an expression for each of Columns and for each of Unset.
func (r Rows) SetList(value func(c *Column, i int) string, defaultOf func(*Column) string) string {
	return List(slices.Concat(r.Columns, r.Unset), ", ", func(c *Column, i int) string {
		if i < len(r.Columns) {
			return fmt.Sprintf("%s = %s", c.SQL(), value(c, i))
		}
		return fmt.Sprintf("%s = %s", c.SQL(), defaultOf(c))
	})
}

// Map returns what get returns for each element.
func Map[T, U any](list []T, get func(T) U) []U {
	all := make([]U, len(list))
	for i, element := range list {
		all[i] = get(element)
	}
	return all
}
