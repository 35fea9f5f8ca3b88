package sqlite

import (
	"context"
	"time"

	"modernc.org/sqlite"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func (c *conn) BeginRead(ctx context.Context) error { return c.Exec(ctx, "BEGIN") }

// BeginWrite locks the whole file.
func (c *conn) BeginWrite(ctx context.Context, _ *sqldb.Table) ([]string, error) {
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
