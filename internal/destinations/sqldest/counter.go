package sqldest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Vacant returns the numbers above the highest key, and those between a sequence and the next key above it.
func (d *destination) Vacant(ctx context.Context) (vacant [][2]int64, err error) {
	if len(d.env.Key) != 1 {
		return nil, nil
	}
	err = d.withTable(ctx, func(conn sqldb.Conn, table *sqldb.Table) (err error) {
		if c := table.Column(d.env.Key[0]); c != nil && c.Kind == sqldb.Integer && isNumbered(c) {
			vacant, err = vacantKeys(ctx, conn, table, c)
		}
		return err
	})
	if isMissing(err) {
		return nil, nil
	}
	return vacant, err
}

// isNumbered reports whether the database counts up the column's values.
func isNumbered(c *sqldb.Column) bool { return c.AutoIncrement || c.Sequence != nil }

func highestIn(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, c *sqldb.Column) (int64, error) {
	return sqldb.QueryInt(ctx, conn, "SELECT max("+c.SQL()+") FROM "+table.SQL)
}

func vacantKeys(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, c *sqldb.Column) (vacant [][2]int64, err error) {
	highest, err := highestIn(ctx, conn, table, c)
	if err != nil || highest == math.MaxInt64 {
		return nil, err
	}
	vacant = [][2]int64{{highest + 1, math.MaxInt64}}
	if c.Sequence == nil {
		return vacant, nil
	}
	last, err := c.Sequence.Last(ctx, conn)
	if err != nil || last >= highest {
		return vacant, err
	}
	next, err := sqldb.QueryInt(ctx, conn, fmt.Sprintf("SELECT min(%[1]s) FROM %[2]s WHERE %[1]s > %[3]d", c.SQL(), table.SQL, last))
	if next > last+1 {
		vacant = append(vacant, [2]int64{last + 1, next - 1})
	}
	return vacant, err
}

// advanceSequences moves each sequence past the values that the written rows gave its column.
func (t *tx) advanceSequences(ctx context.Context, rows []*row) error {
	for _, c := range t.table.Columns {
		if c.Sequence == nil {
			continue
		}
		highest := int64(math.MinInt64)
		for _, r := range rows {
			if r.refusal != nil || !slices.Contains(r.columns, c) {
				continue
			}
			if n, err := strconv.ParseInt(sqldb.CellText(r.cell(c)), 10, 64); err == nil {
				highest = max(highest, n)
			}
		}
		if highest == math.MinInt64 {
			continue
		}
		if err := c.Sequence.Advance(ctx, t.conn, highest); err != nil {
			return err
		}
	}
	return nil
}
