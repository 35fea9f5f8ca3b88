package sqldest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

var (
	errAltered      = &sqldb.Refusal{Message: "the table was altered since it was described"}
	errMispredicted = &sqldb.Refusal{Message: "a row is not stored as predicted"}
)

// CanInsert implements connector.Inserter. It is true only after a Write of nothing but new rows,
// so that a table which has the rows already pays for no failed attempts.
func (t *tx) CanInsert() bool {
	// An index with a collation of its own may accept a key that a read would find.
	looselyIndexed := t.traits().IndexCollations && slices.ContainsFunc(t.key, func(c *sqldb.Column) bool { return c.Collation != "" })
	return t.table.Plain && !looselyIndexed && t.d.rowsWereNew.Load()
}

// Insert implements connector.Inserter. The unique index on the key refuses a row that is there already.
func (t *tx) Insert(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	all, rows := make([]row, len(requests)), make([]*row, len(requests))
	for i, request := range requests {
		rows[i] = &all[i]
		rows[i].index, rows[i].by, rows[i].wantStored = i, t.key, !t.d.env.Owned
		if t.encode(rows[i], request) != nil {
			return nil, nil
		}
	}
	var refusal *sqldb.Refusal
	results, err := t.serve("write to", len(requests), func(results []connector.Result) error {
		err := t.request(ctx, "write", func() (err error) {
			refusal, err = t.inSavepoint(ctx, func() error { return t.insertNew(ctx, rows, requests) })
			return err
		})
		if err != nil || refusal != nil {
			return err
		}
		if err := t.advanceSequences(ctx, rows); err != nil {
			return err
		}
		return t.setResults(ctx, rows, requests, results)
	})
	if refusal != nil {
		t.d.rowsWereNew.Store(false)
		return nil, nil
	}
	return results, err
}

// insertNew copies the rows whose stored form is sure, and inserts the others as Write does.
func (t *tx) insertNew(ctx context.Context, rows []*row, requests []connector.Request) error {
	others := rows
	if copier, ok := t.conn.(sqldb.Copier); ok && !t.d.mispredicted.Load() {
		var copied []*row
		var converted []connector.Field
		others = nil
		for _, r := range rows {
			start := len(converted)
			converted, r.predicted = t.predict(converted, copier, r, requests[r.index].Record)
			if r.predicted {
				r.converted = slices.Clip(converted[start:])
				copied = append(copied, r)
			} else {
				others = append(others, r)
			}
		}
		if err := t.copyRows(ctx, copier, copied, requests); err != nil {
			return err
		}
	}
	if len(others) > 0 {
		if err := t.apply(ctx, slices.Concat(t.arrange(others)...)); err != nil {
			return err
		}
	}
	return t.checkUnaltered(ctx)
}

// checkUnaltered comes after a change, whose lock keeps the table from being altered until the commit.
func (t *tx) checkUnaltered(ctx context.Context) error {
	altered, err := t.conn.Altered(ctx, t.table)
	if altered {
		t.d.cache.expire()
		return errAltered
	}
	return err
}

// predict appends the fields of a new row that a read will give as another value than was sent, and reports whether that is sure.
func (t *tx) predict(converted []connector.Field, copier sqldb.Copier, r *row, sent item.Object) (_ []connector.Field, sure bool) {
	next := 0
	for _, c := range t.table.Columns {
		if next == len(r.columns) || r.columns[next] != c {
			// COPY does not check the domain of a column that it leaves out.
			if c.HasDefault || c.Computed || c.Domain {
				return converted, false
			}
			continue
		}
		var stored any
		cell, v := r.cells[next], sent[c.Name]
		if cell != nil {
			stored, sure = copier.Predict(c, v, cell)
			if !sure || sqldb.IsMark(v) {
				return converted, false
			}
		}
		if !sameScalar(stored, v) {
			converted = append(converted, connector.Field{Name: c.Name, Value: stored})
		}
		next++
	}
	return converted, true
}

func sameScalar(a, b any) bool {
	switch a.(type) {
	case []any, item.Object:
		return false
	}
	return a == b
}

// predictedRecord is what a read should give for a row that was copied.
func (t *tx) predictedRecord(sent item.Object, converted []connector.Field) item.Object {
	record := make(item.Object, len(t.table.Columns))
	for _, c := range t.table.Columns {
		record[c.Name] = sent[c.Name]
	}
	for _, field := range converted {
		record[field.Name] = field.Value
	}
	return record
}

// sampleSize is how many of a batch's copied rows are read back, to check the predictions.
const sampleSize = 8

func (t *tx) copyRows(ctx context.Context, copier sqldb.Copier, rows []*row, requests []connector.Request) error {
	if len(rows) == 0 {
		return nil
	}
	if err := copier.Copy(ctx, t.withSameColumns(rows)); err != nil {
		return err
	}
	sample := make([]*row, min(sampleSize, len(rows)))
	for i := range sample {
		sample[i] = rows[i*len(rows)/len(sample)]
	}
	found, err := t.wholeRows(ctx, sample)
	if err != nil {
		return err
	}
	for i, r := range sample {
		if found[i] == nil || !item.Equal(t.record(found[i]), t.predictedRecord(requests[r.index].Record, r.converted)) {
			t.d.mispredicted.Store(true)
			return errMispredicted
		}
	}
	return nil
}

// withSameColumns gives each row the columns that any of them writes. One that a predicted row leaves out is NULL.
func (t *tx) withSameColumns(rows []*row) sqldb.Rows {
	all := sqldb.Rows{Table: t.table}
	for _, c := range t.table.Columns {
		if slices.ContainsFunc(rows, func(r *row) bool { return slices.Contains(r.columns, c) }) {
			all.Columns = append(all.Columns, c)
		}
	}
	all.Cells = sqldb.Map(rows, func(r *row) []sqldb.Cell {
		if len(r.columns) == len(all.Columns) {
			return r.cells
		}
		return sqldb.Map(all.Columns, r.cell)
	})
	return all
}
