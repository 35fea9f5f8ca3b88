package sqldest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// rowCounts has the number of copies of each row, from one scan of the table and the commits since.
// It spares a scan for each batch of new rows, and for each part of a verify. It lasts for one run at most.
type rowCounts struct {
	mu sync.Mutex
	// byID is nil until the table has been scanned.
	byID          *compact.Table[int]
	scanned, used time.Time
	took          time.Duration
}

// fresh reports whether the counts may be used. Those of a slow scan last longer, so that scans stay a small part of a run.
func (c *rowCounts) fresh() bool {
	return c.byID != nil && time.Since(c.scanned) < max(maxAge, 40*c.took) && time.Since(c.used) < max(maxUnused, 10*c.took)
}

// of gives the count of each row, after a scan if there is no fresh one.
func (c *rowCounts) of(ctx context.Context, t *keylessTx, rows []*keylessRow) ([]int, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.fresh() {
		start, byID := time.Now(), new(compact.Table[int])
		if err := t.scan(ctx, func(id item.Hash, _ []sqldb.Cell) { *byID.At(id)++ }); err != nil {
			return nil, err
		}
		c.byID, c.scanned, c.took = byID, time.Now(), time.Since(start)
	}
	c.used = time.Now()
	return sqldb.Map(rows, func(r *keylessRow) int { return c.byID.Get(r.id) }), nil
}

// update takes in what a transaction has committed.
func (c *rowCounts) update(left map[item.Hash]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.fresh() {
		c.byID = nil
		return
	}
	for id, copies := range left {
		*c.byID.At(id) = copies
	}
	c.used = time.Now()
}

func (c *rowCounts) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byID = nil
}

// scan calls each for every row of the table, with its cells in the columns of the shape.
func (t *keylessTx) scan(ctx context.Context, each func(id item.Hash, cells []sqldb.Cell)) error {
	return t.base.request(ctx, "read", func() error {
		query := "SELECT " + sqldb.SelectList("t", t.shape.columns) + " FROM " + t.shape.table.SQL + " t"
		return t.base.conn.Query(ctx, query, nil, func(cells []sqldb.Cell) { each(t.shape.idOf(cells), cells) })
	})
}

// A storedRow is one copy in the table.
type storedRow struct {
	address sqldb.Cell
	// cells has all the table's columns.
	cells []sqldb.Cell
}

// find gives the copies of rows by their id, in one pass over the table. It has an entry for each of the rows.
func (t *keylessTx) find(ctx context.Context, rows []*keylessRow) (map[item.Hash][]storedRow, error) {
	found := make(map[item.Hash][]storedRow, len(rows))
	if len(rows) == 0 {
		return found, nil
	}
	for _, r := range rows {
		found[r.id] = nil
	}
	table, within := t.shape.table, t.shape.narrowest(rows)
	query := "SELECT " + t.k.dialect.Address(table) + ", " + sqldb.SelectList("t", table.Columns) + " FROM " + table.SQL + " t WHERE " + within.SQL
	err := t.base.conn.Query(ctx, query, within.Args, func(cells []sqldb.Cell) {
		id := t.shape.idOf(table.Pick(cells[1:], t.shape.columns))
		if copies, wanted := found[id]; wanted {
			found[id] = append(copies, storedRow{cells[0], slices.Clone(cells[1:])})
		}
	})
	return found, err
}

// narrowest gives a condition that holds for all copies of the rows, and for few others. It asks for the values
// of the column in which the rows differ most, so that the server sends little, and can use an index if there is one.
func (s shape) narrowest(rows []*keylessRow) sqldb.Condition {
	best, most := sqldb.Condition{SQL: "1 = 1"}, 0
	for at, c := range s.columns {
		values := map[sqldb.Cell]bool{}
		for _, r := range rows {
			if !isPlainlyComparable(c, r.stored[at]) {
				values = nil
				break
			}
			values[r.stored[at]] = true
		}
		worth := len(values)
		if c.Kind != sqldb.Text {
			// A collation makes text slow to compare.
			worth *= 4
		}
		if worth > most && len(values) <= maxArgs/2 {
			best, most = isOneOf(c, values), worth
		}
	}
	return best
}

// isPlainlyComparable reports whether = is sure to find a cell once it is stored, whatever the character set.
func isPlainlyComparable(c *sqldb.Column, cell sqldb.Cell) bool {
	typeName := strings.ToLower(c.Type)
	isText := c.Kind == sqldb.Text && !strings.Contains(typeName, "'") && (strings.Contains(typeName, "char") || strings.Contains(typeName, "text"))
	if !isText && c.Kind != sqldb.Integer && c.Kind != sqldb.UUID && !c.HoldsDates() {
		return false
	}
	switch cell := cell.(type) {
	case nil, int64, uint64:
		return true
	case string:
		return len(cell) <= 100 && utf8.RuneCountInString(cell) == len(cell)
	}
	return false
}

func isOneOf(c *sqldb.Column, values map[sqldb.Cell]bool) (condition sqldb.Condition) {
	var placeholders, tests []string
	for value := range values {
		if value == nil {
			tests = append(tests, c.SQL()+" IS NULL")
			continue
		}
		condition.Args = append(condition.Args, value)
		placeholders = append(placeholders, c.Dialect.Placeholder(len(condition.Args)))
	}
	if len(placeholders) == 1 {
		// MySQL turns IN (x) into = x, and then substitutes x for the column in the rest of the condition, which changes an address.
		condition.Args, placeholders = append(condition.Args, condition.Args[0]), append(placeholders, c.Dialect.Placeholder(2))
	}
	if len(placeholders) > 0 {
		tests = append(tests, c.SQL()+" IN ("+strings.Join(placeholders, ", ")+")")
	}
	condition.SQL = strings.Join(tests, " OR ")
	return condition
}
