package sqldest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/suggest"
)

// lockless is a dialect whose reads lock no rows.
type lockless struct {
	sqldb.Dialect
	traits sqldb.Traits
}

func (l *lockless) Traits() *sqldb.Traits { return &l.traits }

// inspect runs work in a transaction that only reads. Unlike Begin, it takes no lock and needs no unique index.
func (d *destination) inspect(ctx context.Context, work func(*tx) error) error {
	t := &tx{d: d}
	conn, err := d.acquire(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil {
			return err
		}
		for _, name := range d.env.Key {
			if table.Column(name) == nil {
				return fmt.Errorf("table %q has no column %q, which `key` names; did you mean %q?", table.Name, name, suggest.Nearest(name, sqldb.Names(table.Columns)))
			}
		}
		dialect := &lockless{table.Dialect, *table.Dialect.Traits()}
		dialect.traits.UpdateLock = ""
		t.table, t.key = new(*table), table.ColumnsNamed(d.env.Key)
		t.table.Dialect = dialect
		return sqldb.BeginInspect(ctx, conn, table)
	})
	if err != nil {
		return err
	}
	t.conn = conn
	err = work(t)
	if err != nil || conn.Exec(ctx, "ROLLBACK") != nil {
		conn.Close()
		return err
	}
	d.cache.markUsed()
	d.pool.Put(conn)
	return nil
}

// Compare implements connector.Comparer. A table that is not there has no rows.
func (d *destination) Compare(ctx context.Context, requests []connector.Request) (results []connector.Result, _ error) {
	err := d.inspect(ctx, func(t *tx) (err error) {
		results, err = t.serve("read", len(requests), func(results []connector.Result) error { return t.compareStored(ctx, requests, results) })
		return err
	})
	if isMissing(err) {
		return slices.Repeat([]connector.Result{{Done: true}}, len(requests)), nil
	}
	return results, err
}

func (t *tx) compareStored(ctx context.Context, requests []connector.Request, results []connector.Result) error {
	rows, err := t.fetchRequested(ctx, requests, results)
	if err != nil {
		return err
	}
	var found []*row
	for _, r := range rows {
		result := &results[r.index]
		switch {
		case r.refusal != nil || r.matches > 1:
			result.Failure = t.readFailure(r)
		case r.matches == 0 && t.table.HidesRows:
			result.Failure = item.Fail(item.Conflict, "this user sees no row with %s, but row security on table %q may be hiding it; "+
				"connect as a user who sees every row", r.describeKey(), t.table.Name)
		default:
			result.Failure = t.encodeAll(r, requests[r.index].Record)
		}
		if result.Failure == nil && r.matches == 1 {
			found = append(found, r)
		}
	}
	err = t.isolateRead(ctx, singly(found), func(rows []*row) error {
		for _, r := range rows {
			r.differing = nil
		}
		return t.compare(ctx, rows)
	})
	for _, r := range found {
		if r.refusal != nil {
			results[r.index].Failure = item.Fail(item.Rejected, "the table cannot take the record: %s", r.refusal)
			continue
		}
		results[r.index].Record, results[r.index].Differing = t.unconfirmedFields(r), r.differing
	}
	return err
}

// encodeAll fills in a cell for every field of a record. That includes the key, since a collation may find a row under another spelling.
func (t *tx) encodeAll(r *row, record item.Object) *item.Failure {
	r.generated = true // notAsSent then compares the key too.
	r.columns, r.cells = make([]*sqldb.Column, 0, len(record)), make([]sqldb.Cell, 0, len(record))
	for _, c := range t.table.Columns {
		v, given := record[c.Name]
		if !given {
			continue
		}
		var cell sqldb.Cell
		var err error
		if slices.Contains(t.key, c) {
			cell, err = c.EncodeKey(v)
		} else {
			cell, err = c.Encode(v, false)
		}
		if err != nil {
			return rejected(err)
		}
		r.columns, r.cells = append(r.columns, c), append(r.cells, cell)
	}
	if len(r.columns) < len(record) {
		return t.checkFields(slices.Sorted(maps.Keys(record)))
	}
	return nil
}

// unconfirmedFields decodes a stored row's key, and the columns that differ or were not compared.
func (t *tx) unconfirmedFields(r *row) item.Object {
	fields, compared := item.Object{}, r.columns
	for i, c := range t.table.Columns {
		confirmed := len(compared) > 0 && compared[0] == c
		if confirmed {
			compared = compared[1:]
		}
		if !confirmed || slices.Contains(t.key, c) || slices.Contains(r.differing, c.Name) {
			fields[c.Name] = c.Decode(r.stored[i], sqldb.Restorable)
		}
	}
	return fields
}

// List implements connector.Lister.
func (d *destination) List(ctx context.Context, each func(key item.Object) error) error {
	err := d.inspect(ctx, func(t *tx) error {
		if t.table.HidesRows {
			return connector.NotListable("row security on table %q may hide rows from this user", t.table.Name)
		}
		query := sqldb.Query{SQL: "SELECT " + sqldb.SelectList("t", t.key) + " FROM " + t.table.SQL + " t"}
		return t.conn.Stream(ctx, query, func([]*sqldb.Column) error { return nil }, func(cells []sqldb.Cell) error {
			key := make(item.Object, len(cells))
			for i, c := range t.key {
				key[c.Name] = c.Decode(cells[i], sqldb.Restorable)
			}
			return each(key)
		})
	})
	if isMissing(err) {
		return sqldb.Classified(fmt.Errorf("%s has no table %q", d.target.Address, d.config.Table), fs.ErrNotExist)
	}
	return err
}
