package sqlsource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// keysPerQuery bounds one read by key.
const keysPerQuery = 1000

// A Keyed source has an item for each row of one table, whose identity comes from some of its columns. It reads single rows by those.
type Keyed struct {
	Target sqldb.Target
	Table  string
	Key    []string

	source *source
	// described is nil until Describe.
	described *sqldb.Table
	key       []*sqldb.Column
	decoder   *rowDecoder
}

// KeyedOf gives nil, and says why, unless a migration's source is such. It does no I/O.
func KeyedOf(m *definition.Migration) (_ *Keyed, why string, _ error) {
	config, isSQL := m.Source.Connector.Config.(*Config)
	key := m.IdentityFields()
	switch {
	case !isSQL:
		return nil, "", nil
	case config.Table == "":
		return nil, "its source is a query", nil
	case config.Keyless:
		return nil, "its table has no key", nil
	case m.Children != nil || m.Each != nil || len(m.Join) > 0:
		return nil, "its items are not the rows of one table", nil
	case m.Ordered != nil || m.Incremental != nil:
		return nil, "it is `ordered` or `incremental`", nil
	case config.RowSecurity:
		return nil, "row security may show and hide its rows with no change to them", nil
	case len(key) == 0:
		return nil, "its identity is not made of columns", nil
	case slices.ContainsFunc(key, func(column string) bool { return !m.Identity.Keeps(column) }):
		// Reading one of those rows would miss the other, whose record would be overwritten or pruned.
		return nil, "its identity may be the same for rows that differ in " + strings.Join(key, ", ") + "; the log takes one such as .a or [.a, .b]", nil
	}
	built, err := m.Input().Open()
	if err != nil {
		return nil, "", err
	}
	s := built.(*source)
	return &Keyed{Target: s.target, Table: config.Table, Key: key, source: s}, "", nil
}

// Snapshot gives a connection that sees the source's database as it is now. The caller closes it.
func (k *Keyed) Snapshot(ctx context.Context) (sqldb.Conn, error) {
	return k.Target.Dialect.(sqldb.Snapshotter).Snapshot(ctx, k.Target, readAccess)
}

// Describe reads the table's columns. It must come before the methods below, and again once those have changed.
func (k *Keyed) Describe(ctx context.Context, conn sqldb.Conn) error {
	table, err := conn.Describe(ctx, k.Table)
	if err != nil {
		return fmt.Errorf("read %s: %w", k.source.name, err)
	}
	key := table.ColumnsNamed(k.Key)
	if slices.Contains(key, nil) {
		return retry.UnlessTransient(fmt.Errorf("%s lacks one of the columns %s, which its identity reads", k.source.name, strings.Join(k.Key, ", ")))
	}
	k.described, k.key, k.decoder = table, key, k.source.newRowDecoder(key)
	return nil
}

// Fields gives the cells of a key as a row has them.
func (k *Keyed) Fields(key []sqldb.Cell) item.Object { return k.decoder.next(key).Value.(item.Object) }

// Lookup gives the cells by which Read finds the row that a query or a log has given this key for, or nil if it could not.
func (k *Keyed) Lookup(key []sqldb.Cell) []sqldb.Cell { return sqldb.ReadKey(k.key, key) }

// LookupItem is Lookup for a row's item.
func (k *Keyed) LookupItem(fields item.Object) []sqldb.Cell {
	key, _ := sqldb.EncodeKey(k.key, fields)
	return key
}

// Read emits the rows that have these keys, on a connection that Snapshot has given.
func (k *Keyed) Read(ctx context.Context, conn sqldb.Conn, keys [][]sqldb.Cell, emit func(connector.Row) error) error {
	table := k.described
	rows := k.source.newRowDecoder(table.Columns)
	limited := strings.Join(sqldb.Map(table.Columns, table.Dialect.SelectLimited), ", ")
	columns := sqldb.List(table.Columns, ", ", func(c *sqldb.Column, _ int) string { return "t." + c.SQL() })
	for some := range slices.Chunk(keys, keysPerQuery) {
		from, args := conn.Join(table, k.key, some)
		query := sqldb.Query{
			SQL:  fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s) found", limited, columns, from),
			Args: args, AllRows: !table.RowSecurity || table.HidesRows,
		}
		err := conn.Stream(ctx, query, func([]*sqldb.Column) error { return nil }, func(cells []sqldb.Cell) error { return emit(rows.next(cells)) })
		if err != nil {
			return fmt.Errorf("read %s: %w", k.source.name, err)
		}
	}
	return nil
}
