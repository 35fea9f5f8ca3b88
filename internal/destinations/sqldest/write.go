package sqldest

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (t *tx) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.serve("write to", len(requests), func(results []connector.Result) error {
		keyed, generated, err := t.rowsToWrite(ctx, requests, results)
		if err != nil {
			return err
		}
		if t.table.CanRewriteRows() {
			// confirm needs the old values to tell whether a column was unset.
			unsetting := slices.DeleteFunc(slices.Clone(keyed), func(r *row) bool { return len(r.unset) == 0 })
			if err := t.readBefore(ctx, unsetting); err != nil {
				return err
			}
		}
		// Rows with keys go first, so that the database assigns none of those keys to another row.
		for _, rows := range [][]*row{keyed, generated} {
			if err := t.store(ctx, rows); err != nil {
				return err
			}
			if err := t.advanceSequences(ctx, rows); err != nil {
				return err
			}
		}
		t.d.rowsWereNew.Store(!slices.ContainsFunc(keyed, func(r *row) bool { return r.exists || r.refusal != nil }))
		return t.setResults(ctx, slices.Concat(keyed, generated), requests, results)
	})
}

// rowsToWrite returns a row for each request that can be encoded, and sets the failure of the others.
func (t *tx) rowsToWrite(ctx context.Context, requests []connector.Request, results []connector.Result) (keyed, generated []*row, err error) {
	exists, err := t.existing(ctx, requests, results)
	if err != nil {
		return nil, nil, err
	}
	for i, request := range requests {
		r := &row{index: i, by: t.key, exists: exists[i], current: request.Current, generated: request.Key == nil}
		r.wantStored = r.generated || !t.d.env.Owned || request.Current != nil
		if results[i].Failure == nil {
			results[i].Failure = t.encode(r, request)
		}
		if results[i].Failure != nil {
			continue
		}
		if r.generated {
			generated = append(generated, r)
		} else {
			keyed = append(keyed, r)
		}
	}
	return keyed, generated, nil
}

// existing reports for each request whether its row exists. For an owned table the engine has read nothing, so it asks.
func (t *tx) existing(ctx context.Context, requests []connector.Request, results []connector.Result) ([]bool, error) {
	exists := make([]bool, len(requests))
	if !t.d.env.Owned {
		for i, request := range requests {
			exists[i] = request.Current != nil && request.Key != nil
		}
		return exists, nil
	}
	rows := t.rowsToFind(requests, results)
	err := t.fetchLocked(ctx, rows, t.key, t.traits().UpdateLock)
	for _, r := range rows {
		exists[r.index] = r.matches > 0
	}
	return exists, err
}

// store writes all rows that the database accepts in some order.
func (t *tx) store(ctx context.Context, rows []*row) error {
	units := t.arrange(rows)
	for pass := 0; len(units) > 0; pass++ {
		if err := t.isolate(ctx, "write", units, func(rows []*row) error { return t.apply(ctx, rows) }); err != nil {
			return err
		}
		if pass == 0 {
			if err := t.writeSwaps(ctx, units); err != nil {
				return err
			}
		}
		// A later row may have freed a unique value, or added a parent, that a refused row needs.
		var again []unit
		progress := false
		for _, u := range slices.Backward(units) {
			if refusal := u[0].refusal; refusal == nil {
				progress = true
			} else if refusal.Cause != sqldb.BadValue {
				again = append(again, u)
			}
		}
		if !progress {
			break
		}
		units = again
	}
	return nil
}

