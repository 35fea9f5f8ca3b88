package sqldest

import (
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A keylessTx is one transaction on a table with no key. It implements connector.Tx.
type keylessTx struct {
	base  *tx
	k     *keyless
	shape shape
	// inspects says that it only reads.
	inspects bool
	// found has the copies of the rows that were looked for and not changed since.
	found map[item.Hash][]storedRow
	// left has the number of copies of each row that it has changed.
	left map[item.Hash]int
}

// rowsOf returns a row for each request that the table could have, and sets the failure of the others.
func (t *keylessTx) rowsOf(ctx context.Context, requests []connector.Request, results []connector.Result) ([]*keylessRow, error) {
	keys := sqldb.Map(requests, func(r connector.Request) item.Object { return r.Key })
	rows := t.shape.encodeAll(keys, func(i int, failure *item.Failure) { results[i].Failure = failure })
	if err := t.shape.identify(ctx, t.base, rows); err != nil {
		return nil, err
	}
	for _, r := range rows {
		results[r.index].Failure = r.unreadable()
	}
	return withoutFailed(rows, results), nil
}

func withoutFailed(rows []*keylessRow, results []connector.Result) []*keylessRow {
	return slices.DeleteFunc(rows, func(r *keylessRow) bool { return results[r.index].Failure != nil })
}

// lookFor adds to found those of the wanted rows that it lacks.
func (t *keylessTx) lookFor(ctx context.Context, rows []*keylessRow, wanted func(*keylessRow) bool) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *keylessRow) bool {
		_, known := t.found[r.id]
		return known || !wanted(r)
	})
	if len(rows) == 0 {
		return nil
	}
	return t.base.request(ctx, "read", func() error {
		found, err := t.find(ctx, rows)
		maps.Copy(t.found, found)
		return err
	})
}

// Read looks for a row in the table unless the counts of an earlier scan will do. For a batch they do only where they
// confirm that an untracked row is new, since other replicas write too. Outside a batch, they do unless a tracked row seems gone.
func (t *keylessTx) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.base.serve("read", len(requests), func(results []connector.Result) error {
		rows, err := t.rowsOf(ctx, requests, results)
		if err != nil {
			return err
		}
		inBatch := func(r *keylessRow) bool { return !t.inspects && requests[r.index].Item != "" }
		counted := slices.DeleteFunc(slices.Clone(rows), func(r *keylessRow) bool {
			// A scan would show this transaction's changes to others, and they may yet be rolled back.
			return len(t.left) > 0 || inBatch(r) && requests[r.index].Tracked
		})
		counts, err := t.k.counts.of(ctx, t, counted)
		if err != nil {
			return err
		}
		answered := make([]bool, len(requests))
		for i, r := range counted {
			results[r.index].Record = recordOf(r.fields, counts[i])
			if counts[i] == 0 {
				answered[r.index] = !requests[r.index].Tracked
			} else {
				answered[r.index] = !inBatch(r)
			}
		}
		err = t.lookFor(ctx, rows, func(r *keylessRow) bool { return !answered[r.index] })
		for _, r := range rows {
			if !answered[r.index] {
				results[r.index].Record = recordOf(r.fields, len(t.found[r.id]))
			}
		}
		return err
	})
}

func (t *keylessTx) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.base.serve("write to", len(requests), func(results []connector.Result) error {
		rows, err := t.rowsOf(ctx, requests, results)
		if err != nil {
			return err
		}
		if err := t.lookFor(ctx, rows, func(r *keylessRow) bool { return requests[r.index].Current != nil }); err != nil {
			return err
		}
		for _, r := range rows {
			request, present := requests[r.index], t.found[r.id]
			others := t.shape.otherCopies(request.Receipt, present)
			r.want = copiesIn(request.Record)
			if !request.Restore {
				r.want = max(r.want, others.count)
			}
			results[r.index] = connector.Result{Record: recordOf(r.fields, r.want), Receipt: others.receipt(), Failure: r.unfit}
			if r.want < len(present) {
				results[r.index].Failure = t.shape.chooseSurplus(r, present, others, request.Force)
			}
		}
		return t.change(ctx, withoutFailed(rows, results), results)
	})
}

// Delete removes every copy. The engine asks for that only if there was none before jetferry.
func (t *keylessTx) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.base.serve("delete from", len(requests), func(results []connector.Result) error {
		rows, err := t.rowsOf(ctx, requests, results)
		if err != nil {
			return err
		}
		if err := t.lookFor(ctx, rows, func(*keylessRow) bool { return true }); err != nil {
			return err
		}
		for _, r := range rows {
			r.surplus = t.found[r.id]
		}
		return t.change(ctx, rows, results)
	})
}

func (t *keylessTx) Commit(ctx context.Context) error {
	if err := t.base.Commit(ctx); err != nil {
		// It may have been applied.
		t.k.counts.expire()
		return err
	}
	t.k.counts.update(t.left)
	return nil
}

func (t *keylessTx) Rollback() { t.base.Rollback() }
