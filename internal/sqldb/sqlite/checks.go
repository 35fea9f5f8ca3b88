package sqlite

import (
	"context"
	"regexp"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func (c *conn) KeyChecks(ctx context.Context, table *sqldb.Table) ([]sqldb.KeyCheck, error) {
	return sqldb.PlainKeyChecks(ctx, c, table)
}

var raisesIgnore = regexp.MustCompile(`(?i)\bRAISE\s*\(\s*IGNORE\b`)

// describeTriggers takes each trigger for one on any write. None can set a column of the new row,
// but one can drop the row and insert another.
func describeTriggers(catalog *sqldb.Catalog, t *sqldb.Table) {
	for _, r := range catalog.Rows("SELECT sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE", t.Name) {
		diverts := raisesIgnore.MatchString(r[0])
		t.TriggerList = append(t.TriggerList, sqldb.Trigger{OnInsert: true, OnUpdate: true, Before: diverts, Opaque: diverts, Text: r[0]})
	}
	t.Triggers = len(t.TriggerList) > 0
}
