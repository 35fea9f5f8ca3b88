package mysql

import (
	"context"

	"github.com/jetferry/jetferry/internal/sqldb"
)

const beginSnapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT"

// RenewSnapshot implements sqldb.SnapshotRenewer.
func (c *conn) RenewSnapshot(ctx context.Context) error { return c.Exec(ctx, beginSnapshot) }

// Snapshot implements sqldb.Snapshotter. Connections could share a snapshot only by locking every table while they take it.
func (dialect) Snapshot(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	c, err := t.Connect(ctx, access)
	if err != nil {
		return nil, err
	}
	err = c.Exec(ctx,
		// The connection stands idle between tables. This is the longest wait that a server on Windows takes.
		"SET SESSION wait_timeout = 2147483 /*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */",
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		beginSnapshot)
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}
