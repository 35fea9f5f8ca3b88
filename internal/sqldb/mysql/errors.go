package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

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
