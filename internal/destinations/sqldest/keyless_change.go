package sqldest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

var errNotAsSent = &sqldb.Refusal{Message: "the table does not hold the row as it was sent, so it could not be found again; " +
	"look for a trigger or rule that changes it, and put the columns that it sets under `filled`"}

// change gives each row the number of copies that it wants, or sets its failure.
func (t *keylessTx) change(ctx context.Context, rows []*keylessRow, results []connector.Result) error {
	rows = slices.DeleteFunc(rows, func(r *keylessRow) bool { return r.want == len(t.found[r.id]) })
	if err := t.keepReferred(ctx, rows, results); err != nil {
		return err
	}
	rows = withoutFailed(rows, results)
	byIndex := make([]*keylessRow, len(results))
	for _, r := range rows {
		byIndex[r.index] = r
	}
	err := t.base.isolate(ctx, "write", singly(plainRows(rows)), func(some []*row) error {
		return t.apply(ctx, sqldb.Map(some, func(r *row) *keylessRow { return byIndex[r.index] }))
	})
	if err != nil {
		return err
	}
	for _, r := range rows {
		switch {
		case r.refusal == nil:
			t.left[r.id] = r.want
			delete(t.found, r.id)
		case len(r.surplus) > 0:
			results[r.index] = connector.Result{Failure: deleteFailure(r.refusal, r.fields)}
		default:
			failure, _, err := t.base.explain(ctx, r.row, connector.Request{Record: r.fields})
			if err != nil {
				return err
			}
			failure.Blocked = r.refusal.Cause == sqldb.NotUnique
			results[r.index] = connector.Result{Failure: failure}
		}
	}
	return t.base.advanceSequences(ctx, plainRows(slices.DeleteFunc(rows, func(r *keylessRow) bool { return len(r.surplus) > 0 })))
}

func plainRows(rows []*keylessRow) []*row {
	return sqldb.Map(rows, func(r *keylessRow) *row { return r.row })
}

// apply is one attempt to change rows.
func (t *keylessTx) apply(ctx context.Context, rows []*keylessRow) error {
	var missing []*row
	for _, r := range rows {
		for range r.want - len(t.found[r.id]) {
			missing = append(missing, r.row)
		}
	}
	err := t.base.conn.InServerZone(ctx, t.shape.table, func() error {
		if err := t.deleteSurplus(ctx, rows); err != nil {
			return err
		}
		return t.insert(ctx, missing)
	})
	if err != nil {
		return err
	}
	unproven := len(missing) > 0 && !t.k.proven.Load()
	if !unproven && !t.shape.table.CanSkipRows() && !slices.ContainsFunc(plainRows(rows), t.base.mayDiffer) {
		return nil
	}
	found, err := t.find(ctx, rows)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(rows, func(r *keylessRow) bool { return len(found[r.id]) != r.want }) {
		// Others may have written such a row since the table was counted.
		t.k.counts.expire()
		return errNotAsSent
	}
	if len(missing) > 0 {
		t.k.proven.Store(true)
	}
	return nil
}

// insert adds one copy for each element.
func (t *keylessTx) insert(ctx context.Context, rows []*row) error {
	for _, some := range t.base.statements(rows) {
		statement := t.base.forStatement(some)
		// Keys that are nil would ask the database to assign them.
		statement.Keys, statement.WantStored = keysOf(some), false
		if _, err := t.base.conn.Insert(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
