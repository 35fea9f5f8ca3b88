package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

type conn struct {
	driverconn.Conn
	access sqldb.Access
}

func driverConfig(t sqldb.Target) (*mysql.Config, error) {
	query := t.URL.Query()
	socket := query.Get("socket")
	query.Del("socket")
	if !query.Has("tls") && socket == "" {
		query.Set("tls", "preferred")
	}
	// The URL may be shared with another program. These parameters would change how values are printed.
	for _, name := range []string{"charset", "collation", "parseTime", "loc", "multiStatements", "columnsWithAlias"} {
		query.Del(name)
	}
	query.Set("tinyInt1IsBool", "false")
	network, address := "tcp", net.JoinHostPort(cmp.Or(t.URL.Hostname(), "localhost"), cmp.Or(t.URL.Port(), defaultPort))
	config, err := mysql.ParseDSN("tcp(" + address + ")/?" + query.Encode())
	if err != nil {
		return nil, fmt.Errorf("check the url's parameters: %w", err)
	}
	if socket != "" {
		network, address = "unix", socket
	}
	config.Net, config.Addr, config.DBName = network, address, databaseName(t.URL)
	config.User = t.URL.User.Username()
	config.Passwd, _ = t.URL.User.Password()
	config.Timeout = cmp.Or(config.Timeout, sqldb.ConnectTimeout)
	config.MaxAllowedPacket = 0 // Ask the server.
	config.Logger = &mysql.NopLogger{}
	return config, nil
}

func (dialect) Connect(ctx context.Context, t sqldb.Target, access sqldb.Access) (sqldb.Conn, error) {
	config, err := driverConfig(t)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	c := &conn{driverconn.Conn{Classify: classify, Cell: cellOf}, access}
	// The driver's own timeout covers only the dial, not the wait for the server's greeting.
	greeting, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	c.Driver, err = connector.Connect(greeting)
	if err != nil {
		return nil, sqldb.Unreachable(c.Wrap(ctx, err))
	}
	// A source is read no faster than the destination is written, so the server must wait.
	session := []string{"SET NAMES utf8mb4, time_zone = '+00:00', net_write_timeout = 31536000", "SET SESSION TRANSACTION READ ONLY"}
	if access.Write {
		// ALLOW_INVALID_DATES lets a rollback restore an invalid date. Column.Encode checks new ones.
		session = []string{
			"SET @jetferry_zone = @@time_zone",
			fmt.Sprintf("SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', "+
				"foreign_key_checks = 1, wait_timeout = %[1]d, net_write_timeout = %[1]d, innodb_lock_wait_timeout = %[1]d, lock_wait_timeout = %[1]d",
				seconds(access.Timeout)),
			// Without gap locks, batches of new rows do not deadlock.
			"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
		}
	}
	// A server that sets sql_select_limit cuts every result there, with no error.
	session[0] += ", sql_select_limit = 18446744073709551615"
	if err := c.Exec(ctx, session...); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func cellOf(value driver.Value) sqldb.Cell {
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		if len(value) > item.MaxSize {
			return sqldb.TooLong
		}
		return string(value)
	case float32:
		return sqldb.FormatFloat(float64(value), 32)
	case float64:
		return sqldb.FormatFloat(value, 64)
	default:
		return sqldb.CellText(value)
	}
}

// execEach runs a statement once for each list of arguments, and returns the AUTO_INCREMENT value that each run assigned.
func (c *conn) execEach(ctx context.Context, text string, runs [][]sqldb.Cell) (ids []uint64, err error) {
	err = c.Prepare(ctx, text, func(stmt driverconn.Statement) error {
		for _, args := range runs {
			result, err := stmt.ExecContext(ctx, driverconn.Args(args))
			if err != nil {
				return c.Wrap(ctx, err)
			}
			id, _ := result.LastInsertId() // This driver never fails here.
			ids = append(ids, uint64(id))
		}
		return nil
	})
	return ids, err
}

func (c *conn) Stream(ctx context.Context, query sqldb.Query, header func([]*sqldb.Column) error, each func([]sqldb.Cell) error) error {
	return c.Prepare(ctx, query.SQL, func(stmt driverconn.Statement) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		rows, err := stmt.QueryContext(ctx, driverconn.Args(query.Args))
		if err != nil {
			return c.Wrap(ctx, err)
		}
		defer rows.Close()
		var columns []*sqldb.Column
		for i, name := range rows.Columns() {
			typeName := rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
			columns = append(columns, newColumn(name, strings.ToLower(strings.TrimPrefix(typeName, "UNSIGNED "))))
		}
		// If the caller gives up, the connection is cut, since closing rows would read them to their end.
		// An error from the server ends the result, and leaves the connection and its snapshot usable.
		cutOn := func(err error) error {
			if err != nil {
				cancel()
			}
			return err
		}
		if err := cutOn(header(columns)); err != nil {
			return err
		}
		return c.ReadRows(ctx, rows, func(cells []sqldb.Cell) error { return cutOn(each(cells)) })
	})
}

// The server's error numbers.
var (
	notUnique       = []uint16{1062}
	brokenReference = []uint16{1216, 1217, 1451, 1452}
	// Too many connections, shutdown, lock timeout, deadlock, and three ways of being disconnected.
	transient = []uint16{1040, 1053, 1205, 1213, 1317, 1927, 4031}
	// Objections to data whose SQLSTATE does not say so.
	badValue = []uint16{1118, 1265, 1364, 1366, 1526, 1644, 3819, 3854, 3988}
	// A missing privilege on a database, a table, a column or the server.
	denied      = []uint16{1044, 1142, 1143, 1227}
	unknownView = []uint16{1109}
	noTable     = []uint16{1146}
	// A table that is newer than the transaction's snapshot.
	replaced = []uint16{1412}
)

func is(err error, numbers []uint16) bool {
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, e.Number)
}

func classify(err error) error {
	e, fromServer := errors.AsType[*mysql.MySQLError](err)
	switch {
	case errors.Is(err, mysql.ErrPktTooLarge):
		return fmt.Errorf("%w; raise the server's max_allowed_packet", err)
	case !fromServer || is(e, transient):
		return &retry.Transient{Err: err}
	case is(e, replaced):
		return fmt.Errorf("a table %w", sqldb.ErrReplaced)
	case is(e, notUnique):
		return &sqldb.Refusal{Message: e.Message, Cause: sqldb.NotUnique}
	case is(e, brokenReference):
		return &sqldb.Refusal{Message: e.Message, Cause: sqldb.BrokenReference}
	case is(e, badValue), slices.Contains([]string{"22", "23"}, string(e.SQLState[:2])):
		return &sqldb.Refusal{Message: e.Message}
	default:
		return err
	}
}

func (*conn) Explain(_ context.Context, _ *sqldb.Table, refusal *sqldb.Refusal, _ func(*sqldb.Column) sqldb.Cell) (string, error) {
	return refusal.Message, nil
}
