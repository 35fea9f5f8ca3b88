package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path/filepath"

	"modernc.org/sqlite"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Snapshot implements sqldb.Snapshotter. Only with a write-ahead log can others commit during a read, so any other file is copied.
func (dialect) Snapshot(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	opened, err := t.Connect(ctx, access)
	if err != nil {
		return nil, err
	}
	c := opened.(*conn)
	mode, err := sqldb.QueryText(ctx, c, "PRAGMA journal_mode")
	if err == nil && mode[0][0] != "wal" {
		err = c.moveToCopy(ctx, t)
	}
	if err == nil {
		// A transaction takes its snapshot at its first read.
		err = c.Exec(ctx, "BEGIN", "SELECT 1 FROM sqlite_schema LIMIT 1")
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// moveToCopy connects c to a temporary database with the file's pages, which SQLite deletes however the process ends.
func (c *conn) moveToCopy(ctx context.Context, t sqldb.Target) error {
	connector, err := sqlite.NewConnector("file:")
	if err != nil {
		return err
	}
	temporary, err := connector.Connect(ctx)
	if err != nil {
		return c.Wrap(ctx, err)
	}
	c.Close()
	c.Driver = temporary
	original := url.URL{Path: filepath.ToSlash(t.Path)}
	backup, err := temporary.(interface {
		NewRestore(uri string) (*sqlite.Backup, error)
	}).NewRestore(fmt.Sprintf("file:%s?mode=ro&_pragma=busy_timeout(%d)", original.EscapedPath(), c.access.Timeout.Milliseconds()))
	if err == nil {
		// All pages in one step are one read transaction.
		_, err = backup.Step(-1)
		err = cmp.Or(err, backup.Finish())
	}
	if err != nil {
		return fmt.Errorf("copy %s to TMPDIR, which needs room for it: %w", t.Address, c.Wrap(ctx, err))
	}
	return c.Exec(ctx, "PRAGMA query_only = 1")
}
