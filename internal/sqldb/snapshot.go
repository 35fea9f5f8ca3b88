package sqldb

import (
	"context"
	"errors"
)

// ErrReplaced says that a snapshot cannot show a table's rows. It reads on from the table's name.
var ErrReplaced = errors.New("was truncated, rewritten, renamed or created after this command took its snapshot, so rows may be missing; run again")

// A Snapshotter is a Dialect that can show a database as it was at one moment, for as long as a command takes.
type Snapshotter interface {
	// Snapshot returns a connection that only reads, in a transaction that sees the database as it is now until Close.
	// It keeps no writer waiting once it has returned. Unless the connection is a SnapshotSharer, readers take
	// turns on it, each between Savepoint and RollbackSavepoint. If the latter succeeds, the snapshot still stands.
	Snapshot(ctx context.Context, target Target, access Access) (Conn, error)
}

// A SnapshotSharer is a Conn whose snapshot other connections can read side by side.
type SnapshotSharer interface {
	// ExportSnapshot names the snapshot of a connection that Snapshot has returned.
	ExportSnapshot(ctx context.Context) (name string, err error)
	// BeginReadIn is BeginRead in an exported snapshot. It fails once the exporter's transaction has ended.
	BeginReadIn(ctx context.Context, name string) error
	// Replaced names the tables that this transaction has read and that were truncated, rewritten, renamed or created
	// after the snapshot. Such a table may seem empty.
	Replaced(ctx context.Context) ([]string, error)
}

// A SnapshotRenewer is a Conn that Snapshot has returned, and that can take one snapshot after another.
type SnapshotRenewer interface {
	// RenewSnapshot sees the database as it is now, once a ROLLBACK has ended the last snapshot.
	RenewSnapshot(ctx context.Context) error
}
