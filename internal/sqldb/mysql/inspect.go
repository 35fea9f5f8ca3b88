package mysql

import (
	"context"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// BeginInspect implements sqldb.Inspector.
func (c *conn) BeginInspect(ctx context.Context, table *sqldb.Table) error {
	return c.Exec(ctx, "START TRANSACTION READ ONLY", setZone(table))
}
