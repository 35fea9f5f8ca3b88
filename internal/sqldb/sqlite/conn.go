package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

type conn struct {
	driverconn.Conn
	access sqldb.Access
}

func (dialect) Connect(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	if _, err := os.Stat(t.Path); errors.Is(err, os.ErrNotExist) {
		return nil, sqldb.ErrNoFile
	}
	if access.Write {
		return open(ctx, t, access, "mode=rw&_pragma=foreign_keys(1)&_pragma=cache_size(-32000)&_pragma=temp_store(memory)")
	}
	reader, err := open(ctx, t, access, "mode=ro")
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == sqlite3.SQLITE_READONLY_ROLLBACK {
		// A writer was killed, and nobody can read the file until its journal is rolled back.
		return open(ctx, t, access, "mode=rw&_pragma=query_only(1)")
	}
	return reader, err
}

func open(ctx context.Context, t sqldb.Target, access sqldb.Access, options string) (sqldb.Conn, error) {
	options += fmt.Sprintf("&_pragma=busy_timeout(%d)", access.Timeout.Milliseconds())
	connector, err := sqlite.NewConnector("file:" + (&url.URL{Path: filepath.ToSlash(t.Path)}).EscapedPath() + "?" + options)
	if err != nil {
		return nil, err
	}
	c := &conn{driverconn.Conn{Classify: classify, Cell: func(value driver.Value) sqldb.Cell { return value }}, access}
	c.Driver, err = connector.Connect(ctx)
	if err != nil {
		return nil, c.Wrap(ctx, err)
	}
	if err := c.Exec(ctx, "SELECT 1 FROM sqlite_schema LIMIT 1"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// queryEach runs a statement once for each list of arguments, and says which run gave each row.
func (c *conn) queryEach(ctx context.Context, text string, runs [][]sqldb.Cell, each func(int, []sqldb.Cell)) error {
	return c.Prepare(ctx, text, func(stmt driverconn.Statement) error {
		for i, args := range runs {
			if err := ctx.Err(); err != nil {
				return err
			}
			// With a context that can be cancelled, the driver would start a goroutine for each run.
			err := c.Run(context.WithoutCancel(ctx), stmt, args, func(row []sqldb.Cell) error {
				each(i, row)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

var finalSemicolon = regexp.MustCompile(`;(\s|;|--[^\n']*)*$`)

func (c *conn) Stream(ctx context.Context, query sqldb.Query, header func([]*sqldb.Column) error, each func([]sqldb.Cell) error) error {
	described, err := c.Driver.(interface {
		ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
	}).ColumnInfo(query.SQL)
	if err != nil {
		return c.Wrap(ctx, err)
	}
	var columns []*sqldb.Column
	var aliases, cells []string
	for i, info := range described {
		column, alias := newColumn(info.Name, info.DeclType), fmt.Sprint("c", i)
		cell := Dialect.SelectExact(alias)
		if !strings.Contains(info.Name, sqldb.TooLong) {
			// The query has not limited this column with SelectLimited.
			cell = limited(alias)
		}
		columns, aliases, cells = append(columns, column), append(aliases, alias), append(cells, cell)
	}
	if err := header(columns); err != nil {
		return err
	}
	// The driver rewrites the text of columns declared as dates, unless an expression hides the declaration.
	wrapped := fmt.Sprintf("WITH jetferry_rows(%s) AS (\n%s\n) SELECT %s FROM jetferry_rows",
		strings.Join(aliases, ", "), finalSemicolon.ReplaceAllString(query.SQL, ""), strings.Join(cells, ", "))
	return c.Prepare(ctx, wrapped, func(stmt driverconn.Statement) error { return c.Run(ctx, stmt, query.Args, each) })
}

func (c *conn) BeginRead(ctx context.Context) error { return c.Exec(ctx, "BEGIN") }

// BeginWrite locks the whole file.
func (c *conn) BeginWrite(ctx context.Context, table *sqldb.Table) ([]string, error) {
	if table.ChecksOff {
		// Inside a transaction this pragma does nothing.
		return []string{"PRAGMA foreign_keys = ON"}, c.Exec(ctx, "PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE")
	}
	return nil, c.Exec(ctx, "BEGIN IMMEDIATE", "PRAGMA defer_foreign_keys = ON")
}

// Quiesce waits for the file's lock, for as long as the connection's own timeout.
func (c *conn) Quiesce(ctx context.Context, _ *sqldb.Table, _ time.Duration) error {
	return c.Exec(ctx, "BEGIN IMMEDIATE", "ROLLBACK")
}

func (c *conn) ReleaseSavepoint(ctx context.Context) error {
	broken, _, err := c.Driver.(sqlite.DBStatus).Status(sqlite.DBStatusDeferredFKs, false)
	if err != nil {
		return err
	}
	if broken != 0 {
		return &sqldb.Refusal{Message: brokenReference, Cause: sqldb.BrokenReference}
	}
	return c.Conn.ReleaseSavepoint(ctx)
}

const brokenReference = "FOREIGN KEY constraint failed"

// The driver puts the general text of a code before SQLite's message, and the code after it.
var addedByDriver = regexp.MustCompile(`^constraint failed: | \(\d+\)$`)

func classify(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	message := addedByDriver.ReplaceAllString(e.Error(), "")
	code, primary := e.Code(), e.Code()&0xff
	switch {
	case primary == sqlite3.SQLITE_BUSY, primary == sqlite3.SQLITE_LOCKED:
		return &retry.Transient{Err: fmt.Errorf("%w; end the program that holds a transaction open on the file", err)}
	case code == sqlite3.SQLITE_CONSTRAINT_UNIQUE, code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY:
		return &sqldb.Refusal{Message: message, Cause: sqldb.NotUnique}
	case strings.Contains(message, brokenReference):
		return &sqldb.Refusal{Message: message, Cause: sqldb.BrokenReference}
	case primary == sqlite3.SQLITE_CONSTRAINT, code == sqlite3.SQLITE_MISMATCH, code == sqlite3.SQLITE_TOOBIG, strings.Contains(message, "malformed JSON"):
		return &sqldb.Refusal{Message: message}
	default:
		return err
	}
}

// Explain names the foreign keys for which the row has no parent, since SQLite does not.
func (c *conn) Explain(ctx context.Context, table *sqldb.Table, refusal *sqldb.Refusal, cell func(*sqldb.Column) sqldb.Cell) (string, error) {
	if refusal.Cause != sqldb.BrokenReference {
		return refusal.Message, nil
	}
	var broken []string
	for _, key := range table.ForeignKeys {
		cells := sqldb.Map(table.ColumnsNamed(key.Columns), cell)
		if slices.Contains(cells, nil) {
			continue
		}
		query := fmt.Sprintf("SELECT 1 FROM %s WHERE (%s) = %s", key.Parent, sqldb.QuoteAll(Dialect, key.Targets), driverconn.Values(1, len(cells)))
		parents, err := sqldb.QueryText(ctx, c, query, cells...)
		if err != nil {
			return "", err
		}
		if len(parents) == 0 {
			broken = append(broken, fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s", strings.Join(key.Columns, ", "), key.Parent))
		}
	}
	if len(broken) == 0 {
		return refusal.Message, nil
	}
	return refusal.Message + ": " + strings.Join(broken, ", "), nil
}
