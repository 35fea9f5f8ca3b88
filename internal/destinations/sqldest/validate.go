package sqldest

import (
	"context"
	"maps"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (d *destination) Validate(ctx context.Context, requests []connector.Request, unknown func(any) bool) ([]*item.Failure, error) {
	table, err := d.known(ctx)
	if err != nil {
		return nil, err
	}
	t := &tx{d: d, table: table, key: columnsOf(table, d.env.Key)}
	failures := make([]*item.Failure, len(requests))
	for i, request := range requests {
		given := request.Record
		request.Record = maps.Clone(given)
		maps.DeleteFunc(request.Record, func(name string, v any) bool { return unknown(v) && table.Column(name) != nil })
		// The key has been vetted by Canonical.
		if failures[i] = t.encode(&row{assign: true}, request); failures[i] == nil {
			failures[i] = nullIn(table, given, request.Current == nil && !d.env.Owned)
		}
	}
	return failures, nil
}

// nullIn finds a column that would be null and may not be. A trigger might fill it.
func nullIn(table *sqldb.Table, record item.Object, inserts bool) *item.Failure {
	for _, c := range table.Columns {
		v, given := record[c.Name]
		if c.NotNull && v == nil && !table.Triggers && !c.Computed && !c.Counter && c.Sequence == "" && c.Kind != sqldb.JSON && !c.Filled && (given || inserts) {
			return item.Fail(item.Rejected, "column %q is null, which the table does not allow", c.Name)
		}
	}
	return nil
}
