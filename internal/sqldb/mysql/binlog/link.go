package binlog

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

// The server's error numbers.
var (
	// A missing privilege on a database, the server, a table or a column.
	denied = []uint16{1044, 1045, 1227, 1142, 1143}
	// A database or table that is missing, or whose name is not allowed.
	noTable = []uint16{1049, 1146, 1059, 1102, 1103}
	// The log cannot be sent from that position.
	unreadable = []uint16{1236}
)

// A link is a connection of the replication client. Unlike a sqldb.Conn it can carry the log, and asks in one round trip.
type link struct {
	conn   *client.Conn
	socket net.Conn
}

// dial returns ErrReopen if the address now leads to another server.
func (l *openLog) dial(ctx context.Context) (*link, error) {
	config, err := mysql.DriverConfig(l.target)
	if err != nil {
		return nil, err
	}
	k, err := l.handshake(ctx, config, config.TLS)
	if err != nil && config.AllowFallbackToPlaintext && strings.Contains(err.Error(), "does not support TLS") {
		k, err = l.handshake(ctx, config, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", l.target.Address, sqldb.Unreachable(classify(ctx, err)))
	}
	// The server waits while Read does, and the connection of Mark may stand idle.
	results, err := k.ask(ctx, "SET net_write_timeout = 31536000, wait_timeout = 2147483; "+showSettings)
	if err == nil && settingsOf(results[1]).identity() != l.settings.identity() {
		err = fmt.Errorf("another server now answers at %s: %w", l.target.Address, changelog.ErrReopen)
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (l *openLog) handshake(ctx context.Context, config *driver.Config, secure *tls.Config) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, config.Net, config.Addr)
	if err != nil {
		return nil, err
	}
	k := &link{socket: socket}
	defer context.AfterFunc(ctx, k.close)()
	dialed := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	k.conn, err = client.ConnectWithDialer(ctx, config.Net, config.Addr, config.User, config.Passwd, "", dialed, func(c *client.Conn) error {
		c.SetTLSConfig(secure)
		c.ReadTimeout, c.WriteTimeout = l.silence, l.silence
		return errors.Join(c.SetCapability(protocol.CLIENT_MULTI_STATEMENTS), c.SetCapability(protocol.CLIENT_MULTI_RESULTS))
	})
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *link) close() { _ = k.socket.Close() }

// ask runs statements that have semicolons between them, and returns the rows of each.
func (k *link) ask(ctx context.Context, statements string) (results [][]sqldb.TextRow, err error) {
	defer context.AfterFunc(ctx, k.close)()
	var failed error
	_, err = k.conn.ExecuteMultiple(statements, func(result *protocol.Result, err error) {
		if err != nil {
			failed = err
			return
		}
		results = append(results, textRows(result))
	})
	if err := errors.Join(err, failed); err != nil {
		return nil, classify(ctx, err)
	}
	return results, nil
}

func textRows(result *protocol.Result) []sqldb.TextRow {
	if result.Resultset == nil {
		return nil
	}
	return sqldb.Map(result.Values, func(row []protocol.FieldValue) sqldb.TextRow {
		return sqldb.Map(row, func(field protocol.FieldValue) string { return sqldb.CellText(field.Value()) })
	})
}

// classify sorts an error of the replication client as the dialect sorts those of its driver.
func classify(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if e, ok := errors.AsType[*protocol.MyError](err); ok {
		err = &driver.MySQLError{Number: e.Code, Message: e.Message}
	}
	return mysql.Classify(err)
}
