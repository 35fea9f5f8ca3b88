package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

// argument returns a placeholder with a type, which keeps integers and decimals from being compared as floats.
func argument(c *sqldb.Column, _ int) string {
	switch {
	case c.Kind == sqldb.Bits || c.Kind == sqldb.Integer && c.Unsigned:
		return "CAST(? AS UNSIGNED)"
	case c.Kind == sqldb.Integer:
		return "CAST(? AS SIGNED)"
	case c.Kind == sqldb.Decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", c.Scale)
	case c.Kind == sqldb.Bytes:
		return "CAST(? AS BINARY)"
	default:
		// MariaDB would make a CHAR of a bare ?, and drop its trailing spaces.
		return "CONCAT(?)"
	}
}

// derivedTable returns the table k, with so many rows of placeholders in c0, c1… and the row number n.
func derivedTable(columns []*sqldb.Column, rows int) string {
	var out strings.Builder
	out.WriteString("(SELECT 1 n, " + sqldb.List(columns, ", ", func(c *sqldb.Column, i int) string { return fmt.Sprintf("%s c%d", argument(c, i), i) }))
	arguments := sqldb.List(columns, ", ", argument)
	for n := 2; n <= rows; n++ {
		fmt.Fprintf(&out, " UNION ALL SELECT %d, %s", n, arguments)
	}
	return out.String() + ") k"
}

// collated converts an expression to what the column would hold, or to NULL if its character set lacks a character.
func collated(c *sqldb.Column, text string) string {
	if c.Kind == sqldb.JSON && !c.Verbatim {
		return "CAST(" + text + " AS JSON)"
	}
	if c.Kind != sqldb.Text {
		return text
	}
	converted := fmt.Sprintf("CONVERT(%s USING %s)", text, Dialect.Quote(cmp.Or(c.Charset, fullCharset)))
	if c.Charset != "" {
		converted = fmt.Sprintf("IF(HEX(CONVERT(%[1]s USING utf8mb4)) = HEX(%[2]s), %[1]s, NULL)", converted, text)
	}
	return converted + " COLLATE " + Dialect.Quote(c.Collation)
}

// join pairs columns of the table with those of k, starting at the one numbered first.
// It forces the use of an index where there is one, since a scan would wait for the locks of other batches.
func join(k string, table *sqldb.Table, columns []*sqldb.Column, first int) string {
	verb := "JOIN"
	if table.IsUnique(sqldb.Names(columns)) {
		verb = "STRAIGHT_JOIN"
	}
	return fmt.Sprintf("%s %s %s t ON %s", k, verb, table.SQL, sqldb.List(columns, " AND ", func(c *sqldb.Column, i int) string {
		return "t." + c.SQL() + " = " + collated(c, fmt.Sprint("k.c", first+i))
	}))
}

func whereKey(key []*sqldb.Column) string {
	return " WHERE " + sqldb.List(key, " AND ", func(c *sqldb.Column, i int) string { return c.SQL() + " = " + argument(c, i) })
}

func (*conn) Join(table *sqldb.Table, columns []*sqldb.Column, cells [][]sqldb.Cell) (string, []sqldb.Cell) {
	return join(derivedTable(columns, len(cells)), table, columns, 0), slices.Concat(cells...)
}

// Insert has no ON DUPLICATE KEY UPDATE, which would overwrite a row that clashes on another index.
func (c *conn) Insert(ctx context.Context, rows sqldb.Rows) ([]sqldb.Written, error) {
	written := make([]sqldb.Written, len(rows.Cells))
	into := fmt.Sprintf("INSERT INTO %s (%s) VALUES ", rows.Table.SQL, sqldb.NameList(rows.Columns))
	if rows.Keys == nil && !rows.Table.Returning {
		ids, err := c.execEach(ctx, into+driverconn.Values(1, len(rows.Columns)), rows.Cells)
		for i, id := range ids {
			written[i].Key = keyWithID(rows, i, id)
		}
		return written, err
	}
	statement := into + driverconn.Values(len(rows.Cells), len(rows.Columns))
	if rows.Keys == nil || rows.WantStored && rows.Table.Returning && rows.Table.Plain {
		// MariaDB sends each row as it inserts it, so they come in the order of VALUES.
		statement += " RETURNING " + sqldb.NameList(rows.Table.Columns)
	}
	next := 0
	return written, c.Query(ctx, statement, slices.Concat(rows.Cells...), func(stored []sqldb.Cell) {
		if rows.Keys == nil {
			written[next] = rows.Assigned(stored)
		} else if sameText(rows.Keys[next], rows.Table.Pick(stored, rows.Key)) {
			// The caller reads back a row whose key comes in another spelling, which shows that the key finds it.
			written[next].Stored = slices.Clone(stored)
		}
		next++
	})
}

