package sqldest

import (
	"context"
	"maps"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (d *destination) Validate(ctx context.Context, requests []connector.Request, unknown func(any) bool) ([]*item.Failure, error) {
	table, err := d.lastTable(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{d: d, table: table, key: table.ColumnsNamed(d.env.Key)}
	failures := make([]*item.Failure, len(requests))
	for i, request := range requests {
		given := request.Record
		request.Record = maps.Clone(given)
		maps.DeleteFunc(request.Record, func(name string, v any) bool { return unknown(v) && table.Column(name) != nil })
		// Canonical has checked the key, so encode need not.
		failures[i] = t.encode(&row{generated: true}, request)
		if failures[i] == nil {
			failures[i] = checkNulls(table, given, request.Current == nil && !d.env.Owned)
		}
	}
	return failures, nil
}

// checkNulls fails for a NOT NULL column that would be null.
func checkNulls(table *sqldb.Table, record item.Object, inserts bool) *item.Failure {
	if table.Triggers {
		// A trigger might fill the column.
		return nil
	}
	for _, c := range table.Columns {
		v, given := record[c.Name]
		isNull := v == nil && (given || inserts)
		mayBeFilled := c.HasDefault || c.Computed || isNumbered(c) || c.Kind == sqldb.JSON
		if c.NotNull && isNull && !mayBeFilled {
			return item.Fail(item.Rejected, "column %q is null, which the table does not allow", c.Name)
		}
	}
	return nil
}
