package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A transaction is in UTC, except during InServerZone. A row that a write returns is printed in the server's zone.

func describeZone(catalog *sqldb.Catalog, t *sqldb.Table) {
	zone := catalog.Rows(`SELECT current_setting('TimeZone')
		WHERE extract(timezone FROM now()) <> 0 OR extract(timezone FROM now() + interval '6 months') <> 0`)
	if len(zone) > 0 {
		t.SetZone(zone[0][0], 0)
	}
}

// InServerZone need not return to UTC after an error, since rolling back to the savepoint does.
func (c *conn) InServerZone(ctx context.Context, table *sqldb.Table, change func() error) error {
	if table.Zone != "" {
		c.queue("SET LOCAL TimeZone = DEFAULT")
	}
	if err := change(); err != nil {
		return err
	}
	if table.Triggers {
		// This runs deferred triggers, which may change the rows once more.
		if err := c.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
			return err
		}
	}
	if table.Zone != "" {
		c.queue("SET LOCAL TimeZone = 'UTC'")
	}
	return nil
}

// asInUTC returns a row that a write returned, or nil if it would decode differently when read in UTC.
func asInUTC(table *sqldb.Table, row []sqldb.Cell) []sqldb.Cell {
	if table.Zone == "" {
		return row
	}
	for i, c := range table.Columns {
		if row[i] != nil && dependsOnZone(c, sqldb.CellText(row[i])) {
			return nil
		}
	}
	return row
}

func dependsOnZone(c *sqldb.Column, text string) bool {
	if c.Kind != sqldb.Instant {
		return c.Leaf().Kind == sqldb.Instant || c.Leaf().Compound
	}
	// decodeInstant converts the years 1000 to 8999 in any zone.
	return len(text) < len(time.DateTime) || text[4] != '-' || text[0] == '0' || text[0] == '9' || strings.HasSuffix(text, "BC")
}

// decodeInstant converts an instant that was printed in any zone to UTC. Outside the years 1 to 9999 it stays as printed.
func decodeInstant(text string) string {
	for _, offset := range []string{"-07", "-07:00", "-07:00:00"} {
		instant, err := time.Parse(time.DateTime+offset, text)
		if utc := instant.UTC(); err == nil && utc.Year() >= 1 && utc.Year() <= 9999 {
			return utc.Format(time.RFC3339Nano)
		}
	}
	return text
}
