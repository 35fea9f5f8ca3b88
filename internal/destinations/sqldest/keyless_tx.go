package sqldest

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A keylessTx is one transaction on a table with no key. It implements connector.Tx.
type keylessTx struct {
	base  *tx
	k     *keyless
	shape shape
	// found has the copies of the rows that were looked for and not changed since, and left the number that each change has left.
	found map[item.Hash][]storedRow
	left  map[item.Hash]int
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

// Read goes by the counts of an earlier scan only where a stale one can do no harm. Another replica may have
// written a tracked row since, so a batch looks for those itself, and none is taken for gone without a look.
func (t *keylessTx) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.base.serve("read", len(requests), func(results []connector.Result) error {
		rows, err := t.rowsOf(ctx, requests, results)
		if err != nil {
			return err
		}
		counted := slices.DeleteFunc(slices.Clone(rows), func(r *keylessRow) bool {
			return len(t.left) > 0 || requests[r.index].Tracked && requests[r.index].Item != ""
		})
		counts, err := t.k.counts.of(ctx, t, counted)
		if err != nil {
			return err
		}
		answered := make([]bool, len(requests))
		for i, r := range counted {
			results[r.index].Record, answered[r.index] = recordOf(r.fields, counts[i]), counts[i] > 0 || !requests[r.index].Tracked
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
			request, present := requests[r.index], len(t.found[r.id])
			if present != copiesIn(request.Current) {
				t.k.counts.expire()
				return &connector.Transient{Err: errors.New("copies of a row have come or gone since the table was counted")}
			}
			r.want = copiesIn(request.Record)
			receipt := receiptFor(request, present)
			if others, err := strconv.Atoi(receipt); err == nil && !request.Restore {
				r.want = max(r.want, others)
			}
			results[r.index] = connector.Result{Record: recordOf(r.fields, r.want), Receipt: receipt, Failure: r.unfit}
			if r.want < present {
				results[r.index].Failure = t.chooseSurplus(r, receipt != "0" && !request.Force)
			}
		}
		return t.change(ctx, withoutFailed(rows, results), results)
	})
}

// someOthers is the receipt of a row of which an unknown number of copies, perhaps none, were there before.
const someOthers = "?"

// receiptFor gives the number of copies that were there before jetferry first wrote a row. No run goes below it.
func receiptFor(request connector.Request, present int) string {
	switch others, err := strconv.Atoi(request.Receipt); {
	case !request.Tracked || present == 0:
		return strconv.Itoa(present)
	case err == nil:
		return strconv.Itoa(min(others, present))
	case request.Receipt != "":
		return request.Receipt
	// What follows is for a first write that a crash has left with no receipt.
	case !request.Expected:
		// It was a create.
		return "0"
	case present > copiesIn(request.Record):
		return strconv.Itoa(present)
	}
	return someOthers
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
