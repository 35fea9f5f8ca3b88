package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

// orAbort keeps a table's own ON CONFLICT from replacing other rows. It is added only where there is one,
// since it also overrules the OR IGNORE and OR REPLACE in triggers.
func orAbort(table *sqldb.Table) string {
	if table.ResolvesConflicts {
		return "OR ABORT "
	}
	return ""
}

func collate(c *sqldb.Column) string {
	if c.Collation == "" {
		return ""
	}
	return " COLLATE " + c.Collation
}

func whereKey(key []*sqldb.Column) string {
	return " WHERE " + sqldb.List(key, " AND ", func(c *sqldb.Column, _ int) string { return c.SQL() + " = ?" + collate(c) })
}

func (*conn) Join(table *sqldb.Table, columns []*sqldb.Column, cells [][]sqldb.Cell) (string, []sqldb.Cell) {
	rows := make([]string, len(cells))
	placeholders := strings.Repeat(", ?", len(columns))
	for i := range cells {
		rows[i] = fmt.Sprintf("(%d%s)", i+1, placeholders)
	}
	aliases := sqldb.List(columns, ", ", func(_ *sqldb.Column, i int) string { return fmt.Sprintf("column%d c%d", i+2, i) })
	equal := sqldb.List(columns, " AND ", func(c *sqldb.Column, i int) string { return fmt.Sprintf("t.%s = k.c%d%s", c.SQL(), i, collate(c)) })
	// CROSS fixes the order of the loops. Without an index, the planner's choice is better.
	verb := "JOIN"
	if table.IsUnique(sqldb.Names(columns)) {
		verb = "CROSS JOIN"
	}
	return fmt.Sprintf("(SELECT column1 n, %s FROM (VALUES %s)) k %s %s t ON %s", aliases, strings.Join(rows, ", "), verb, table.SQL, equal), slices.Concat(cells...)
}

func (c *conn) Insert(ctx context.Context, rows sqldb.Rows) ([]sqldb.Written, error) {
	values := "DEFAULT VALUES"
	if len(rows.Columns) > 0 {
		values = "(" + sqldb.NameList(rows.Columns) + ") VALUES " + driverconn.Values(1, len(rows.Columns))
	}
	statement := "INSERT " + orAbort(rows.Table) + "INTO " + rows.Table.SQL + " " + values
	if rows.Keys == nil {
		statement += " RETURNING " + sqldb.List(rows.Key, ", ", func(c *sqldb.Column, _ int) string { return Dialect.SelectExact(c.SQL()) })
	}
	written := make([]sqldb.Written, len(rows.Cells))
	return written, c.queryEach(ctx, statement, rows.Cells, func(i int, key []sqldb.Cell) { written[i].Key = slices.Clone(key) })
}

func (c *conn) Update(ctx context.Context, rows sqldb.Rows) ([]sqldb.Written, error) {
	// SQLite has no SET … = DEFAULT.
	set := rows.SetList(func(*sqldb.Column, int) string { return "?" }, func(c *sqldb.Column) string { return cmp.Or(c.Default, "NULL") })
	statement := "UPDATE " + orAbort(rows.Table) + rows.Table.SQL + " SET " + set + whereKey(rows.Key)
	written := make([]sqldb.Written, len(rows.Cells))
	if rows.Table.CanSkipRows() {
		statement += " RETURNING 1"
		for i := range written {
			written[i].Skipped = true
		}
	}
	return written, c.queryEach(ctx, statement, rows.CellsAndKeys(), func(i int, _ []sqldb.Cell) { written[i].Skipped = false })
}

// Delete needs no order, since foreign keys are deferred.
func (c *conn) Delete(ctx context.Context, rows sqldb.Rows, _ sqldb.References) error {
	return c.queryEach(ctx, "DELETE FROM "+rows.Table.SQL+whereKey(rows.Key), rows.Keys, func(int, []sqldb.Cell) {})
}

// Canonical is never needed, since the Dialect knows all three collations.
func (*conn) Canonical(context.Context, *sqldb.Column, []sqldb.Cell) ([]string, error) {
	return nil, errors.ErrUnsupported
}
