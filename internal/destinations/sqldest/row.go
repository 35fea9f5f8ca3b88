package sqldest

import (
	"cmp"
	"math"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A row is one request on its way through the statements of a transaction.
type row struct {
	// index is the position of its request.
	index int
	// The row is found by having key in the columns by. key is nil until the database has assigned it.
	by  []*sqldb.Column
	key []sqldb.Cell

	// columns and cells are what is written, and unset lists the columns that an update sets to their defaults.
	columns []*sqldb.Column
	cells   []sqldb.Cell
	unset   []*sqldb.Column
	exists  bool
	// current is the row as Read gave it in this transaction, if it did.
	current item.Object
	// generated says that the database is to assign the key.
	generated bool
	// wantStored says that the result must have the row as it is stored.
	wantStored bool

	// after lists the rows of the batch that must be handled first, and cycle those that
	// can be handled only together with this one.
	after []*row
	cycle []*row

	// leaving counts the references that do not keep the row from being deleted.
	leaving connector.Leaving

	// before is the whole row before the write, where that is needed. stored is what was read last.
	before, stored []sqldb.Cell
	// predicted says that the row was copied, and is stored as it was sent except for converted.
	predicted bool
	converted []connector.Field
	// matches counts the rows that the last read found.
	matches int
	// unlocked says that row security kept the row from being locked.
	unlocked bool
	// skipped says that the update may not have reached the row.
	skipped bool
	// differing names the columns that are not stored as they were sent.
	differing []string

	refusal *sqldb.Refusal
	// swapFailure says why the row could not swap its unique values with others, if it had to.
	swapFailure string
}

// cell returns what the row writes to a column, or else what it is found by.
func (r *row) cell(column *sqldb.Column) sqldb.Cell {
	if i := slices.Index(r.columns, column); i >= 0 {
		return r.cells[i]
	}
	if i := slices.Index(r.by, column); i >= 0 && r.key != nil {
		return r.key[i]
	}
	return nil
}

func (r *row) size() (cells, bytes int) {
	return len(r.cells) + len(r.key), sqldb.ByteSize(r.cells) + sqldb.ByteSize(r.key)
}

// alike reports whether one statement can serve both rows.
func (r *row) alike(other *row) bool {
	return r.exists == other.exists && r.generated == other.generated && slices.Equal(r.columns, other.columns) &&
		slices.Equal(r.unset, other.unset) && slices.Equal(r.by, other.by)
}

const (
	// maxArgs stays within SQLite's 32,766 arguments.
	maxArgs  = 30_000
	maxBytes = 2 << 20
	// argBytes is the most that an argument adds to a packet beside its value, in the statement's text or on the wire.
	argBytes = 48
)

func (t *tx) fitsStatement(args, bytes int) bool {
	return args <= maxArgs && bytes <= maxBytes && bytes+args*argBytes <= cmp.Or(t.table.MaxRow, math.MaxInt)
}

// statements cuts rows into runs that are alike and fit one statement.
func (t *tx) statements(rows []*row) (runs [][]*row) {
	maxRows := cmp.Or(t.traits().MaxRows, len(rows))
	start, args, total := 0, 0, 0
	for i, r := range rows {
		cells, bytes := r.size()
		args, total = args+cells, total+bytes
		full := i-start == maxRows || !t.fitsStatement(args, total)
		if i > start && (full || !r.alike(rows[start])) {
			runs = append(runs, rows[start:i])
			start, args, total = i, cells, bytes
		}
	}
	if start < len(rows) {
		runs = append(runs, rows[start:])
	}
	return runs
}

func keysOf(rows []*row) [][]sqldb.Cell {
	return sqldb.Map(rows, func(r *row) []sqldb.Cell { return r.key })
}

// forStatement returns rows that are alike in the form that a sqldb.Conn takes.
func (t *tx) forStatement(rows []*row) sqldb.Rows {
	all := sqldb.Rows{
		Table: t.table, Key: t.key, Columns: rows[0].columns, Unset: rows[0].unset, WantStored: !t.d.env.Owned,
		Cells: sqldb.Map(rows, func(r *row) []sqldb.Cell { return r.cells }),
	}
	if !rows[0].generated {
		all.Keys = keysOf(rows)
	}
	return all
}
