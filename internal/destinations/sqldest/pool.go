package sqldest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// acquire returns a connection on which first has succeeded. The server may have closed
// an idle connection, so after a transient failure on one, first runs again on a new one.
func (d *destination) acquire(ctx context.Context, first func(sqldb.Conn) error) (sqldb.Conn, error) {
	if conn := d.pool.take(); conn != nil {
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
		d.pool.put(conn)
	}
	return err
}

const trimAfter = time.Second

// A pool holds idle connections.
type pool struct {
	mu      sync.Mutex
	closed  bool
	idle    []sqldb.Conn
	trimmer *time.Timer
}

// take returns the connection that was used last, or nil.
func (p *pool) take() (conn sqldb.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		conn, p.idle = p.idle[last], p.idle[:last]
	}
	return conn
}

func (p *pool) put(conn sqldb.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		conn.Close()
		return
	}
	p.idle = append(p.idle, conn)
	if p.trimmer == nil {
		p.trimmer = time.AfterFunc(trimAfter, p.trim)
	}
	p.trimmer.Reset(trimAfter)
}

// trim closes all idle connections but one, since a server allows few and a process may serve many migrations.
func (p *pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 1 {
		p.idle[0].Close()
		p.idle = p.idle[1:]
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		conn.Close()
	}
	p.idle, p.closed = nil, true
}
