package binlog

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

// An image is a row before or after a change. It lacks some columns unless binlog_row_image is FULL.
type image struct {
	values  []any
	skipped []int
}

func (m image) has(column int) bool { return m.values != nil && !slices.Contains(m.skipped, column) }

// rows is called by the parser in place of its own decoding, so that the rows of other tables cost nothing.
func (r *reader) rows(e *replication.RowsEvent, data []byte) error {
	start, err := e.DecodeHeader(data)
	if err != nil {
		// MariaDB may end a statement with an event that is of no table.
		if e.Table == nil && e.ColumnCount == 0 {
			return nil
		}
		return err
	}
	t := r.tables.find(string(e.Table.Schema), string(e.Table.Table))
	if t == nil || len(t.keys) == 0 && len(t.descendants) == 0 {
		return nil
	}
	fits := t.fits(e.Table)
	if (!fits || len(e.Table.ColumnType) != len(t.columns)) && !r.old() && !bytes.Equal(t.settledTypes, e.Table.ColumnType) {
		t.settledTypes = bytes.Clone(e.Table.ColumnType)
		r.doubted = append(r.doubted, t)
	}
	// The parser calls a partial update of JSON unknown.
	inserts, deletes := e.Type() == replication.EnumRowsEventTypeInsert, e.Type() == replication.EnumRowsEventTypeDelete
	if deletes || t.versioned && !inserts {
		r.changeWhole(t.onDelete)
	}
	if len(t.keys) == 0 && (inserts || deletes || len(t.onUpdate) == 0) {
		return nil
	}
	if !fits || decode(e, start, data) != nil {
		r.changeWhole(t.indexes())
		if !inserts && !deletes {
			r.changeWhole(t.descendants)
		}
		return nil
	}
	at := func(i int) image { return image{e.Rows[i], e.SkippedColumns[i]} }
	for i := 0; i < len(e.Rows); i++ {
		switch {
		case inserts:
			r.row(t, image{}, at(i))
		case deletes:
			r.row(t, at(i), image{})
		default:
			r.row(t, at(i), at(i+1))
			i++
		}
	}
	e.Rows, e.SkippedColumns = nil, nil
	return nil
}

func decode(e *replication.RowsEvent, start int, data []byte) error {
	partial := e.Type() == replication.EnumRowsEventTypeUnknown
	if !partial && bytes.IndexByte(e.Table.ColumnType, protocol.MYSQL_TYPE_JSON) >= 0 {
		// JSON is framed as a BLOB is, and the parser does not look into those.
		plain := *e.Table
		plain.ColumnType = bytes.ReplaceAll(plain.ColumnType, []byte{protocol.MYSQL_TYPE_JSON}, []byte{protocol.MYSQL_TYPE_BLOB})
		e.Table = &plain
	}
	if start == len(data) {
		return fmt.Errorf("a row of %s has no columns in the log", e.Table.Table)
	}
	return e.DecodeData(start, data)
}

// row takes an empty image for the side that an insert or a delete does not have.
func (r *reader) row(t *table, before, after image) {
	for _, k := range t.keys {
		var old, now []sqldb.Cell
		if before.values != nil {
			old = k.cells(before, image{})
		}
		if after.values != nil {
			now = k.cells(after, before)
		}
		if before.values != nil && (old == nil || !slices.Equal(old, now)) {
			r.changes.Add(changelog.Change{Table: k.index, Key: old, Removed: true})
		}
		if after.values != nil {
			r.changes.Add(changelog.Change{Table: k.index, Key: now})
		}
	}
	if before.values == nil {
		return
	}
	for column, reached := range t.onUpdate {
		if after.has(column) && (!before.has(column) || !reflect.DeepEqual(before.values[column], after.values[column])) {
			r.changeWhole(reached)
		}
	}
}

// cells returns nil if the row does not tell its key. An update leaves out the columns that it has not set, which before then has.
func (k key) cells(row, before image) []sqldb.Cell {
	cells := make([]sqldb.Cell, len(k.parts))
	for i, part := range k.parts {
		var value any
		if row.has(part.column) {
			value = row.values[part.column]
		} else if before.has(part.column) && !part.computed {
			value = before.values[part.column]
		}
		if value == nil {
			return nil
		}
		text, ok := part.text(value)
		if !ok {
			return nil
		}
		cells[i] = text
	}
	return cells
}

// settleDoubts returns ErrReopen if a doubted table was altered with no statement in the log. Else its other columns are hidden ones.
func (r *reader) settleDoubts(ctx context.Context) error {
	if len(r.doubted) == 0 {
		return nil
	}
	conn, _, err := r.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	catalog := sqldb.NewCatalog(ctx, conn)
	for _, t := range r.doubted {
		if columns := readColumns(catalog, t); catalog.Err == nil && !slices.Equal(columns, t.columns) {
			return fmt.Errorf("%s was altered: %w", t.sql(), changelog.ErrReopen)
		}
	}
	r.doubted = nil
	return catalog.Err
}
