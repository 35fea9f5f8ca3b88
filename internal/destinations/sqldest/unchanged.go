package sqldest

import (
	"reflect"
	"slices"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// withoutUnchanged leaves out of an update the columns that it would change in none of its rows.
func (t *tx) withoutUnchanged(update sqldb.Rows, rows []*row) sqldb.Rows {
	// A trigger may ask which columns are set. A row in a swap may hold a temporary value by now.
	if !t.table.Plain || slices.ContainsFunc(rows, func(r *row) bool { return r.current == nil || r.before != nil }) {
		return update
	}
	var needed []int
	for i, c := range update.Columns {
		changes := func(r *row) bool { return !holdsCell(c, r.current[c.Name], r.cells[i]) }
		if t.mayChangeByItself(c) || slices.ContainsFunc(rows, changes) {
			needed = append(needed, i)
		}
	}
	if len(needed) == len(update.Columns) {
		return update
	}
	if needed == nil {
		// The rows are updated all the same.
		needed = []int{0}
	}
	update.Columns = sqldb.Map(needed, func(i int) *sqldb.Column { return rows[0].columns[i] })
	update.Cells = sqldb.Map(rows, func(r *row) []sqldb.Cell { return sqldb.Map(needed, func(i int) sqldb.Cell { return r.cells[i] }) })
	return update
}

// mayChangeByItself reports whether a column that an update leaves out may get another value: by ON UPDATE CURRENT_TIMESTAMP, or a cascade.
func (t *tx) mayChangeByItself(c *sqldb.Column) bool {
	return c.Kind == sqldb.Timestamp || c.Kind == sqldb.Instant ||
		slices.ContainsFunc(t.table.ForeignKeys, func(key sqldb.ForeignKey) bool { return slices.Contains(key.Columns, c.Name) })
}

// holdsCell reports whether the cell is the very one that would restore the stored value.
func holdsCell(c *sqldb.Column, stored any, cell sqldb.Cell) bool {
	restoring, err := c.Encode(stored, true)
	return err == nil && reflect.DeepEqual(restoring, cell)
}
