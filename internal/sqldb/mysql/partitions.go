package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// partitions selects the method, the expression and the bound of each partition, the last one first.
// HASH and KEY, which subpartitions use too, have a place for every row.
const partitions = `
	SELECT DISTINCT partition_method, partition_expression, partition_description, partition_ordinal_position
	FROM information_schema.partitions
	WHERE table_schema = ? AND table_name = ? AND LEFT(partition_method, 4) IN ('RANG', 'LIST') ORDER BY 4 DESC`

func describePartitions(catalog *sqldb.Catalog, t *sqldb.Table) {
	if found := catalog.Rows(partitions, t.Schema, t.Name); len(found) > 0 {
		t.SetPartitionKey(found[0][1])
	}
}

// Unrouted implements sqldb.Router. It passes over a row that has a null, and a table that has a catch-all bound.
func (c *conn) Unrouted(ctx context.Context, t *sqldb.Table, rows [][]sqldb.Cell) (unrouted []int, _ error) {
	found, err := sqldb.QueryText(ctx, c, partitions, t.Schema, t.Name)
	if len(found) == 0 {
		return nil, err
	}
	method, expression, bounds := found[0][0], found[0][1], sqldb.ColumnAt(found, 2)
	operator := "NOT IN"
	if strings.HasPrefix(method, "RANGE") {
		operator, bounds = ">=", bounds[:1]
	}
	// MariaDB shows the DEFAULT partition of a list as DEFAULT or as 0.
	catchesAll := func(bound string) bool {
		return strings.Contains(bound, "MAXVALUE") || isMariaDB(t) && operator != ">=" && slices.Contains([]string{"DEFAULT", "0", ""}, bound)
	}
	if slices.ContainsFunc(bounds, catchesAll) {
		return nil, nil
	}
	values := sqldb.List(t.PartitionKey, ", ", func(c *sqldb.Column, i int) string {
		value := collated(c, fmt.Sprint("k.c", i))
		if c.HoldsDates() {
			value = "CAST(" + value + " AS DATETIME(6))"
		}
		return value + " AS " + c.SQL()
	})
	query := fmt.Sprintf("SELECT jetferry_row FROM (SELECT k.n jetferry_row, %s FROM %s) r WHERE (%s) %s (%s)",
		values, derivedTable(t.PartitionKey, len(rows)), expression, operator, strings.Join(bounds, ", "))
	err = c.Query(ctx, query, slices.Concat(rows...), func(found []sqldb.Cell) { unrouted = append(unrouted, sqldb.RowIndex(found[0])) })
	return unrouted, err
}
