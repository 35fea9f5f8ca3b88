package sqldest

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// postgres sends a batch as one array of text per column.
type postgres struct{}

// Advisory locks are in two classes of jetferry's own, and named by a hash.
const (
	tableLocks    = 0x6a657401
	sequenceLocks = 0x6a657402
)

func lockID(name string) uint32 {
	hash := item.HashText(name)
	return binary.BigEndian.Uint32(hash[:]) >> 1
}

// enter lets batches take turns where a row may refer to one that another batch has yet to commit.
func (postgres) enter(ctx context.Context, conn sqldb.Conn, table *sqldb.Table) ([]string, error) {
	function := "pg_advisory_xact_lock_shared"
	if len(selfReferences(table)) > 0 {
		function = "pg_advisory_xact_lock"
	}
	return nil, conn.Exec(ctx, fmt.Sprintf("SELECT %s(%d, %d)", function, tableLocks, lockID(table.SQL)))
}

func (postgres) quiesce(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, patience time.Duration) error {
	// Statements sent together are one transaction, so the lock is gone as soon as it is granted.
	wait := []string{
		fmt.Sprint("SET LOCAL lock_timeout = ", patience.Milliseconds()),
		fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d)", tableLocks, lockID(table.SQL)),
	}
	if err := conn.Exec(ctx, wait...); !isTransient(err) {
		return err
	}
	// A client that froze while it was being answered does not count as idle.
	err := conn.Exec(ctx, fmt.Sprintf(`
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (%d, %d, 2)
			AND datname = current_database() AND xact_start <= now() - interval '%d ms'`, tableLocks, lockID(table.SQL), patience.Milliseconds()))
	if err != nil {
		return err
	}
	return conn.Exec(ctx, wait...)
}

func (postgres) given(columns []*sqldb.Column, cells [][]sqldb.Cell) (from string, args []sqldb.Cell) {
	for i := range columns {
		column := make([]sqldb.Cell, len(cells))
		for j := range cells {
			column[j] = cells[j][i]
		}
		args = append(args, column)
	}
	arrays := list(columns, ", ", func(_ *sqldb.Column, _ string, i int) string { return fmt.Sprintf("$%d::text[]", i+1) })
	aliases := list(columns, ", ", func(_ *sqldb.Column, _ string, i int) string { return fmt.Sprint("c", i) })
	return fmt.Sprintf("unnest(%s) WITH ORDINALITY k(%s, n)", arrays, aliases), args
}

func cast(c *sqldb.Column, _ string, i int) string { return fmt.Sprintf("k.c%d::%s", i, c.Cast) }

func (postgres) pairs(columns []*sqldb.Column, first int) string {
	return list(columns, " AND ", func(c *sqldb.Column, name string, i int) string { return "t." + name + " = " + cast(c, name, first+i) })
}

func (p postgres) join(table *sqldb.Table, columns []*sqldb.Column, cells [][]sqldb.Cell) (string, []sqldb.Cell) {
	given, args := p.given(columns, cells)
	return fmt.Sprintf("%s JOIN %s t ON %s", given, table.SQL, p.pairs(columns, 0)), args
}

func (postgres) lock(forDelete bool) string {
	if forDelete {
		return " FOR UPDATE OF t"
	}
	return " FOR NO KEY UPDATE OF t"
}

func (p postgres) insert(ctx context.Context, t *tx, rows []*row) error {
	columns := rows[0].columns
	into := fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE ", t.table.SQL, names(columns))
	returning := " RETURNING " + selection("t", t.table.Columns)
	if rows[0].assign {
		// A statement for each row, because nothing promises the order of RETURNING.
		statement := into + "VALUES (" + list(columns, ", ", func(c *sqldb.Column, _ string, i int) string { return fmt.Sprintf("$%d::text::%s", i+1, c.Cast) }) + ")"
		if len(columns) == 0 {
			statement = "INSERT INTO " + t.table.SQL + " AS t DEFAULT VALUES"
		}
		return t.conn.Repeat(ctx, statement+returning, gather(rows, rowCells), func(i int, stored []sqldb.Cell) { t.assigned(rows[i], stored) })
	}
	given, args := p.given(columns, gather(rows, rowCells))
	statement := into + "SELECT " + list(columns, ", ", cast) + " FROM " + given
	if t.d.env.Owned || t.canSkip() {
		return t.conn.Query(ctx, statement, args, noRow)
	}
	// A key that comes back in another spelling finds no row here, and is read back instead.
	byKey := make(map[string]*row, len(rows))
	for _, r := range rows {
		byKey[exactly(r.key)] = r
	}
	return t.conn.Query(ctx, statement+returning, args, func(stored []sqldb.Cell) {
		if r := byKey[exactly(t.pick(stored, t.key))]; r != nil {
			r.stored = slices.Clone(stored)
		}
	})
}

