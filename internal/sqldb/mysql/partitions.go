package mysql

import (
	"context"
	"fmt"
	"regexp"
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

// plainBound matches lists of numbers and of simple strings. The catalogue shows no other bound as it was declared,
// and MAXVALUE has a place for any row.
var plainBound = regexp.MustCompile(`^(?:[(,]*(?:-?\d+|NULL|'[\w :.-]*')\)*(?:,|$))+$`)

// Unrouted implements sqldb.Router. It finds nothing in a row that has a null, or where it cannot be sure of the bounds.
func (c *conn) Unrouted(ctx context.Context, t *sqldb.Table, rows [][]sqldb.Cell) (unrouted []int, _ error) {
	found, err := sqldb.QueryText(ctx, c, partitions, t.Schema, t.Name)
	if len(found) == 0 {
		return nil, err
	}
	method, expression, bounds := found[0][0], found[0][1], sqldb.ColumnAt(found, 2)
	for _, column := range t.PartitionKey {
		// MySQL keeps the quotes of a table that was made under ANSI_QUOTES.
		expression = strings.ReplaceAll(expression, `"`+column.Name+`"`, column.SQL())
	}
	operator := "NOT IN"
	if strings.HasPrefix(method, "RANGE") {
		operator, bounds = ">=", bounds[:1]
	}
	// MariaDB shows the DEFAULT partition of a list as 0.
	unsure := func(bound string) bool { return !plainBound.MatchString(bound) || isMariaDB(t) && bound == "0" }
	local := func(c *sqldb.Column) bool { return c.ZoneOffset != 0 }
	if strings.Contains(expression, `"`) || slices.ContainsFunc(bounds, unsure) || slices.ContainsFunc(t.PartitionKey, local) {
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
