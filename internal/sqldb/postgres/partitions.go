package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func describePartitions(catalog *sqldb.Catalog, t *sqldb.Table) {
	// This leaves out the method, such as RANGE, which could be the name of a column too.
	keys := catalog.Rows("SELECT substring(pg_get_partkeydef(relid) FROM ' .*') FROM pg_partition_tree($1::regclass) WHERE NOT isleaf", t.SQL)
	t.SetPartitionKey(strings.Join(sqldb.ColumnAt(keys, 0), ""))
}

// Unrouted implements sqldb.Router. The constraint of a partition includes those of its ancestors.
func (c *conn) Unrouted(ctx context.Context, t *sqldb.Table, rows [][]sqldb.Cell) (unrouted []int, _ error) {
	catalog := sqldb.NewCatalog(ctx, c)
	leaves := catalog.Rows("SELECT coalesce(pg_get_partition_constraintdef(relid), 'true') FROM pg_partition_tree($1::regclass) WHERE isleaf", t.SQL)
	collations := map[string]string{}
	for _, r := range catalog.Rows("SELECT attname, attcollation::regcollation FROM pg_attribute WHERE attrelid = $1::regclass AND attcollation <> 0", t.SQL) {
		collations[r[0]] = " COLLATE " + r[1]
	}
	if catalog.Err != nil {
		return nil, catalog.Err
	}
	values := sqldb.List(t.PartitionKey, ", ", func(c *sqldb.Column, i int) string {
		return fmt.Sprintf("%s::%s%s AS %s", cast(c, i), c.Type, collations[c.Name], c.SQL())
	})
	fits := strings.Join(append(sqldb.ColumnAt(leaves, 0), "false"), ") OR (")
	k, args := unnest(t.PartitionKey, rows)
	err := c.Query(ctx, fmt.Sprintf("SELECT k.n FROM %s WHERE NOT EXISTS (SELECT FROM (SELECT %s) r WHERE (%s))", k, values, fits), args,
		func(found []sqldb.Cell) { unrouted = append(unrouted, sqldb.RowIndex(found[0])) })
	return unrouted, err
}
