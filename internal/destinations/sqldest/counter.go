package sqldest

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Vacant gives the numbers above the highest key, and any that a PostgreSQL sequence has left below its next row.
func (d *destination) Vacant(ctx context.Context) (vacant [][2]int64, err error) {
	if len(d.env.Key) != 1 {
		return nil, nil
	}
	err = d.borrow(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil {
			return err
		}
		c := table.Column(d.env.Key[0])
		if c == nil || c.Kind != sqldb.Integer || !c.Counter && c.Sequence == "" {
			return nil
		}
		vacant, err = vacantKeys(ctx, conn, table, c)
		return err
	})
	if isMissing(err) {
		return nil, nil
	}
	return vacant, err
}

func vacantKeys(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, c *sqldb.Column) (vacant [][2]int64, err error) {
	name := c.Dialect.Quote(c.Name)
	highest, err := wholeNumber(ctx, conn, "SELECT max("+name+") FROM "+table.SQL)
	if err != nil || highest == math.MaxInt64 {
		return nil, err
	}
	vacant = [][2]int64{{highest + 1, math.MaxInt64}}
	if c.Sequence == "" {
		return vacant, nil
	}
	// A sequence does not follow the ids that rows were given, so it may stand below some.
	last, err := wholeNumber(ctx, conn, "SELECT CASE WHEN has_sequence_privilege($1::text, 'SELECT') THEN pg_sequence_last_value($1::text::regclass) END", c.Sequence)
	if err != nil || last >= highest {
		return vacant, err
	}
	next, err := wholeNumber(ctx, conn, fmt.Sprintf("SELECT min(%[1]s) FROM %[2]s WHERE %[1]s > %[3]d", name, table.SQL, last))
	if next > last+1 {
		vacant = append(vacant, [2]int64{last + 1, next - 1})
	}
	return vacant, err
}

// wholeNumber runs a query for one number, and cuts off its fraction. NULL gives 0, and a number out of range the nearest.
func wholeNumber(ctx context.Context, conn sqldb.Conn, query string, args ...sqldb.Cell) (int64, error) {
	found, err := sqldb.Texts(ctx, conn, query, args...)
	if err != nil {
		return 0, err
	}
	whole, _, _ := strings.Cut(found[0][0], ".")
	n, _ := strconv.ParseInt(whole, 10, 64) // It gives just that beside an error.
	return n, nil
}

// advance moves each sequence past the values that rows gave its column. It never lowers one.
func advance(ctx context.Context, t *tx, rows []*row) error {
	for _, c := range t.table.Columns {
		if c.Sequence == "" {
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
		// The lock keeps batches from overtaking each other, and ends with the savepoint; setval stays.
		err := t.conn.Exec(ctx, "SAVEPOINT counter",
			fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, %d)", sequenceLocks, lockID(c.Sequence)),
			fmt.Sprintf(`SELECT setval(seqrelid, greatest(least(%[1]d, seqmax), nextval(seqrelid))) FROM %[2]s s JOIN pg_sequence ON seqrelid = s.tableoid
				WHERE least(%[1]d, seqmax) > last_value OR %[1]d >= last_value AND NOT is_called`, highest, c.Sequence),
			"ROLLBACK TO counter", "RELEASE counter")
		if err != nil {
			return fmt.Errorf("advance the sequence %s: %w", c.Sequence, err)
		}
	}
	return nil
}
