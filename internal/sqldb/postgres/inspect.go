package postgres

import (
	"context"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// BeginInspect implements sqldb.Inspector. Its settings keep the planner from scanning a whole table for one batch of keys.
func (c *conn) BeginInspect(ctx context.Context, _ *sqldb.Table) error {
	return c.begin(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY", "statement_timeout = 0", "random_page_cost = 1", "jit = off")
}
