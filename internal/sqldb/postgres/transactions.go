package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// An advisory lock is named by one of these classes and the hash of a name.
const (
	tableLocks    = 0x6a657401
	sequenceLocks = 0x6a657402
)

func lockID(name string) uint32 {
	hash := item.HashText(name)
	return binary.BigEndian.Uint32(hash[:]) >> 1
}

// CellSettings lists the settings under which the server prints cells as the Dialect expects them.
func CellSettings(pg *pgconn.PgConn) []string {
	settings := []string{"TimeZone = 'UTC'", "DateStyle = 'ISO'", "IntervalStyle = 'iso_8601'", "bytea_output = 'hex'", "extra_float_digits = 3"}
	if pg.ParameterStatus("server_encoding") == "SQL_ASCII" {
		// Such a server converts nothing, but would end a whole query at one byte that is not UTF-8.
		settings = append(settings, "client_encoding = 'SQL_ASCII'")
	}
	return settings
}

// begin makes its settings local to the transaction, so that they hold behind a connection pooler too.
func (c *conn) begin(ctx context.Context, statement string, settings ...string) error {
	settings = append(settings, CellSettings(c.pg)...)
	return c.Exec(ctx, statement+"; SET LOCAL "+strings.Join(settings, "; SET LOCAL "))
}

func (c *conn) BeginRead(ctx context.Context) error {
	return c.begin(ctx, "BEGIN READ ONLY", "statement_timeout = 0", "idle_in_transaction_session_timeout = 0")
}

func (c *conn) BeginWrite(ctx context.Context, table *sqldb.Table) ([]string, error) {
	ms := fmt.Sprint(c.access.Timeout.Milliseconds())
	err := c.begin(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED", "idle_in_transaction_session_timeout = "+ms, "lock_timeout = "+ms,
		// These keep the planner from scanning a whole table for one batch of keys.
		"random_page_cost = 1", "jit = off")
	if err != nil {
		return nil, err
	}
	lock := "pg_advisory_xact_lock_shared"
	if table.ChecksOff {
		c.queue("SET LOCAL " + checksOff)
	} else if len(table.SelfReferences()) > 0 {
		// Batches run one at a time, since a row may refer to one that another batch has yet to commit.
		lock = "pg_advisory_xact_lock"
	}
	return nil, c.Exec(ctx, fmt.Sprintf("SELECT %s(%d, %d)", lock, tableLocks, lockID(table.SQL)))
}

func (c *conn) Quiesce(ctx context.Context, table *sqldb.Table, timeout time.Duration) error {
	// Statements sent together are one transaction, so the lock is released as soon as it is granted.
	wait := []string{
		fmt.Sprint("SET LOCAL lock_timeout = ", timeout.Milliseconds()),
		fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d)", tableLocks, lockID(table.SQL)),
	}
	err := c.Exec(ctx, wait...)
	if _, timedOut := errors.AsType[*retry.Transient](err); !timedOut {
		return err
	}
	// The server's idle timeout misses a client that froze while it was being answered, so end its session here.
	err = c.Exec(ctx, fmt.Sprintf(`
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND granted AND (classid, objid, objsubid) = (%d, %d, 2)
			AND datname = current_database() AND xact_start <= now() - interval '%d ms'`, tableLocks, lockID(table.SQL), timeout.Milliseconds()))
	if err != nil {
		return err
	}
	return c.Exec(ctx, wait...)
}

func (c *conn) Savepoint(context.Context) error {
	c.queue("SAVEPOINT step", "SET CONSTRAINTS ALL DEFERRED")
	return nil
}

func (c *conn) ReleaseSavepoint(ctx context.Context) error {
	return c.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE", "RELEASE step")
}

func (c *conn) RollbackSavepoint(ctx context.Context) error {
	return c.Exec(ctx, "ROLLBACK TO step", "RELEASE step")
}

// A sequence is a sqldb.Sequence, given by its quoted name.
type sequence string

func (s sequence) Last(ctx context.Context, conn sqldb.Conn) (int64, error) {
	return sqldb.QueryInt(ctx, conn, "SELECT CASE WHEN has_sequence_privilege($1::text, 'SELECT') THEN pg_sequence_last_value($1::text::regclass) END", string(s))
}

func (s sequence) Advance(ctx context.Context, conn sqldb.Conn, past int64) error {
	// The lock keeps one batch from undoing another's setval. Rolling back releases the lock, and leaves the setval.
	err := conn.Exec(ctx, "SAVEPOINT counter",
		fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d)", sequenceLocks, lockID(string(s))),
		fmt.Sprintf(`SELECT setval(seqrelid, greatest(least(%[1]d, seqmax), nextval(seqrelid))) FROM %[2]s s JOIN pg_sequence ON seqrelid = s.tableoid
			WHERE least(%[1]d, seqmax) > last_value OR %[1]d >= last_value AND NOT is_called`, past, s),
		"ROLLBACK TO counter", "RELEASE counter")
	if err != nil {
		return fmt.Errorf("advance the sequence %s: %w", s, err)
	}
	return nil
}
