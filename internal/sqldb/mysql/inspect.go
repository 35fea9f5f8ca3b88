package mysql

import (
	"context"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// BeginInspect implements sqldb.Inspector.
func (c *conn) BeginInspect(ctx context.Context, table *sqldb.Table) error {
	offset := time.Unix(0, 0).In(time.FixedZone("", int(table.ZoneOffset.Seconds()))).Format("-07:00")
	return c.Exec(ctx, "START TRANSACTION READ ONLY", "SET time_zone = '"+offset+"'")
}
