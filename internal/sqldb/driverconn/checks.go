package driverconn

import (
	"context"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// RefusesChecksOff finds nothing, since any user of MySQL or SQLite may switch foreign keys off.
func (*Conn) RefusesChecksOff(context.Context) (string, error) { return "", nil }

// DescribeChecksOff leaves the triggers, which neither can switch off.
func (*Conn) DescribeChecksOff(_ context.Context, table *sqldb.Table) error {
	table.ChecksOff = true
	return nil
}
