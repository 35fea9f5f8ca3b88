package mysql

import (
	"context"
	"database/sql/driver"
	"io"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

// Snapshot implements sqldb.Snapshotter. Connections could share a snapshot only by locking every table while they take it.
func (dialect) Snapshot(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	opened, err := t.Connect(ctx, access)
	if err != nil {
		return nil, err
	}
	c := opened.(*conn)
	err = c.Exec(ctx,
		// The connection stands idle between tables. This is the longest wait that a server on Windows takes.
		"SET SESSION wait_timeout = 2147483 /*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */",
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"START TRANSACTION WITH CONSISTENT SNAPSHOT")
	if err != nil {
		c.Close()
		return nil, err
	}
	c.Driver = lastingConn{c.Driver.(fullConn)}
	return c, nil
}

type fullConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

// A lastingConn closes each result at its last row. Stream cancels its context before it closes
// a result, and the driver answers that by cutting the connection if the result is still open.
type lastingConn struct{ fullConn }

func (c lastingConn) PrepareContext(ctx context.Context, text string) (driver.Stmt, error) {
	stmt, err := c.fullConn.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	return lastingStmt{stmt, stmt.(driverconn.Statement)}, nil
}

type lastingStmt struct {
	driver.Stmt
	driverconn.Statement
}

func (s lastingStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.Statement.QueryContext(ctx, args)
	if err != nil {
		return nil, err
	}
	return lastingRows{rows.(driver.RowsColumnTypeDatabaseTypeName)}, nil
}

type lastingRows struct {
	driver.RowsColumnTypeDatabaseTypeName
}

func (r lastingRows) Next(values []driver.Value) error {
	err := r.RowsColumnTypeDatabaseTypeName.Next(values)
	if err == io.EOF { //nolint:errorlint // A driver returns it as it is.
		_ = r.Close()
	}
	return err
}
