package sqldest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

type mysql struct{}

// MySQL's named locks cannot be shared, so each transaction holds one of a table's seats.
const seats = 64

func seat(table *sqldb.Table, n int) string {
	return fmt.Sprintf("'jetferry:%s:%d'", item.HashText(table.SQL), n)
}

func (mysql) enter(ctx context.Context, conn sqldb.Conn, table *sqldb.Table) ([]string, error) {
	if err := conn.Exec(ctx, table.SetOffset()); err != nil {
		return nil, err
	}
	var cases strings.Builder
	for n := range seats {
		fmt.Fprintf(&cases, " WHEN GET_LOCK(%s, 0) THEN %d", seat(table, n), n)
	}
	taken, err := sqldb.Texts(ctx, conn, "SELECT CASE"+cases.String()+" END")
	if err != nil {
		return nil, err
	}
	n, err := strconv.Atoi(taken[0][0])
	if err != nil {
		return nil, &connector.Transient{Err: fmt.Errorf("%d batches are being written to this table at once; use fewer replicas", seats)}
	}
	return []string{"DO RELEASE_LOCK(" + seat(table, n) + ")"}, nil
}

func (mysql) quiesce(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, patience time.Duration) error {
	questions := make([]string, seats)
	for n := range seats {
		questions[n] = "IS_USED_LOCK(" + seat(table, n) + ")"
	}
	holders, err := sqldb.Texts(ctx, conn, "SELECT "+strings.Join(questions, ", "))
	if err != nil {
		return err
	}
	for n, holder := range holders[0] {
		for tries := 0; holder != ""; tries++ {
			// It gives whoever still holds the seat.
			after, err := sqldb.Texts(ctx, conn, fmt.Sprintf("SELECT IF(GET_LOCK(%[1]s, %[2]d), NULLIF(RELEASE_LOCK(%[1]s), 1), IS_USED_LOCK(%[1]s))", seat(table, n), max(1, int(patience.Seconds()))))
			if err != nil {
				return err
			}
			if after[0][0] != holder {
				break
			}
			// The session may have ended by itself meanwhile, so only a second wait in vain is an error.
			if err := conn.Exec(ctx, "KILL "+holder); tries > 0 {
				stuck := fmt.Errorf("session %s of an earlier jetferry process still has a transaction open; end it with KILL %[1]s", holder)
				return &connector.Transient{Err: errors.Join(stuck, err)}
			}
		}
	}
	return nil
}

