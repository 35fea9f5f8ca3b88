// Package sqldest keeps each record in a row of PostgreSQL, MySQL or SQLite.
package sqldest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

const (
	// patience outlasts a NATS election, during which a transaction stands idle.
	patience = time.Minute
	// A processor outlives runs, between which users alter tables.
	describeAfterPause = time.Second
	describeEvery      = 10 * time.Second
	idleFor            = time.Second
)

type destination struct {
	computed atomic.Pointer[computedFields]
	settings Config
	env      connector.Env
	target   sqldb.Target
	dialect  dialect
	patience time.Duration
	// turns admits transactions. SQLite has one writer, and its own way of waiting is to poll.
	turns chan struct{}

	mu              sync.Mutex
	closed          bool
	idle            []sqldb.Conn
	trimmer         *time.Timer
	table           *sqldb.Table
	described, used time.Time
	// yields counts how often a batch has stood back for another; see yield.
	yields map[item.Hash]int
}

// New builds a destination that is Transactional, a Checker, a Converter, a Vetter, a Counter and a Quiescer.
func New(settings Config, env connector.Env) (connector.Destination, error) {
	target, err := sqldb.Parse(settings.URL, env.Dir)
	if err != nil {
		return nil, err
	}
	d := &destination{settings: settings, env: env, target: target, patience: patience, yields: map[item.Hash]int{}}
	switch target.Dialect {
	case sqldb.Postgres:
		d.dialect, d.turns = postgres{}, make(chan struct{}, 16)
	case sqldb.MySQL:
		d.dialect, d.turns = mysql{}, make(chan struct{}, 16)
	default:
		d.dialect, d.turns = sqlite{}, make(chan struct{}, 1)
	}
	return d, nil
}

func (d *destination) Traits() connector.Traits {
	generated, shape := d.settings.Generated, "sql"
	if spellings := d.settings.Bytes; len(spellings) > 0 {
		// Maps print in the order of their keys.
		shape += fmt.Sprintf(" %q", spellings)
	}
	return connector.Traits{
		Key:         d.env.Key,
		Address:     d.target.Address + " table " + d.settings.Table,
		WriteFormat: shape,
		Literal:     true,
		AssignsKeys: generated,
		ReusesKeys:  generated && d.target.Dialect == sqldb.SQLite,
	}
}

func (d *destination) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.idle {
		conn.Close()
	}
	d.idle, d.closed = nil, true
	return nil
}

// acquire gives a connection on which first has succeeded. An idle one may have been closed
// by the server, so a passing failure on it is followed by a try on a new one.
func (d *destination) acquire(ctx context.Context, first func(sqldb.Conn) error) (conn sqldb.Conn, err error) {
	d.mu.Lock()
	if last := len(d.idle) - 1; last >= 0 {
		conn, d.idle = d.idle[last], d.idle[:last]
	}
	d.mu.Unlock()
	if conn != nil {
		if err = first(conn); err == nil {
			return conn, nil
		}
		conn.Close()
		if !isTransient(err) || d.target.Dialect == sqldb.SQLite {
			return nil, err
		}
	}
	if conn, err = d.target.Connect(ctx, sqldb.Access{Write: true, Patience: d.patience}); err != nil {
		return nil, err
	}
	if err = first(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *destination) release(conn sqldb.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		conn.Close()
	} else {
		d.idle = append(d.idle, conn)
	}
	if d.trimmer == nil {
		d.trimmer = time.AfterFunc(idleFor, d.trim)
	}
	d.trimmer.Reset(idleFor)
}

// trim keeps one idle connection, since a server has few and a process may serve many migrations.
func (d *destination) trim() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for ; len(d.idle) > 1; d.idle = d.idle[1:] {
		d.idle[0].Close()
	}
}

// borrow runs work that can be repeated, outside any batch.
func (d *destination) borrow(ctx context.Context, work func(sqldb.Conn) error) error {
	conn, err := d.acquire(ctx, work)
	if err == nil {
		d.release(conn)
	}
	return err
}

func isTransient(err error) bool {
	_, ok := errors.AsType[*connector.Transient](err)
	return ok
}

func isMissing(err error) bool {
	return errors.Is(err, sqldb.ErrNoTable) || errors.Is(err, sqldb.ErrNoFile)
}

// describe gives the table as it is now, or as it was a moment ago while batches keep coming.
func (d *destination) describe(ctx context.Context, conn sqldb.Conn) (*sqldb.Table, error) {
	if table, fresh := d.recent(); fresh {
		return table, nil
	}
	table, err := conn.Describe(ctx, d.settings.Table)
	if err != nil {
		return nil, fmt.Errorf("table %q in %s: %w", d.settings.Table, d.target.Address, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.table, d.described, d.used = table, time.Now(), time.Now()
	return table, nil
}

// recent gives the table as last described, and whether that can still be relied on.
func (d *destination) recent() (_ *sqldb.Table, fresh bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.table, time.Since(d.described) < describeEvery && time.Since(d.used) < describeAfterPause
}

// doubt makes the next describe ask the database.
func (d *destination) doubt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.described = time.Time{}
}

func (d *destination) Begin(ctx context.Context) (connector.Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case d.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t := &tx{d: d}
	var err error
	t.conn, err = d.acquire(ctx, func(conn sqldb.Conn) (err error) {
		if t.table, err = d.describe(ctx, conn); err != nil {
			return err
		}
		if findings := d.unsafe(t.table); len(findings) > 0 {
			return d.report(findings)
		}
		if err := conn.Begin(ctx); err != nil {
			return err
		}
		t.leave, err = d.dialect.enter(ctx, conn, t.table)
		return err
	})
	if err != nil {
		<-d.turns
		d.doubt()
		return nil, err
	}
	t.key = columnsOf(t.table, d.env.Key)
	return t, nil
}

func (d *destination) Quiesce(ctx context.Context) error {
	err := d.borrow(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil {
			return err
		}
		return d.dialect.quiesce(ctx, conn, table, d.patience)
	})
	if isMissing(err) {
		return nil
	}
	return err
}

func columnsOf(table *sqldb.Table, names []string) []*sqldb.Column {
	columns := make([]*sqldb.Column, len(names))
	for i, name := range names {
		columns[i] = table.Column(name)
	}
	return columns
}
