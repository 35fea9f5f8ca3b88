package sqldest

import (
	"context"
	"errors"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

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
