// Package replication is the changelog.Server of PostgreSQL 13 and later. It makes a publication and a logical
// replication slot, both under the name that it is given, and reads the slot with the pgoutput plugin.
//
// Start with Open in open.go. survey.go decides which tables the log covers, and read.go streams it.
package replication

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

type server struct{ target sqldb.Target }

// New returns the server of a database. It does no I/O.
func New(target sqldb.Target) changelog.Server { return server{target} }

// noTimeouts lifts the limits that a role or a database may set. Older servers lack some of them.
const noTimeouts = `SELECT set_config(name, '0', false) FROM pg_settings
	WHERE name IN ('statement_timeout', 'idle_session_timeout', 'transaction_timeout')`

// connect opens an ordinary connection.
func (s server) connect(ctx context.Context) (sqldb.Conn, error) {
	conn, err := s.target.Connect(ctx, sqldb.Access{})
	if err != nil {
		return nil, err
	}
	err = conn.Exec(ctx, noTimeouts,
		// By default it takes one second for autovacuum to give up a lock that someone waits for.
		"SET lock_timeout = '2s'",
		"SET default_transaction_isolation = 'read committed'", "SET default_transaction_read_only = off",
		// A commit must be flushed, and must not wait for a standby.
		"SET synchronous_commit = local",
		"SET jit = off", "SET plan_cache_mode = force_generic_plan")
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// connectSender opens a replication connection, which the server serves with a WAL sender.
func (s server) connectSender(ctx context.Context) (*pgconn.PgConn, error) {
	pg, err := postgres.Dial(ctx, s.target, func(config *pgconn.Config) { config.RuntimeParams["replication"] = "database" })
	if err != nil {
		return nil, fmt.Errorf("connect to %s for replication: %w", s.target.Address, err)
	}
	settings := append(postgres.CellSettings(pg), fmt.Sprint("wal_sender_timeout = ", senderTimeout.Milliseconds()), "lock_timeout = 0")
	if err := pg.Exec(ctx, noTimeouts+"; SET "+strings.Join(settings, "; SET ")).Close(); err != nil {
		closeSender(pg)
		return nil, postgres.Classify(ctx, err)
	}
	return pg, nil
}

func closeSender(pg *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = pg.Close(ctx)
}

// These are SQLSTATE codes.
const (
	lockTimeout     = "55P03"
	objectInUse     = "55006"
	objectUnusable  = "55000"
	undefinedObject = "42704"
	undefinedFile   = "58P01"
)

// codeOf returns the SQLSTATE of an error, or "" if it is not the server's.
func codeOf(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func (s server) Held(ctx context.Context, name string) (int64, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return sqldb.QueryInt(ctx, conn, "SELECT max("+heldBytes+") FROM "+ownSlot(name))
}

func (s server) Drop(ctx context.Context, name string) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := dropSlot(ctx, conn, name); err != nil {
		return err
	}
	p, err := readPublication(ctx, conn, name)
	// A publication that the user does not own is one that a DBA has made.
	if err != nil || !p.owned {
		return err
	}
	return conn.Exec(ctx, dropPublication(name))
}

func (server) DropStatement(name string) string {
	return dropSlotStatement(name) + "; " + dropPublication(name) + ";"
}
