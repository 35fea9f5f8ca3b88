package sqldest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (t *tx) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.serve("read", len(requests), func(results []connector.Result) error {
		rows := t.locate(requests, results)
		err := t.find(ctx, rows, t.table.Columns, false)
		for _, r := range rows {
			switch {
			case r.refusal != nil || r.matches > 1:
				results[r.index].Failure = t.notFound(r)
			case r.matches == 1:
				results[r.index].Record = t.record(r.stored)
			case requests[r.index].Key != nil:
				results[r.index].Failure = t.perhapsHidden(r, requests[r.index])
			}
		}
		return err
	})
}

// find fetches and locks rows. Row security hides from a locking read the rows that it lets nobody update,
// so those are fetched without a lock, and marked.
func (t *tx) find(ctx context.Context, rows []*row, columns []*sqldb.Column, forDelete bool) error {
	return t.isolate(ctx, "read", alone(rows), func(rows []*row) error {
		err := t.fetch(ctx, rows, columns, t.d.dialect.lock(forDelete))
		if sqldb.LacksOperator(err) {
			return &sqldb.Refusal{Message: err.Error() + "; use a column whose type can be compared"}
		}
		if err != nil || !t.table.RowSecurity {
			return err
		}
		for _, r := range rows {
			r.unlocked = r.matches == 0
		}
		return t.fetch(ctx, rows, columns, "")
	})
}

// notFound words why a key or match leads to no single row.
func (t *tx) notFound(r *row) *item.Failure {
	if r.refusal != nil {
		return item.Fail(item.Rejected, "the row with %s cannot be read: %s", r.sought(), r.refusal)
	}
	return item.Fail(item.Collision, "%d rows of table %q have %s; remove the doubles, or add fields to `match`", r.matches, t.table.Name, r.sought())
}

// perhapsHidden keeps a tracked row from counting as gone where a policy may only be hiding it.
func (t *tx) perhapsHidden(r *row, request connector.Request) *item.Failure {
	if !t.table.HidesRows || !request.Expected || request.Force {
		return nil
	}
	return item.Fail(item.Conflict, "this user sees no row with %s, but row security on table %q may be hiding it; "+
		"connect as a user who sees every row, or add --force if it is gone", r.sought(), t.table.Name)
}

func (r *row) sought() string {
	return list(r.by, " and ", func(c *sqldb.Column, _ string, i int) string {
		return fmt.Sprintf("%s in column %q", item.Preview(sqldb.CellText(r.key[i])), c.Name)
	})
}

// locate gives a row for each request whose key, or else whose match, some row could have.
func (t *tx) locate(requests []connector.Request, results []connector.Result) (rows []*row) {
	all := make([]row, len(requests))
	for i, request := range requests {
		all[i] = row{index: i, by: t.key}
		r, fields := &all[i], request.Key
		if fields == nil {
			fields = request.Match
			names := slices.Sorted(maps.Keys(fields))
			if failure := t.unknown(names...); failure != nil {
				results[i].Failure = failure
				continue
			}
			r.by = columnsOf(t.table, names)
		}
		var err error
		if r.key, err = encodeKey(r.by, fields); err == nil && len(r.key) > 0 {
			rows = append(rows, r)
		}
	}
	return rows
}

func (t *tx) unknown(fields ...string) *item.Failure {
	for _, name := range fields {
		if t.table.Column(name) == nil {
			return item.Fail(item.Rejected, "table %q has no column %q; add it, or leave the field out of `map`", t.table.Name, name)
		}
	}
	return nil
}

func encodeKey(columns []*sqldb.Column, fields item.Object) ([]sqldb.Cell, error) {
	cells := make([]sqldb.Cell, len(columns))
	for i, c := range columns {
		v := fields[c.Name]
		if v == nil {
			return nil, fmt.Errorf("column %q is null, so it cannot name a row; give it a value in `map`", c.Name)
		}
		// 7 and 7.0 are one key, also as text.
		if text, ok := item.Text(v); ok && c.Kind == sqldb.Text {
			v = text
		}
		var err error
		if cells[i], err = c.Encode(v, false); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// fetch finds each row by its key, and keeps the given columns as stored. The database does
// the pairing, since only it knows which spellings are equal.
func (t *tx) fetch(ctx context.Context, rows []*row, columns []*sqldb.Column, lock string) error {
	for some := range statements(rows) {
		for _, r := range some {
			r.stored, r.matches = nil, 0
		}
		from, args := t.d.dialect.join(t.table, some[0].by, gather(some, rowKey))
		err := t.conn.Query(ctx, "SELECT k.n, "+selection("t", columns)+" FROM "+from+lock, args, func(found []sqldb.Cell) {
			r := some[ordinal(found[0])]
			r.stored, r.matches = slices.Clone(found[1:]), r.matches+1
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ordinal turns k.n into an index.
func ordinal(cell sqldb.Cell) int {
	if n, ok := cell.(int64); ok {
		return int(n) - 1
	}
	n, _ := strconv.Atoi(sqldb.CellText(cell))
	return n - 1
}

func (t *tx) record(stored []sqldb.Cell) item.Object {
	record := make(item.Object, len(stored))
	for i, c := range t.table.Columns {
		record[c.Name] = c.Decode(stored[i], sqldb.Restorable)
	}
	return record
}

// pick takes some columns from a whole row.
func (t *tx) pick(stored []sqldb.Cell, columns []*sqldb.Column) []sqldb.Cell {
	cells := make([]sqldb.Cell, len(columns))
	for i, c := range columns {
		cells[i] = stored[slices.Index(t.table.Columns, c)]
	}
	return cells
}

// exactly gives a text that is the same only for the same cells.
func exactly(cells []sqldb.Cell) string {
	var out strings.Builder
	out.Grow(24 * len(cells))
	for _, cell := range cells {
		text, isText := cell.(string)
		if !isText {
			text = fmt.Sprintf("%T %[1]v", cell)
			out.WriteByte('#')
		}
		out.WriteString(strconv.Itoa(len(text)))
		out.WriteByte(':')
		out.WriteString(text)
	}
	return out.String()
}