func (p postgres) update(ctx context.Context, t *tx, rows []*row) error {
	columns := rows[0].columns
	given, args := p.given(slices.Concat(columns, t.key), gather(rows, cellsAndKey))
	statement := fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s", t.table.SQL, assignments(rows[0], "", cast), given, p.pairs(t.key, len(columns)))
	if t.canSkip() {
		// A table with rules may not take RETURNING, so only the count is known.
		touched, err := t.conn.Change(ctx, statement, args)
		for _, r := range rows {
			r.skipped = touched < len(rows)
		}
		return err
	}
	if !t.d.env.Owned {
		statement += " RETURNING k.n, " + selection("t", t.table.Columns)
	}
	return t.conn.Query(ctx, statement, args, func(found []sqldb.Cell) { rows[ordinal(found[0])].stored = slices.Clone(found[1:]) })
}

// remove is one statement whatever its size, since rows of a cycle can only go together.
func (p postgres) remove(ctx context.Context, t *tx, rows []*row) error {
	given, args := p.given(t.key, gather(rows, rowKey))
	touched, err := t.conn.Change(ctx, fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s", t.table.SQL, given, p.pairs(t.key, 0)), args)
	if err == nil && touched < len(rows) {
		return errKept
	}
	return err
}

// respell gives cells as the server would print them.
func (p postgres) respell(ctx context.Context, conn sqldb.Conn, c *sqldb.Column, cells [][]sqldb.Cell) ([]string, error) {
	given, args := p.given([]*sqldb.Column{c}, cells)
	return firstColumn(sqldb.Texts(ctx, conn, "SELECT "+cast(c, "", 0)+" FROM "+given+" ORDER BY n", args...))
}

// cuts reports whether the modifier of the column's type would change any of the cells.
func (p postgres) cuts(ctx context.Context, conn sqldb.Conn, c *sqldb.Column, cells [][]sqldb.Cell) (bool, error) {
	given, args := p.given([]*sqldb.Column{c}, cells)
	found, err := sqldb.Texts(ctx, conn, fmt.Sprintf("SELECT 1 FROM %s WHERE %s::text <> %[2]s::%s::text LIMIT 1", given, cast(c, "", 0), c.Type), args...)
	return len(found) > 0, err
}

// fold uses the hashes of PostgreSQL's own hash joins, which agree with every collation.
func (p postgres) fold(ctx context.Context, conn sqldb.Conn, c *sqldb.Column, cells [][]sqldb.Cell) ([]string, error) {
	given, args := p.given([]*sqldb.Column{c}, cells)
	name := cast(c, "", 0) + "::text"
	if c.Collation != "" {
		name = fmt.Sprintf("hash_array_extended(%[1]s, 1) || '/' || hash_array_extended(%[1]s, 2)", "ARRAY["+cast(c, "", 0)+" COLLATE "+c.Collation+"]")
	}
	return firstColumn(sqldb.Texts(ctx, conn, "SELECT "+name+" FROM "+given+" ORDER BY n", args...))
}

// privileges finds what the user must be granted to write these columns, and to undo that.
func privileges(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, written []string) (findings []string, err error) {
	var objects, rights []sqldb.Cell
	for _, right := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
		objects, rights = append(objects, table.SQL), append(rights, right)
	}
	for _, c := range table.Columns {
		if c.Sequence != "" && slices.Contains(written, c.Name) {
			objects, rights = append(objects, c.Sequence, c.Sequence), append(rights, "SELECT", "UPDATE")
		}
	}
	lacking, err := sqldb.Texts(ctx, conn, `
		SELECT string_agg(privilege, ', '), object, quote_ident(current_user) FROM unnest($1::text[], $2::text[]) k(object, privilege)
		WHERE NOT CASE WHEN privilege = 'DELETE' OR object <> $3 THEN has_table_privilege(object, privilege)
			ELSE has_any_column_privilege(object, privilege) END
		GROUP BY object ORDER BY object`, objects, rights, table.SQL)
	for _, r := range lacking {
		findings = append(findings, fmt.Sprintf("the user may not %s; ask for: GRANT %s ON %s TO %s;", strings.ToLower(r[0]), r[0], r[1], r[2]))
	}
	return findings, err
}
