package sqldest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

var errNotRemovable = &sqldb.Refusal{Message: "the rows must be read before they are deleted"}

// pauseAfterRefusal keeps a table with conflicts in every batch from paying for an attempt in each.
const pauseAfterRefusal = 8

// CanRemove implements connector.Remover.
func (t *tx) CanRemove() bool {
	_, isTaker := t.conn.(sqldb.Taker)
	return isTaker && t.table.Plain && t.d.removePause.Load() <= 0
}

// Remove implements connector.Remover. It deletes the rows first, and takes that back unless they are approved.
func (t *tx) Remove(ctx context.Context, requests []connector.Request, approve func([]connector.Result) bool) (bool, error) {
	var refusal *sqldb.Refusal
	_, err := t.serve("delete from", len(requests), func(found []connector.Result) error {
		return t.request(ctx, "delete", func() (err error) {
			refusal, err = t.inSavepoint(ctx, func() error {
				if err := t.take(ctx, requests, found); err != nil {
					return err
				}
				if slices.ContainsFunc(found, func(r connector.Result) bool { return !r.Done }) || !approve(found) {
					return errNotRemovable
				}
				return t.checkUnaltered(ctx)
			})
			return err
		})
	})
	if refusal != nil {
		t.d.removePause.Store(pauseAfterRefusal)
	}
	return err == nil && refusal == nil, err
}

// take deletes rows, and marks the result of each one as Done, with the record that it held.
func (t *tx) take(ctx context.Context, requests []connector.Request, found []connector.Result) error {
	free, err := t.hasNoReferrers(ctx)
	if err != nil {
		return err
	}
	if !free {
		return errNotRemovable
	}
	for _, some := range t.statements(t.rowsToFind(requests, found)) {
		err := t.conn.(sqldb.Taker).Take(ctx, t.forStatement(some), func(i int, stored []sqldb.Cell) {
			result := &found[some[i].index]
			// A key that names two rows is not Done.
			result.Done, result.Record = result.Record == nil, t.record(stored)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
