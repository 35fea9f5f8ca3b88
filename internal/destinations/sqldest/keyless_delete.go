package sqldest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// addressesAtOnce is the most addresses in one statement.
const addressesAtOnce = 8000

func withSurplus(rows []*keylessRow) []*keylessRow {
	return slices.DeleteFunc(slices.Clone(rows), func(r *keylessRow) bool { return len(r.surplus) == 0 })
}

// deleteSurplus deletes the surplus of all rows together.
func (t *keylessTx) deleteSurplus(ctx context.Context, rows []*keylessRow) error {
	rows = withSurplus(rows)
	if len(rows) == 0 {
		return nil
	}
	var addresses []sqldb.Cell
	var putBack []*row
	// These count, at each address, all copies and those that are to go. Only a shared address has more than one.
	has, goes := map[sqldb.Cell]int{}, map[sqldb.Cell]int{}
	for _, r := range rows {
		for _, stored := range t.found[r.id] {
			has[stored.address]++
		}
		for _, stored := range r.surplus {
			goes[stored.address]++
		}
		for _, stored := range r.surplus {
			address := stored.address
			going, staying := goes[address], has[address]-goes[address]
			delete(goes, address)
			switch {
			case going == 0:
			case staying == 0:
				addresses = append(addresses, address)
			case t.canInsertAgain(stored):
				// All copies go and some are inserted again, since a DELETE with a LIMIT scans the table for each row.
				again, err := t.rowAsStored(stored)
				if err != nil {
					return err
				}
				addresses, putBack = append(addresses, address), append(putBack, slices.Repeat([]*row{again}, staying)...)
			default:
				if err := t.deleteAt(ctx, sqldb.Addressed{Addresses: []sqldb.Cell{address}, Within: t.shape.narrowest([]*keylessRow{r}), Limit: going}, going); err != nil {
					return err
				}
			}
		}
	}
	within := t.shape.narrowest(rows)
	for some := range slices.Chunk(addresses, addressesAtOnce) {
		expected := 0
		for _, address := range some {
			expected += has[address]
		}
		if err := t.deleteAt(ctx, sqldb.Addressed{Addresses: some, Within: within}, expected); err != nil {
			return err
		}
	}
	return t.insert(ctx, putBack)
}

func (t *keylessTx) deleteAt(ctx context.Context, rows sqldb.Addressed, expected int) error {
	rows.Table = t.shape.table
	deleted, err := t.k.dialect.DeleteAt(ctx, t.base.conn, rows)
	if err == nil && deleted != expected {
		return &sqldb.Refusal{Message: "someone has just changed its copies, or a trigger, rule or policy keeps them; try again, or change that"}
	}
	return err
}

// canInsertAgain reports whether deleting a copy and inserting it again leaves no trace.
func (t *keylessTx) canInsertAgain(stored storedRow) bool {
	for i, c := range t.shape.table.Columns {
		if stored.cells[i] != nil && t.k.dialect.NeedsRespelling(c, stored.cells[i]) {
			return false
		}
	}
	return t.shape.table.Plain
}

// rowAsStored gives a row that inserts a copy again, with all its columns.
func (t *keylessTx) rowAsStored(stored storedRow) (*row, error) {
	r := &row{generated: true}
	if failure := t.base.encode(r, connector.Request{Record: t.base.record(stored.cells), Restore: true}); failure != nil {
		return nil, &sqldb.Refusal{Message: failure.Message}
	}
	return r, nil
}

// keepReferred fails the rows with a surplus copy that other rows refer to, since a delete could cascade to those.
func (t *keylessTx) keepReferred(ctx context.Context, rows []*keylessRow, results []connector.Result) error {
	rows = withSurplus(rows)
	if len(rows) == 0 {
		return nil
	}
	keep := func(refusal *sqldb.Refusal, stays func(storedRow) bool) {
		for _, r := range rows {
			if slices.ContainsFunc(r.surplus, stays) {
				results[r.index] = connector.Result{Failure: deleteFailure(refusal, r.fields)}
			}
		}
	}
	keys, unseen, err := t.base.visibleReferrers(ctx)
	if err != nil {
		return err
	}
	table := t.shape.table
	for _, key := range keys {
		// The key may point at columns that only an inheriting table has.
		if slices.Contains(table.ColumnsNamed(key.Targets), nil) {
			unseen = cmp.Or(unseen, t.base.unseenChildren(key))
			continue
		}
		referred, err := t.referredAddresses(ctx, key, rows)
		if err != nil {
			return fmt.Errorf("look for rows of %s that refer to it: %w", key.Child, err)
		}
		keep(referredToBy(key.Child), func(stored storedRow) bool { return referred[stored.address] })
	}
	if unseen != nil {
		keep(unseen, func(storedRow) bool { return true })
	}
	return nil
}

// referredAddresses locks the surplus copies of rows, and gives the addresses of those that a key refers to.
func (t *keylessTx) referredAddresses(ctx context.Context, key sqldb.ForeignKey, rows []*keylessRow) (map[sqldb.Cell]bool, error) {
	var surplus [][]sqldb.Cell
	for _, r := range rows {
		for _, stored := range r.surplus {
			surplus = append(surplus, stored.cells)
		}
	}
	if err := t.base.lockTargets(ctx, key, surplus); err != nil {
		return nil, err
	}
	table, within, referred := t.shape.table, t.shape.narrowest(rows), map[sqldb.Cell]bool{}
	query := fmt.Sprintf("SELECT %s FROM %s t WHERE (%s) AND (%s) IN (SELECT %s FROM %s c)", t.k.dialect.Address(table), table.SQL, within.SQL,
		sqldb.QuoteAll(table.Dialect, key.Targets), sqldb.QuoteAll(table.Dialect, key.Columns), key.Child)
	err := t.base.conn.Query(ctx, query, within.Args, func(found []sqldb.Cell) { referred[found[0]] = true })
	return referred, err
}
