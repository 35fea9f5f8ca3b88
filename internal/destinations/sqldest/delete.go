package sqldest

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

var errUnlocked = &sqldb.Refusal{Message: "row security lets this user read it but not lock it; add a policy that allows UPDATE and DELETE"}

func (t *tx) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.serve("delete from", len(requests), func(results []connector.Result) error {
		t.d.removePause.Add(-1)
		rows := t.rowsToFind(requests, results)
		if t.table.ChecksOff {
			for _, r := range rows {
				r.leaving = connector.LeavingOf(ctx, t.d.env.Name, requests[r.index].Item)
			}
		}
		atOnce, err := t.canDeleteAtOnce(ctx, requests)
		if err != nil {
			return err
		}
		if atOnce {
			err = t.isolate(ctx, "delete", singly(rows), func(rows []*row) error { return t.deleteAll(ctx, rows) })
		} else {
			rows, err = t.lockToDelete(ctx, rows, requests, results)
			if err == nil && len(rows) > 0 {
				err = t.deleteUnreferenced(ctx, rows)
			}
		}
		for _, r := range rows {
			if r.refusal != nil {
				results[r.index].Failure = deleteFailure(r.refusal, requests[r.index].Key)
			}
		}
		return err
	})
}

// canDeleteAtOnce reports whether Read has just found and locked every row, and no foreign key points at the table.
func (t *tx) canDeleteAtOnce(ctx context.Context, requests []connector.Request) (bool, error) {
	if !t.table.Plain || slices.ContainsFunc(requests, func(r connector.Request) bool { return r.Current == nil }) {
		return false, nil
	}
	return t.hasNoReferrers(ctx)
}

func (t *tx) hasNoReferrers(ctx context.Context) (bool, error) {
	keys, err := t.conn.Referrers(ctx, t.table)
	if _, hidden := errors.AsType[*sqldb.HiddenKeys](err); hidden {
		return false, nil
	}
	return len(keys) == 0, err
}

// lockToDelete returns the rows that it has found and locked, and sets the failure of those that should have been.
// The lock keeps new rows from referring to these between findReferrers and the delete.
func (t *tx) lockToDelete(ctx context.Context, sought []*row, requests []connector.Request, results []connector.Result) (locked []*row, _ error) {
	if err := t.fetchLocked(ctx, sought, t.key, t.traits().DeleteLock); err != nil {
		return nil, err
	}
	for _, r := range sought {
		switch {
		case r.refusal != nil || r.matches > 1:
			results[r.index].Failure = t.readFailure(r)
		case r.matches == 0:
			results[r.index].Failure = t.failIfHidden(r, requests[r.index])
		case r.unlocked:
			results[r.index].Failure = deleteFailure(errUnlocked, requests[r.index].Key)
		default:
			locked = append(locked, r)
		}
	}
	return locked, nil
}

// deleteUnreferenced deletes children before their parents, and refuses the rows to which a remaining row refers.
func (t *tx) deleteUnreferenced(ctx context.Context, rows []*row) error {
	if err := t.request(ctx, "read", func() error { return t.findReferrers(ctx, rows) }); err != nil {
		return err
	}
	var free []unit
	for _, u := range sortIntoUnits(rows) {
		if refusal := t.reasonToStay(u); refusal != nil {
			refuse(u, refusal)
		} else {
			free = append(free, u)
		}
	}
	return t.isolate(ctx, "delete", free, func(rows []*row) error {
		// A child may have been refused in an earlier half.
		if refusal := t.reasonToStay(rows); refusal != nil {
			return refusal
		}
		return t.deleteAll(ctx, rows)
	})
}

// deleteAll looks for the rows again afterwards, since a trigger can skip one without an error.
func (t *tx) deleteAll(ctx context.Context, rows []*row) error {
	err := t.conn.InServerZone(ctx, t.table, func() error {
		if references := referencesAmong(rows); references != sqldb.NoReferences && !t.table.ChecksOff {
			return t.conn.Delete(ctx, t.forStatement(rows), references)
		}
		for _, some := range t.statements(rows) {
			if err := t.conn.Delete(ctx, t.forStatement(some), sqldb.NoReferences); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || !t.table.Triggers {
		return err
	}
	if err := t.fetch(ctx, rows, t.key, ""); err != nil {
		return err
	}
	if slices.ContainsFunc(rows, func(r *row) bool { return r.matches > 0 }) {
		return sqldb.ErrNotDeleted
	}
	return nil
}

func referencesAmong(rows []*row) sqldb.References {
	references := sqldb.NoReferences
	for _, r := range rows {
		if len(r.cycle) > 1 || slices.Contains(r.after, r) {
			return sqldb.Cyclic
		}
		if len(r.after) > 0 {
			references = sqldb.ChildrenFirst
		}
	}
	return references
}

func deleteFailure(refusal *sqldb.Refusal, key item.Object) *item.Failure {
	switch refusal.Cause {
	case sqldb.HiddenReference:
		return item.Fail(item.Conflict, "the row %s stays: %s", item.Preview(key), refusal)
	case sqldb.BrokenReference:
		failure := item.Fail(item.Conflict, "the row %s stays: %s; remove those rows or point them elsewhere, then try again", item.Preview(key), refusal)
		failure.Blocked = true
		return failure
	default:
		return item.Fail(item.Rejected, "the row %s cannot be deleted: %s", item.Preview(key), refusal)
	}
}

func referredToBy(child string) *sqldb.Refusal {
	return &sqldb.Refusal{Message: "rows of " + child + " refer to it", Cause: sqldb.BrokenReference}
}

// reasonToStay returns why one of these rows cannot be deleted, which may be that its child cannot.
func (t *tx) reasonToStay(rows []*row) *sqldb.Refusal {
	for _, r := range rows {
		if r.refusal != nil {
			return r.refusal
		}
		if slices.ContainsFunc(r.after, func(child *row) bool { return child.refusal != nil }) {
			return referredToBy(t.table.SQL)
		}
	}
	return nil
}