func sameText(a, b []sqldb.Cell) bool {
	return slices.EqualFunc(a, b, func(a, b sqldb.Cell) bool { return sqldb.CellText(a) == sqldb.CellText(b) })
}

// keyWithID returns the key of an inserted row: the cells that it was given, and its AUTO_INCREMENT value.
func keyWithID(rows sqldb.Rows, row int, id uint64) []sqldb.Cell {
	key := make([]sqldb.Cell, len(rows.Key))
	for i, c := range rows.Key {
		if at := slices.Index(rows.Columns, c); at >= 0 {
			key[i] = rows.Cells[row][at]
		}
		if key[i] == nil && c.AutoIncrement {
			key[i] = strconv.FormatUint(id, 10)
		}
	}
	return key
}

// A derived table could cut the values of a longer row.
const maxJoinedRow = 8 << 10

func (c *conn) Update(ctx context.Context, rows sqldb.Rows) ([]sqldb.Written, error) {
	written, cells := make([]sqldb.Written, len(rows.Cells)), rows.CellsAndKeys()
	tooLong := slices.ContainsFunc(cells, func(row []sqldb.Cell) bool { return sqldb.ByteSize(row) > maxJoinedRow })
	// In an update with a join, MySQL stores NULL for a DEFAULT that is an expression.
	if tooLong || len(rows.Unset) > 0 {
		set := rows.SetList(func(*sqldb.Column, int) string { return "?" }, func(*sqldb.Column) string { return "DEFAULT" })
		_, err := c.execEach(ctx, "UPDATE "+rows.Table.SQL+" SET "+set+whereKey(rows.Key), cells)
		return written, err
	}
	k := derivedTable(slices.Concat(rows.Columns, rows.Key), len(cells))
	set := sqldb.List(rows.Columns, ", ", func(c *sqldb.Column, i int) string { return fmt.Sprintf("t.%s = k.c%d", c.SQL(), i) })
	return written, c.Query(ctx, "UPDATE "+join(k, rows.Table, rows.Key, len(rows.Columns))+" SET "+set, slices.Concat(cells...), nil)
}

func (c *conn) Delete(ctx context.Context, rows sqldb.Rows, references sqldb.References) error {
	if references == sqldb.NoReferences {
		from, args := c.Join(rows.Table, rows.Key, rows.Keys)
		return c.Query(ctx, "DELETE t FROM "+from, args, nil)
	}
	// InnoDB checks foreign keys row by row, so the order matters, and a cycle can be deleted only with the checks off.
	oneRow := "DELETE FROM " + rows.Table.SQL + whereKey(rows.Key)
	if references == sqldb.ChildrenFirst {
		_, err := c.execEach(ctx, oneRow, rows.Keys)
		return err
	}
	if err := c.Exec(ctx, checksOff); err != nil {
		return err
	}
	_, err := c.execEach(ctx, oneRow, rows.Keys)
	return cmp.Or(c.Exec(ctx, checksOn), err)
}

// Canonical returns the weights by which the collation compares.
func (c *conn) Canonical(ctx context.Context, column *sqldb.Column, cells []sqldb.Cell) ([]string, error) {
	weights := "WEIGHT_STRING(" + collated(column, "k.c0") + ")"
	if ignoresTrailingSpace(column) {
		weights = fmt.Sprintf("TRIM(TRAILING WEIGHT_STRING(%s) FROM WEIGHT_STRING(%s))", collated(column, "' '"), collated(column, "RTRIM(k.c0)"))
	}
	// Text that the column cannot hold equals no other text here, and fails when it is written.
	k := derivedTable([]*sqldb.Column{column}, len(cells))
	found, err := sqldb.QueryText(ctx, c, "SELECT COALESCE(HEX("+weights+"), CONCAT('?', HEX(k.c0))) FROM "+k+" ORDER BY n", cells...)
	return sqldb.ColumnAt(found, 0), err
}
