package replication

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

const (
	// evictTimeout limits the wait for a slot's reader to end, and transactionTimeout that for a transaction of the application.
	evictTimeout       = 10 * time.Second
	transactionTimeout = 2 * time.Minute
	pollInterval       = 20 * time.Millisecond
)

// These are expressions over pg_replication_slots.
const (
	heldBytes    = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn"
	slotIsUsable = "plugin = 'pgoutput' AND wal_status <> 'lost'"
)

// ownSlot follows FROM. All databases of a server share the names of slots, and that of another must be left alone.
func ownSlot(name string) string {
	return "pg_replication_slots WHERE slot_name = " + postgres.Literal(name) + " AND database = current_database()"
}

// slotReaches reports whether the slot can still give every commit after a point.
func slotReaches(ctx context.Context, conn sqldb.Conn, name string, from pglogrepl.LSN) (bool, error) {
	found, err := sqldb.QueryText(ctx, conn, "SELECT 1 FROM "+ownSlot(name)+" AND "+slotIsUsable+
		" AND $1::pg_lsn BETWEEN confirmed_flush_lsn AND pg_current_wal_flush_lsn()", from.String())
	return len(found) > 0, err
}

// evict ends the session that holds the slot, which serves an earlier process. One that is stuck in a write needs a second signal.
func evict(ctx context.Context, conn sqldb.Conn, name string) error {
	deadline := time.Now().Add(evictTimeout)
	for {
		holder, err := sqldb.QueryText(ctx, conn, "SELECT active_pid FROM "+ownSlot(name)+" AND active")
		if err != nil || len(holder) == 0 {
			return err
		}
		err = conn.Exec(ctx, "SELECT pg_terminate_backend(active_pid) FROM "+ownSlot(name))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil || time.Now().After(deadline) {
			return &retry.Transient{Err: fmt.Errorf("the replication slot %s is in use; if that lasts, have a superuser run: SELECT pg_terminate_backend(%s)", name, holder[0][0])}
		}
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func dropSlotStatement(name string) string {
	return "SELECT pg_drop_replication_slot(slot_name) FROM " + ownSlot(name)
}

func dropSlot(ctx context.Context, conn sqldb.Conn, name string) error {
	if err := evict(ctx, conn, name); err != nil {
		return err
	}
	err := conn.Exec(ctx, dropSlotStatement(name))
	if codeOf(err) == objectInUse {
		return &retry.Transient{Err: err}
	}
	return err
}

// replaceSlot makes the slot anew, and returns where it starts. The server first waits for all transactions that have written.
func replaceSlot(ctx context.Context, conn sqldb.Conn, name string) (pglogrepl.LSN, error) {
	if err := dropSlot(ctx, conn, name); err != nil {
		return 0, err
	}
	if err := conn.Exec(ctx, fmt.Sprint("BEGIN; SET LOCAL lock_timeout = ", transactionTimeout.Milliseconds())); err != nil {
		return 0, err
	}
	made, err := sqldb.QueryText(ctx, conn, "SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')", name)
	if codeOf(err) == lockTimeout {
		return 0, heldUp()
	}
	if err != nil {
		return 0, fmt.Errorf("create the replication slot %s: %w", name, err)
	}
	if err := conn.Exec(ctx, "COMMIT"); err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(made[0][0])
}

// awaitWriters waits for the transactions that have written so far.
func awaitWriters(ctx context.Context, conn sqldb.Conn) error {
	newest, err := sqldb.QueryText(ctx, conn, "SELECT pg_current_xact_id()")
	if err != nil {
		return err
	}
	deadline := time.Now().Add(transactionTimeout)
	for round := 0; time.Now().Before(deadline); round++ {
		ended, err := sqldb.QueryText(ctx, conn, "SELECT 1 WHERE pg_snapshot_xmin(pg_current_snapshot()) > $1::xid8", newest[0][0])
		if err != nil || len(ended) > 0 {
			return err
		}
		if err := retry.Sleep(ctx, retry.Backoff(round, pollInterval, time.Second)); err != nil {
			return err
		}
	}
	return heldUp()
}

func heldUp() error {
	return &retry.Transient{Err: fmt.Errorf("following cannot start until a transaction ends that has been open for over %s; "+
		"find it in pg_prepared_xacts, or with: SELECT pid, xact_start, query FROM pg_stat_activity WHERE backend_xid IS NOT NULL ORDER BY xact_start", transactionTimeout)}
}
