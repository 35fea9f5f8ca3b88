package mysql

import (
	"context"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// These last for the session, so one must follow the other before the connection is used for anything else.
const (
	checksOff = "SET foreign_key_checks = 0"
	checksOn  = "SET foreign_key_checks = 1"
)

func (c *conn) KeyChecks(ctx context.Context, table *sqldb.Table) ([]sqldb.KeyCheck, error) {
	checks, err := sqldb.PlainKeyChecks(ctx, c, table)
	for i, key := range checks {
		if key.Outgoing && err == nil {
			checks[i].Hidden, err = c.isHidden(ctx, key.Parent, key.Targets)
		}
	}
	return checks, err
}

// isHidden reports whether the user may not read these columns.
func (c *conn) isHidden(ctx context.Context, table string, columns []string) (bool, error) {
	_, err := sqldb.QueryText(ctx, c, "SELECT "+sqldb.QuoteAll(Dialect, columns)+" FROM "+table+" LIMIT 0")
	if is(err, denied) {
		return true, nil
	}
	return false, err
}
