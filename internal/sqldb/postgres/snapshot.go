package postgres

import (
	"context"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

// Snapshot implements sqldb.Snapshotter.
func (dialect) Snapshot(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	keeper, err := t.Connect(ctx, access)
	if err != nil {
		return nil, err
	}
	if err := keeper.(*conn).beginUnlimited(ctx, beginSnapshot); err != nil {
		keeper.Close()
		return nil, err
	}
	return keeper, nil
}

// beginUnlimited begins a transaction that may take as long as a whole command. Only newer servers have transaction_timeout.
func (c *conn) beginUnlimited(ctx context.Context, statement string) error {
	if err := c.begin(ctx, statement, "statement_timeout = 0", "idle_in_transaction_session_timeout = 0"); err != nil {
		return err
	}
	return c.Exec(ctx, "SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0'")
}

// ExportSnapshot implements sqldb.SnapshotSharer.
func (c *conn) ExportSnapshot(ctx context.Context) (string, error) {
	found, err := sqldb.QueryText(ctx, c, "SELECT pg_export_snapshot()")
	if err != nil {
		return "", err
	}
	return found[0][0], nil
}

// BeginReadIn implements sqldb.SnapshotSharer.
func (c *conn) BeginReadIn(ctx context.Context, name string) error {
	return c.beginUnlimited(ctx, beginSnapshot+"; SET TRANSACTION SNAPSHOT '"+strings.ReplaceAll(name, "'", "''")+"'")
}

// Replaced implements sqldb.SnapshotSharer. A query sees pg_class as of the snapshot, and the functions see it as it is now.
// A new partition is left out, since it is right that the snapshot has no rows in it.
func (c *conn) Replaced(ctx context.Context) ([]string, error) {
	found, err := sqldb.QueryText(ctx, c, `
		SELECT DISTINCT l.relation::regclass::text FROM pg_locks l
			LEFT JOIN pg_class c ON c.oid = l.relation LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND CASE
			WHEN c.oid IS NULL THEN (pg_identify_object('pg_class'::regclass, l.relation, 0)).type = 'table'
				AND coalesce(pg_partition_root(l.relation), l.relation) = l.relation
			WHEN c.relkind IN ('r', 'm', 'p') AND n.nspname <> 'pg_catalog' THEN c.relfilenode <> pg_relation_filenode(c.oid)
				OR format('%I.%I', n.nspname, c.relname) <> (pg_identify_object('pg_class'::regclass, c.oid, 0)).identity END`)
	return sqldb.ColumnAt(found, 0), err
}

// RenewSnapshot implements sqldb.SnapshotRenewer.
func (c *conn) RenewSnapshot(ctx context.Context) error { return c.beginUnlimited(ctx, beginSnapshot) }
