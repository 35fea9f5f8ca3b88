package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// unnest returns rows of cells as the table k, with the text columns c0, c1… and the row number n.
func unnest(columns []*sqldb.Column, rows [][]sqldb.Cell) (from string, args []sqldb.Cell) {
	for i := range columns {
		args = append(args, sqldb.ColumnAt(rows, i))
	}
	arrays := sqldb.List(columns, ", ", func(_ *sqldb.Column, i int) string { return fmt.Sprintf("$%d::text[]", i+1) })
	aliases := sqldb.List(columns, ", ", func(_ *sqldb.Column, i int) string { return fmt.Sprint("c", i) })
	return fmt.Sprintf("unnest(%s) WITH ORDINALITY k(%s, n)", arrays, aliases), args
}

// cast converts column i of k to the type of c.
func cast(c *sqldb.Column, i int) string { return fmt.Sprintf("k.c%d::%s", i, c.Cast) }

// equal compares columns of t with those of k, starting at the one numbered first.
func equal(columns []*sqldb.Column, first int) string {
	return sqldb.List(columns, " AND ", func(c *sqldb.Column, i int) string { return "t." + c.SQL() + " = " + cast(c, first+i) })
}

func (*conn) Join(table *sqldb.Table, columns []*sqldb.Column, cells [][]sqldb.Cell) (string, []sqldb.Cell) {
	k, args := unnest(columns, cells)
	return fmt.Sprintf("%s JOIN %s t ON %s", k, table.SQL, equal(columns, 0)), args
}

func (c *conn) Insert(ctx context.Context, rows sqldb.Rows) ([]sqldb.Written, error) {
	if err := c.refuseCuts(ctx, rows); err != nil {
		return nil, err
	}
	table, written := rows.Table, make([]sqldb.Written, len(rows.Cells))
	into := fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE ", table.SQL, sqldb.NameList(rows.Columns))
	returning := " RETURNING " + sqldb.SelectList("t", table.Columns)
	if rows.Keys == nil {
		// One statement for each row, because nothing promises the order of RETURNING.
		values := sqldb.List(rows.Columns, ", ", func(c *sqldb.Column, i int) string { return fmt.Sprintf("$%d::text::%s", i+1, c.Cast) })
		statement := into + "VALUES (" + values + ")"
		if len(rows.Columns) == 0 {
			statement = "INSERT INTO " + table.SQL + " AS t DEFAULT VALUES"
		}
		return written, c.queryEach(ctx, statement+returning, rows.Cells, func(i int, stored []sqldb.Cell) {
			written[i] = rows.Assigned(stored)
			written[i].Stored = asInUTC(table, written[i].Stored)
		})
	}
	k, args := unnest(rows.Columns, rows.Cells)
	statement := into + "SELECT " + sqldb.List(rows.Columns, ", ", cast) + " FROM " + k
	if !rows.WantStored || table.CanSkipRows() {
		return written, c.Query(ctx, statement, args, nil)
	}
	// A key that comes back in another spelling is not found here, so the caller reads its row back.
	byKey := make(map[string]int, len(rows.Keys))
	for i, key := range rows.Keys {
		byKey[sqldb.ExactText(key)] = i
	}
	return written, c.Query(ctx, statement+returning, args, func(stored []sqldb.Cell) {
		if i, found := byKey[sqldb.ExactText(table.Pick(stored, rows.Key))]; found {
			written[i].Stored = asInUTC(table, slices.Clone(stored))
		}
	})
}

