package sqldest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (t *tx) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.serve("read", len(requests), func(results []connector.Result) error {
		rows, err := t.fetchRequested(ctx, requests, results)
		for _, r := range rows {
			switch {
			case r.refusal != nil || r.matches > 1:
				results[r.index].Failure = t.readFailure(r)
			case r.matches == 1:
				results[r.index].Record = t.record(r.stored)
			case requests[r.index].Key != nil:
				results[r.index].Failure = t.failIfHidden(r, requests[r.index])
			}
		}
		return err
	})
}

// fetchRequested fetches the whole row of each request, by its key or its match.
func (t *tx) fetchRequested(ctx context.Context, requests []connector.Request, results []connector.Result) ([]*row, error) {
	rows := t.rowsToFind(requests, results)
	caseless, exact := t.splitByCase(rows)
	if err := t.fetchIgnoringCase(ctx, caseless); err != nil {
		return nil, err
	}
	return rows, t.fetchLocked(ctx, exact, t.table.Columns, t.traits().UpdateLock)
}

// rowsWithKeys is rowsToFind for bare keys.
func (t *tx) rowsWithKeys(keys []item.Object) []*row {
	requests := sqldb.Map(keys, func(key item.Object) connector.Request { return connector.Request{Key: key} })
	return t.rowsToFind(requests, make([]connector.Result, len(keys)))
}

// rowsToFind returns a row for each request whose key, or else whose match, some row of the table could have.
func (t *tx) rowsToFind(requests []connector.Request, results []connector.Result) (rows []*row) {
	all := make([]row, len(requests))
	for i, request := range requests {
		by, fields := t.key, request.Key
		if fields == nil {
			fields = request.Match
			names := slices.Sorted(maps.Keys(fields))
			if failure := t.checkFields(names); failure != nil {
				results[i].Failure = failure
				continue
			}
			by = t.table.ColumnsNamed(names)
		}
		if key, err := sqldb.EncodeKey(by, fields); err == nil && len(key) > 0 {
			all[i] = row{index: i, by: by, key: key}
			rows = append(rows, &all[i])
		}
	}
	return rows
}

// fetchLocked fetches and locks rows. Row security hides from a locking read the rows that the user may not update,
// so those are fetched again without a lock, and have unlocked set.
func (t *tx) fetchLocked(ctx context.Context, rows []*row, columns []*sqldb.Column, lock string) error {
	return t.isolateRead(ctx, singly(rows), func(rows []*row) error {
		err := t.fetch(ctx, rows, columns, lock)
		if errors.Is(err, sqldb.ErrNotComparable) {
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

// fetch finds each row by its key, and sets matches, and stored to the given columns.
// The database does the pairing, since only it knows which spellings are equal.
func (t *tx) fetch(ctx context.Context, rows []*row, columns []*sqldb.Column, lock string) error {
	for _, some := range t.statements(rows) {
		for _, r := range some {
			r.stored, r.matches = nil, 0
		}
		from, args := t.conn.Join(t.table, some[0].by, keysOf(some))
		err := t.conn.Query(ctx, "SELECT k.n, "+sqldb.SelectList("t", columns)+" FROM "+from+" "+lock, args, func(found []sqldb.Cell) {
			r := some[sqldb.RowIndex(found[0])]
			r.stored = slices.Clone(found[1:])
			r.matches++
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// wholeRows returns each row as it is stored now, or nil.
func (t *tx) wholeRows(ctx context.Context, rows []*row) ([][]sqldb.Cell, error) {
	copies := sqldb.Map(rows, func(r *row) *row { return &row{by: t.key, key: r.key} })
	err := t.fetch(ctx, copies, t.table.Columns, "")
	return sqldb.Map(copies, func(r *row) []sqldb.Cell { return r.stored }), err
}

// readBefore sets before on rows that have not been written yet.
func (t *tx) readBefore(ctx context.Context, rows []*row) error {
	return t.isolateRead(ctx, singly(rows), func(rows []*row) error {
		found, err := t.wholeRows(ctx, rows)
		for i, r := range rows {
			r.before = found[i]
		}
		return err
	})
}

// readFailure says why a key or match leads to no single row.
func (t *tx) readFailure(r *row) *item.Failure {
	if r.refusal != nil {
		return item.Fail(item.Rejected, "the row with %s cannot be read: %s", r.describeKey(), r.refusal)
	}
	return item.Fail(item.Collision, "%d rows of table %q have %s; remove the doubles, or add fields to `match`", r.matches, t.table.Name, r.describeKey())
}

// failIfHidden keeps a tracked row from counting as gone where a policy may only be hiding it.
func (t *tx) failIfHidden(r *row, request connector.Request) *item.Failure {
	if !t.table.HidesRows || !request.Expected || request.Force {
		return nil
	}
	return item.Fail(item.Conflict, "this user sees no row with %s, but row security on table %q may be hiding it; "+
		"connect as a user who sees every row, or add --force if it is gone", r.describeKey(), t.table.Name)
}

func (r *row) describeKey() string {
	return sqldb.List(r.by, " and ", func(c *sqldb.Column, i int) string {
		return fmt.Sprintf("%s in column %q", item.Preview(sqldb.CellText(r.key[i])), c.Name)
	})
}