// typed keeps integers and decimals from being compared as floating-point numbers.
func typed(c *sqldb.Column) string {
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

func (mysql) given(columns []*sqldb.Column, cells [][]sqldb.Cell) (from string, args []sqldb.Cell) {
	var out strings.Builder
	out.WriteString("(SELECT 1 n, " + list(columns, ", ", func(c *sqldb.Column, _ string, i int) string { return fmt.Sprintf("%s c%d", typed(c), i) }))
	marks := list(columns, ", ", func(c *sqldb.Column, _ string, _ int) string { return typed(c) })
	for n := 2; n <= len(cells); n++ {
		fmt.Fprintf(&out, " UNION ALL SELECT %d, %s", n, marks)
	}
	return out.String() + ") k", slices.Concat(cells...)
}

// collated gives text as the column would hold it, or NULL where its character set has no such characters.
func collated(c *sqldb.Column, text string) string {
	if c.Kind == sqldb.JSON && !c.Verbatim {
		return "CAST(" + text + " AS JSON)"
	}
	if c.Kind != sqldb.Text {
		return text
	}
	converted := fmt.Sprintf("CONVERT(%s USING %s)", text, sqldb.MySQL.Quote(c.Charset))
	if c.Charset != "utf8mb4" {
		converted = fmt.Sprintf("IF(HEX(CONVERT(%[1]s USING utf8mb4)) = HEX(%[2]s), %[1]s, NULL)", converted, text)
	}
	return converted + " COLLATE " + sqldb.MySQL.Quote(c.Collation)
}

// joined finds rows through an index where there is one: a scan would wait for the locks of other batches.
func (mysql) joined(table *sqldb.Table, given string, columns []*sqldb.Column, first int) string {
	verb := "JOIN"
	if isUnique(table, sqldb.Names(columns)) {
		verb = "STRAIGHT_JOIN"
	}
	return fmt.Sprintf("%s %s %s t ON %s", given, verb, table.SQL, list(columns, " AND ", func(c *sqldb.Column, name string, i int) string {
		return "t." + name + " = " + collated(c, fmt.Sprint("k.c", first+i))
	}))
}

func (m mysql) join(table *sqldb.Table, columns []*sqldb.Column, cells [][]sqldb.Cell) (string, []sqldb.Cell) {
	given, args := m.given(columns, cells)
	return m.joined(table, given, columns, 0), args
}

func (mysql) lock(bool) string { return " FOR UPDATE" }

// insert has no ON DUPLICATE KEY UPDATE, which would overwrite a row that clashes on another index.
func (mysql) insert(ctx context.Context, t *tx, rows []*row) error {
	columns := rows[0].columns
	into := fmt.Sprintf("INSERT INTO %s (%s) VALUES ", t.table.SQL, names(columns))
	if rows[0].assign && !t.table.Returning {
		return t.conn.Repeat(ctx, into+values(1, len(columns)), gather(rows, rowCells), func(i int, id []sqldb.Cell) {
			key := make([]sqldb.Cell, len(t.key))
			for j, c := range t.key {
				if key[j] = rows[i].cell(c); key[j] == nil && c.Counter {
					key[j] = id[0]
				}
			}
			rows[i].key = key
		})
	}
	statement := into + values(len(rows), len(columns))
	if rows[0].assign {
		// MariaDB sends each row as it inserts it, so they come in the order of VALUES.
		statement += " RETURNING " + names(t.table.Columns)
	}
	next := 0
	return t.conn.Query(ctx, statement, slices.Concat(gather(rows, rowCells)...), func(stored []sqldb.Cell) {
		t.assigned(rows[next], stored)
		next++
	})
}

func equalsMark(c *sqldb.Column, name string, _ int) string { return name + " = " + typed(c) }

// Longer values could be cut on their way through k.
const maxJoinedRow = 8 << 10

func (m mysql) update(ctx context.Context, t *tx, rows []*row) error {
	columns := rows[0].columns
	// In an update with a join, MySQL stores NULL for a DEFAULT that is an expression.
	if len(rows[0].unset) > 0 || slices.ContainsFunc(rows, func(r *row) bool { return r.size() > maxJoinedRow }) {
		return t.conn.Repeat(ctx, updateOne("UPDATE", t, rows[0], equalsMark), gather(rows, cellsAndKey), noRuns)
	}
	given, args := m.given(slices.Concat(columns, t.key), gather(rows, cellsAndKey))
	set := assignments(rows[0], "t.", func(_ *sqldb.Column, _ string, i int) string { return fmt.Sprint("k.c", i) })
	return t.conn.Query(ctx, "UPDATE "+m.joined(t.table, given, t.key, len(columns))+" SET "+set, args, noRow)
}

func (m mysql) remove(ctx context.Context, t *tx, rows []*row) error {
	if !slices.ContainsFunc(rows, func(r *row) bool { return len(r.after) > 0 }) {
		for some := range statements(rows) {
			from, args := m.join(t.table, t.key, gather(some, rowKey))
			if err := t.conn.Query(ctx, "DELETE t FROM "+from, args, noRow); err != nil {
				return err
			}
		}
		return nil
	}
	// InnoDB checks keys row by row, so the order counts, and a cycle can go only unchecked.
	// Delete has made sure that no other row refers to these.
	statement := fmt.Sprintf("DELETE FROM %s WHERE %s", t.table.SQL, list(t.key, " AND ", equalsMark))
	if !slices.ContainsFunc(rows, func(r *row) bool { return len(r.cycle) > 1 || slices.Contains(r.after, r) }) {
		return t.conn.Repeat(ctx, statement, gather(rows, rowKey), noRuns)
	}
	if err := t.conn.Exec(ctx, "SET foreign_key_checks = 0"); err != nil {
		return err
	}
	err := t.conn.Repeat(ctx, statement, gather(rows, rowKey), noRuns)
	if restoreErr := t.conn.Exec(ctx, "SET foreign_key_checks = 1"); restoreErr != nil {
		return restoreErr
	}
	return err
}

// fold gives the weights by which the collation compares.
func (m mysql) fold(ctx context.Context, conn sqldb.Conn, c *sqldb.Column, cells [][]sqldb.Cell) ([]string, error) {
	given, args := m.given([]*sqldb.Column{c}, cells)
	weights := "WEIGHT_STRING(" + collated(c, "k.c0") + ")"
	if c.IgnoresTrailingSpace() {
		weights = fmt.Sprintf("TRIM(TRAILING WEIGHT_STRING(%s) FROM WEIGHT_STRING(%s))", collated(c, "' '"), collated(c, "RTRIM(k.c0)"))
	}
	// Text that the column cannot hold stays apart from all other, and fails when it is written.
	return firstColumn(sqldb.Texts(ctx, conn, "SELECT COALESCE(HEX("+weights+"), CONCAT('?', HEX(k.c0))) FROM "+given+" ORDER BY n", args...))
}