func (c *conn) Update(ctx context.Context, rows sqldb.Rows) ([]sqldb.Written, error) {
	if err := c.refuseCuts(ctx, rows); err != nil {
		return nil, err
	}
	table, written := rows.Table, make([]sqldb.Written, len(rows.Cells))
	k, args := unnest(slices.Concat(rows.Columns, rows.Key), rows.CellsAndKeys())
	set := rows.SetList(cast, func(*sqldb.Column) string { return "DEFAULT" })
	statement := fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s", table.SQL, set, k, equal(rows.Key, len(rows.Columns)))
	if table.CanSkipRows() {
		// A table with rules may not take RETURNING, so only the count is known.
		count, err := c.change(ctx, statement, args)
		for i := range written {
			written[i].Skipped = count < len(written)
		}
		return written, err
	}
	if rows.WantStored {
		statement += " RETURNING k.n, " + sqldb.SelectList("t", table.Columns)
	}
	return written, c.Query(ctx, statement, args, func(found []sqldb.Cell) {
		written[sqldb.RowIndex(found[0])].Stored = asInUTC(table, slices.Clone(found[1:]))
	})
}

// Delete is one statement whatever its size, since the rows of a cycle can only be deleted together.
func (c *conn) Delete(ctx context.Context, rows sqldb.Rows, _ sqldb.References) error {
	statement, args := deleteStatement(rows)
	count, err := c.change(ctx, statement, args)
	if err == nil && count < len(rows.Keys) {
		return sqldb.ErrNotDeleted
	}
	return err
}

func deleteStatement(rows sqldb.Rows) (string, []sqldb.Cell) {
	k, args := unnest(rows.Key, rows.Keys)
	return fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s", rows.Table.SQL, k, equal(rows.Key, 0)), args
}

// Take implements sqldb.Taker.
func (c *conn) Take(ctx context.Context, rows sqldb.Rows, each func(int, []sqldb.Cell)) error {
	statement, args := deleteStatement(rows)
	return c.Query(ctx, statement+" RETURNING k.n, "+sqldb.SelectList("t", rows.Table.Columns), args, func(found []sqldb.Cell) {
		each(sqldb.RowIndex(found[0]), found[1:])
	})
}

// refuseCuts asks the server whether an interval's modifier would change any cell, as interval day cuts off hours.
func (c *conn) refuseCuts(ctx context.Context, rows sqldb.Rows) error {
	for i, column := range rows.Columns {
		if leaf := column.Leaf(); !leaf.HasModifier || leaf.OwnClass != sqldb.ClassInterval {
			continue
		}
		cut, err := c.evaluate(ctx, fmt.Sprintf("%s::text <> %[1]s::%s::text", cast(column, 0), column.Type), sqldb.ColumnAt(rows.Cells, i))
		if err != nil {
			return err
		}
		if slices.Contains(cut, "t") {
			return &sqldb.Refusal{Message: fmt.Sprintf("column %q (%s) would cut or round it; round it in the mapping, or widen the column", column.Name, column.Type)}
		}
	}
	return nil
}

// evaluate returns the value of an expression for each cell, which it sees as k.c0.
func (c *conn) evaluate(ctx context.Context, expression string, cells []sqldb.Cell) ([]string, error) {
	rows, err := sqldb.QueryText(ctx, c, "SELECT "+expression+" FROM unnest($1::text[]) WITH ORDINALITY k(c0, n) ORDER BY n", sqldb.Cell(cells))
	return sqldb.ColumnAt(rows, 0), err
}

// Canonical uses the hashes of the server's own hash joins, which agree with every collation.
func (c *conn) Canonical(ctx context.Context, column *sqldb.Column, cells []sqldb.Cell) ([]string, error) {
	if column.Collation == "" {
		return c.evaluate(ctx, cast(column, 0)+"::text", cells)
	}
	collated := "ARRAY[" + cast(column, 0) + " COLLATE " + column.Collation + "]"
	return c.evaluate(ctx, fmt.Sprintf("hash_array_extended(%[1]s, 1) || '/' || hash_array_extended(%[1]s, 2)", collated), cells)
}

func (c *conn) Respell(ctx context.Context, column *sqldb.Column, cells []sqldb.Cell) ([]sqldb.Cell, error) {
	if !column.HoldsDates() && !slices.Contains([]sqldb.Kind{sqldb.Other, sqldb.Array, sqldb.JSON}, column.Kind) {
		return cells, nil
	}
	texts, err := c.evaluate(ctx, cast(column, 0), cells)
	return sqldb.Map(texts, func(text string) sqldb.Cell { return text }), err
}
