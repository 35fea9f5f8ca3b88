package sqldest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// addressesAtOnce is the most addresses in one statement.
const addressesAtOnce = 8000

// chooseSurplus picks the copies that are to go, where some stay. It matters which only if they differ in
// columns that the database fills, and some are not jetferry's. Those were there first, so they have the lower numbers.
func (t *keylessTx) chooseSurplus(r *keylessRow, someAreOthers bool) *item.Failure {
	copies := slices.Clone(t.found[r.id])
	counter := slices.IndexFunc(t.shape.table.Columns, func(c *sqldb.Column) bool { return isNumbered(c) && !slices.Contains(t.shape.columns, c) })
	differs := func(other storedRow) bool { return sqldb.ExactText(other.cells) != sqldb.ExactText(copies[0].cells) }
	if counter >= 0 {
		number := func(stored storedRow) int64 {
			n, _ := strconv.ParseInt(sqldb.CellText(stored.cells[counter]), 10, 64) // A row with none comes first.
			return n
		}
		slices.SortFunc(copies, func(a, b storedRow) int { return cmp.Compare(number(a), number(b)) })
	} else if someAreOthers && slices.ContainsFunc(copies, differs) {
		return item.Fail(item.Conflict, "the row %s has %d copies that differ only under `filled`, and nothing tells jetferry's from those that were there before; "+
			"delete all but %d by hand, or add --force to delete any", item.Preview(r.fields), len(copies), r.want)
	}
	r.surplus = copies[r.want:]
	return nil
}

// deleteSurplus deletes the surplus of all rows together.
func (t *keylessTx) deleteSurplus(ctx context.Context, rows []*keylessRow) error {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *keylessRow) bool { return len(r.surplus) == 0 })
	if len(rows) == 0 {
		return nil
	}
	var addresses []sqldb.Cell
	var putBack []*row
	// has counts the copies at each address, and goes those that are to go. They differ only where addresses are shared.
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
			case t.shape.table.Plain:
				// A limit takes a scan for each row. No trigger sees that all copies go and some come back.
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
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *keylessRow) bool { return len(r.surplus) == 0 })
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
	all, table := func(storedRow) bool { return true }, t.shape.table
	keys, err := t.base.conn.Referrers(ctx, table)
	if hidden, ok := errors.AsType[*sqldb.HiddenKeys](err); ok {
		keep(&sqldb.Refusal{Message: hidden.Error(), Cause: sqldb.HiddenReference}, all)
		return nil
	} else if err != nil {
		return err
	}
	for _, key := range keys {
		if key.Hidden || slices.Contains(table.ColumnsNamed(key.Targets), nil) {
			// Otherwise the database itself refuses the delete of a parent.
			if key.Cascades || table.ChecksOff {
				keep(&sqldb.Refusal{Cause: sqldb.HiddenReference, Message: "rows of " + key.Child + " may refer to it, and this user cannot tell; connect as one who may SELECT them all"}, all)
			}
			continue
		}
		within, referred := t.shape.narrowest(rows), map[sqldb.Cell]bool{}
		query := fmt.Sprintf("SELECT %s FROM %s t WHERE (%s) AND (%s) IN (SELECT %s FROM %s c)", t.k.dialect.Address(table), table.SQL, within.SQL,
			sqldb.QuoteAll(table.Dialect, key.Targets), sqldb.QuoteAll(table.Dialect, key.Columns), key.Child)
		if err := t.base.conn.Query(ctx, query, within.Args, func(found []sqldb.Cell) { referred[found[0]] = true }); err != nil {
			return fmt.Errorf("look for rows of %s that refer to it: %w", key.Child, err)
		}
		keep(referredToBy(key.Child), func(stored storedRow) bool { return referred[stored.address] })
	}
	return nil
}
