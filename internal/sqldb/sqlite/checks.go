package sqlite

import (
	"context"
	"regexp"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func (c *conn) KeyChecks(ctx context.Context, table *sqldb.Table) ([]sqldb.KeyCheck, error) {
	checks, err := sqldb.PlainKeyChecks(ctx, c, table)
	if err != nil {
		return nil, err
	}
	// SQLite lets a key name a table that is not there.
	rows, err := sqldb.QueryText(ctx, c, `
		SELECT id, '', ?1, "from", '', "table", '', 0, 0, '', '' FROM pragma_foreign_key_list(?1) k
		WHERE NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = k."table" COLLATE NOCASE) ORDER BY id, seq`, table.Name)
	for _, key := range sqldb.ForeignKeysOf(Dialect, rows) {
		checks = append(checks, sqldb.KeyCheck{ForeignKey: key, Outgoing: true, ChildRows: key.Child})
	}
	return checks, err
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
