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
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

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
