// Package sqldest keeps each record in a row of a SQL table. What differs between databases is behind sqldb.Dialect.
//
// Start at Begin in destination.go. It returns a tx, whose Read, Write and Delete are in the files of those names.
// Each sends a batch in a few statements, and isolate.go halves the batch to find the rows that the database refuses.
// insert.go and remove.go are shortcuts that need no Read before.
package sqldest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// lockTimeout is longer than a NATS election, during which a transaction stands idle.
const lockTimeout = time.Minute

type destination struct {
	config Config
	env    connector.Env
	target sqldb.Target
	// timeout is lockTimeout, except in tests.
	timeout time.Duration
	// writers holds a token for each open transaction.
	writers chan struct{}

	pool      *sqldb.Pool
	leavePool func() error
	cache     tableCache
	postponed postponements
	derived   atomic.Pointer[derivedFields]
	// rowsWereNew says that the latest batch had only new rows, and that the database accepted them all.
	rowsWereNew atomic.Bool
	// mispredicted says that a copied row was once not stored as predicted, so no more are copied.
	mispredicted atomic.Bool
	// removePause is the number of batches that are to be deleted in the general way before Remove is tried again.
	removePause atomic.Int64
}

func newDestination(config Config, env connector.Env) (*destination, error) {
	target, err := dialects.Parse(config.URL, env.Dir)
	if err != nil {
		return nil, err
	}
	writers := make(chan struct{}, target.Dialect.Traits().MaxWriters)
	d := &destination{config: config, env: env, target: target, timeout: lockTimeout, writers: writers}
	d.pool, d.leavePool = sqldb.WritersPool(target)
	d.postponed.counts = map[item.Hash]int{}
	return d, nil
}

func (d *destination) Traits() connector.Traits {
	format := "sql"
	if len(d.config.Bytes) > 0 {
		// A map prints in the order of its keys.
		format += fmt.Sprintf(" %q", d.config.Bytes)
	}
	return connector.Traits{
		Key:         d.env.Key,
		Address:     d.target.Address + " table " + d.config.Table,
		WriteFormat: format,
		Literal:     true,
		AssignsKeys: d.config.Generated,
		ReusesKeys:  d.config.Generated && d.target.Dialect.Traits().ReusesKeys,
	}
}

func (d *destination) Begin(ctx context.Context) (connector.Tx, error) {
	t, err := d.begin(ctx)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (d *destination) begin(ctx context.Context) (*tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case d.writers <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t := &tx{d: d}
	conn, err := d.acquire(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil {
			return err
		}
		if findings := d.tableFindings(table); len(findings) > 0 {
			return d.notReady(findings)
		}
		t.table, t.key = table, table.ColumnsNamed(d.env.Key)
		t.unlock, err = conn.BeginWrite(ctx, table)
		return err
	})
	if err != nil {
		<-d.writers
		d.cache.expire()
		return nil, err
	}
	t.conn = conn
	return t, nil
}

func (d *destination) Quiesce(ctx context.Context) error {
	err := d.withTable(ctx, func(conn sqldb.Conn, table *sqldb.Table) error { return conn.Quiesce(ctx, table, d.timeout) })
	if isMissing(err) {
		return nil
	}
	return err
}

func (d *destination) Close() error { return d.leavePool() }

func isMissing(err error) bool {
	return errors.Is(err, sqldb.ErrNoTable) || errors.Is(err, sqldb.ErrNoFile)
}

// acquire returns a connection on which first has succeeded. The server may have closed
// an idle connection, so after a transient failure on one, first runs again on a new one.
func (d *destination) acquire(ctx context.Context, first func(sqldb.Conn) error) (sqldb.Conn, error) {
	if conn := d.pool.Take(); conn != nil {
		err := first(conn)
		if err == nil {
			return conn, nil
		}
		conn.Close()
		if _, transient := errors.AsType[*connector.Transient](err); !transient || d.target.Dialect.Traits().Embedded {
			return nil, err
		}
	}
	conn, err := d.target.Connect(ctx, sqldb.Access{Write: true, Timeout: d.timeout})
	if err != nil {
		return nil, err
	}
	if err := first(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// withConn runs work outside any transaction. It may run it twice.
func (d *destination) withConn(ctx context.Context, work func(sqldb.Conn) error) error {
	conn, err := d.acquire(ctx, work)
	if err == nil {
		d.pool.Put(conn)
	}
	return err
}
