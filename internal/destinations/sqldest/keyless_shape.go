package sqldest

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A shape tells which rows of a table with no key are equal: those that are identical in its columns.
type shape struct {
	k     *keyless
	table *sqldb.Table
	// columns are all but those that the database fills.
	columns []*sqldb.Column
}

// A keylessRow is one request. It has a cell for each column of the shape.
type keylessRow struct {
	*row
	fields item.Object
	// id is the same for equal rows.
	id item.Hash
	// unfit says why the row cannot be written, although the table may hold it.
	unfit *item.Failure

	// want is the number of copies to leave, and surplus the rows to delete for that.
	want    int
	surplus []storedRow
}

func (k *keyless) shapeOf(table *sqldb.Table) shape {
	return shape{k: k, table: table, columns: k.d.unfilledColumns(table)}
}

func (d *destination) unfilledColumns(table *sqldb.Table) []*sqldb.Column {
	filled := func(c *sqldb.Column) bool { return c.Computed || slices.Contains(d.config.Filled, c.Name) }
	return slices.DeleteFunc(slices.Clone(table.Columns), filled)
}

// encodeAll returns a row for each key that the table could have, and reports the others.
func (s shape) encodeAll(keys []item.Object, fail func(i int, failure *item.Failure)) (rows []*keylessRow) {
	encoder := &tx{d: s.k.d, table: s.table}
	for i, key := range keys {
		r := &keylessRow{row: &row{index: i, generated: true}, fields: rowIn(key)}
		whole, failure := s.complete(r.fields)
		if failure == nil {
			r.unfit = encoder.encode(r.row, connector.Request{Record: whole})
		}
		// List gives stored values, which need not pass the checks for new ones.
		if r.unfit != nil && encoder.encode(r.row, connector.Request{Record: whole, Restore: true}) != nil {
			failure = r.unfit
		}
		if failure != nil {
			fail(i, failure)
			continue
		}
		rows = append(rows, r)
	}
	return rows
}

// complete gives null to the columns that a row lacks.
func (s shape) complete(fields item.Object) (item.Object, *item.Failure) {
	for _, c := range s.table.Columns {
		_, given := fields[c.Name]
		if finding := s.k.columnFinding(c, given); finding != "" {
			return nil, rejected(errors.New(finding))
		}
		if !given && slices.Contains(s.columns, c) {
			fields = maps.Collect(maps.All(fields))
			fields[c.Name] = nil
		}
	}
	return fields, nil
}

// idOf hashes the cells of a row. It passes over NULLs, so that a row keeps its id when the table gets another column.
func (s shape) idOf(cells []sqldb.Cell) item.Hash {
	text := make([]byte, 0, 256)
	for i, c := range s.columns {
		if cells[i] == nil {
			continue
		}
		for _, part := range [...]string{c.Name, s.k.dialect.Identity(c, cells[i])} {
			text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
		}
	}
	return item.HashText(string(text))
}

func (s shape) needsRespelling(r *row, at int) bool {
	return r.cells[at] != nil && s.k.dialect.NeedsRespelling(s.columns[at], r.cells[at])
}

// needsServer reports whether only the server knows how it would store some cell of a row.
func (s shape) needsServer(r *keylessRow) bool {
	for at := range s.columns {
		if s.needsRespelling(r.row, at) {
			return true
		}
	}
	return false
}

// identify sets the id of each row, or its refusal. t may be nil if no row needsServer.
func (s shape) identify(ctx context.Context, t *tx, rows []*keylessRow) error {
	var asked []*row
	for _, r := range rows {
		r.stored = r.cells
		if s.needsServer(r) {
			r.stored, asked = slices.Clone(r.cells), append(asked, r.row)
		}
	}
	if len(asked) > 0 {
		for _, some := range t.statements(asked) {
			if err := t.isolateRead(ctx, singly(some), func(rows []*row) error { return s.respell(ctx, t.conn, rows) }); err != nil {
				return err
			}
		}
	}
	for _, r := range rows {
		r.id = s.idOf(r.stored)
	}
	return nil
}

// respell sets stored to the cells as the server would print them.
func (s shape) respell(ctx context.Context, conn sqldb.Conn, rows []*row) error {
	for at, c := range s.columns {
		asked := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !s.needsRespelling(r, at) })
		if len(asked) == 0 {
			continue
		}
		cells, err := s.k.dialect.AsStored(ctx, conn, s.table, c, sqldb.Map(asked, func(r *row) sqldb.Cell { return r.cells[at] }))
		if err != nil {
			return err
		}
		for i, r := range asked {
			r.stored[at] = cells[i]
		}
	}
	return nil
}

// unreadable is the failure of a row with a value that identify found the server to refuse, or nil.
func (r *keylessRow) unreadable() *item.Failure {
	if r.refusal == nil {
		return nil
	}
	return item.Fail(item.Rejected, "the table cannot take the row %s: %s", item.Preview(r.fields), r.refusal)
}