// arrange puts parents before their children, or else rows that are alike side by side.
func (t *tx) arrange(rows []*row) []unit {
	references := t.table.SelfReferences()
	for _, key := range references {
		columns, targets := t.table.ColumnsNamed(key.Columns), t.table.ColumnsNamed(key.Targets)
		parents := map[string]*row{}
		for _, r := range rows {
			if text, ok := r.textIn(targets); ok && !r.exists {
				parents[text] = r
			}
		}
		for _, r := range rows {
			if text, ok := r.textIn(columns); ok && parents[text] != nil {
				r.after = append(r.after, parents[text])
			}
		}
	}
	if len(references) > 0 {
		return sortIntoUnits(rows)
	}
	// With one request at a time, users expect keys to be assigned in the order of the source.
	if t.d.env.Concurrency == 1 && len(rows) > 0 && rows[0].generated {
		return singly(rows)
	}
	var groups [][]*row
	for _, r := range rows {
		if i := slices.IndexFunc(groups, func(group []*row) bool { return r.alike(group[0]) }); i >= 0 {
			groups[i] = append(groups[i], r)
		} else {
			groups = append(groups, []*row{r})
		}
	}
	return singly(slices.Concat(groups...))
}

// textIn returns the row's cells in these columns as one text, unless one of them is null.
func (r *row) textIn(columns []*sqldb.Column) (string, bool) {
	cells := sqldb.Map(columns, r.cell)
	texts := sqldb.Map(cells, func(cell sqldb.Cell) sqldb.Cell { return sqldb.CellText(cell) })
	return sqldb.ExactText(texts), !slices.Contains(cells, nil)
}

// apply is one attempt to write rows and learn how they are stored.
func (t *tx) apply(ctx context.Context, rows []*row) error {
	for _, r := range rows {
		r.stored, r.differing = nil, nil
		if r.generated {
			r.key = nil
		}
	}
	if err := t.conn.InServerZone(ctx, t.table, func() error { return t.insertOrUpdate(ctx, rows) }); err != nil {
		return err
	}
	return t.confirm(ctx, rows)
}

func (t *tx) insertOrUpdate(ctx context.Context, rows []*row) error {
	for _, some := range t.statements(rows) {
		write, statement := t.conn.Insert, t.forStatement(some)
		if first := some[0]; first.exists {
			if len(first.columns)+len(first.unset) == 0 {
				continue
			}
			write, statement = t.conn.Update, t.withoutUnchanged(statement, some)
		}
		written, err := write(ctx, statement)
		if err != nil {
			return err
		}
		for i, r := range some {
			r.stored, r.skipped = written[i].Stored, written[i].Skipped
			if r.generated {
				r.key = written[i].Key
			}
		}
	}
	return nil
}

// setResults returns a transient error if the whole batch should be tried again later.
func (t *tx) setResults(ctx context.Context, rows []*row, requests []connector.Request, results []connector.Result) error {
	var parentless *row
	for _, r := range rows {
		result := &results[r.index]
		if r.refusal == nil {
			if r.stored != nil {
				result.Record, result.Differing = t.record(r.stored), r.differing
			} else if r.wantStored {
				result.AsSent, result.Converted = r.predicted, r.converted
			}
			continue
		}
		failure, blamed, err := t.explain(ctx, r, requests[r.index])
		if err != nil {
			return err
		}
		failure.Blocked = r.refusal.Cause == sqldb.NotUnique
		result.Failure = failure
		isBlamed := func(key sqldb.ForeignKey) bool { return slices.Contains(blamed, key.Columns[0]) }
		if parentless == nil && r.refusal.Cause == sqldb.BrokenReference && slices.ContainsFunc(t.table.SelfReferences(), isBlamed) {
			parentless = r
		}
	}
	// Batches run side by side, so this one may have overtaken the one that has the parent.
	if parentless != nil && t.d.postponed.add(item.HashText(sqldb.ExactText(parentless.cells)), min(3, t.d.env.Retries-2)) {
		return &connector.Transient{Err: errors.New("a row refers to another of its table, which a batch under way may hold")}
	}
	return nil
}

// postponements counts how often a batch has been put off, by the hash of the row that lacked its parent.
type postponements struct {
	mu     sync.Mutex
	counts map[item.Hash]int
}

// add counts one more. At the limit it returns false, and forgets the row.
func (p *postponements) add(row item.Hash, limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts[row] >= limit {
		delete(p.counts, row)
		return false
	}
	p.counts[row]++
	return true
}
