package sqldest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (d *destination) Validate(ctx context.Context, requests []connector.Request, unknown func(any) bool) ([]*item.Failure, error) {
	table, err := d.lastTable(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{d: d, table: table, key: table.ColumnsNamed(d.env.Key)}
	failures := make([]*item.Failure, len(requests))
	var toRoute []*row
	for i, request := range requests {
		known := request
		known.Record = maps.Clone(request.Record)
		maps.DeleteFunc(known.Record, func(name string, v any) bool { return unknown(v) && table.Column(name) != nil })
		// Canonical has checked the key, so encode need not.
		r := &row{index: i, generated: true}
		failures[i] = t.encode(r, known)
		if failures[i] == nil {
			failures[i] = d.checkNulls(table, request)
		}
		if failures[i] == nil && showsPartition(table, r) {
			r.cells, r.columns = sqldb.Map(table.PartitionKey, r.cell), table.PartitionKey
			toRoute = append(toRoute, r)
		}
	}
	for _, some := range t.statements(toRoute) {
		if err := d.checkPartitions(ctx, table, some, failures); err != nil {
			return nil, err
		}
	}
	return failures, nil
}

// checkNulls fails for a NOT NULL column that would be null.
func (d *destination) checkNulls(table *sqldb.Table, request connector.Request) *item.Failure {
	// Under `owned` nothing is read, so a write may be either.
	mayInsert, mayUpdate := request.Current == nil, request.Current != nil || d.env.Owned
	for _, c := range table.Columns {
		v, given := request.Record[c.Name]
		isNull := v == nil && (given || !mayUpdate)
		mayBeFilled := c.HasDefault || c.Computed || isNumbered(c) || c.Kind == sqldb.JSON
		if c.NotNull && isNull && !mayBeFilled && !triggerMayFill(table, c, mayInsert, mayUpdate) {
			return item.Fail(item.Rejected, "column %q is null, which the table does not allow", c.Name)
		}
	}
	return nil
}

// triggerMayFill reports whether a trigger on one of these events may set a column before its constraints are checked.
func triggerMayFill(table *sqldb.Table, c *sqldb.Column, onInsert, onUpdate bool) bool {
	return slices.ContainsFunc(table.TriggerList, func(t sqldb.Trigger) bool {
		fires := t.OnInsert && onInsert || t.OnUpdate && onUpdate
		return fires && t.Before && (t.Opaque || t.Mentions(c.Name))
	})
}

// showsPartition reports whether the table is partitioned, and the row has the final value of each column that decides where it goes.
func showsPartition(table *sqldb.Table, r *row) bool {
	open := func(c *sqldb.Column) bool {
		return !slices.Contains(r.columns, c) || triggerMayFill(table, c, true, true)
	}
	return len(table.PartitionKey) > 0 && !slices.ContainsFunc(table.PartitionKey, open)
}

// checkPartitions sets the failure of the rows that fit no partition. Their cells are those of the table's PartitionKey.
func (d *destination) checkPartitions(ctx context.Context, table *sqldb.Table, rows []*row, failures []*item.Failure) error {
	var unrouted []int
	err := d.inRead(ctx, func(conn sqldb.Conn, _ *sqldb.Table) (err error) {
		if router, ok := conn.(sqldb.Router); ok {
			unrouted, err = router.Unrouted(ctx, table, sqldb.Map(rows, func(r *row) []sqldb.Cell { return r.cells }))
		}
		return err
	})
	if refusal, refused := errors.AsType[*sqldb.Refusal](err); refused && len(rows) == 1 {
		failures[rows[0].index] = item.Fail(item.Rejected, "%s: %s", describeCells(sqldb.Names(table.PartitionKey), rows[0].cells), refusal)
		return nil
	} else if refused {
		return retry.InHalves(rows, func(half []*row) error { return d.checkPartitions(ctx, table, half, failures) })
	}
	for _, i := range unrouted {
		failures[rows[i].index] = item.Fail(item.Rejected, "table %q has no partition for %s; add one",
			table.Name, describeCells(sqldb.Names(table.PartitionKey), rows[i].cells))
	}
	return err
}
