package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/driverconn"
)

// Identity implements sqldb.Keyless.
func (d dialect) Identity(c *sqldb.Column, cell sqldb.Cell) string {
	_, isBlob := cell.([]byte)
	// Such a column converts nothing, so 1 is not 1.0.
	if isBlob || c.Verbatim || c.Kind == sqldb.Bytes {
		return fmt.Sprintf("%T %s", cell, sqldb.CellText(cell))
	}
	return d.Normal(c, cell)
}

// NeedsRespelling implements sqldb.Keyless.
func (dialect) NeedsRespelling(*sqldb.Column, sqldb.Cell) bool { return false }

// AsStored implements sqldb.Keyless.
func (dialect) AsStored(_ context.Context, _ sqldb.Conn, _ *sqldb.Table, _ *sqldb.Column, cells []sqldb.Cell) ([]sqldb.Cell, error) {
	return cells, nil
}

// Address implements sqldb.Keyless. It is the first name of the rowid that no column hides.
func (dialect) Address(table *sqldb.Table) string {
	for _, name := range []string{"rowid", "_rowid_", "oid"} {
		if !slices.ContainsFunc(table.Columns, func(c *sqldb.Column) bool { return strings.EqualFold(c.Name, name) }) {
			return "t." + name
		}
	}
	// This fails, where one of those names would give the column.
	return `t."columns hide all names of the rowid"`
}

// SharesAddresses implements sqldb.Keyless.
func (dialect) SharesAddresses() bool { return false }

// DeleteAt implements sqldb.Keyless.
func (d dialect) DeleteAt(ctx context.Context, c sqldb.Conn, rows sqldb.Addressed) (deleted int, err error) {
	statement := fmt.Sprintf("DELETE FROM %s AS t WHERE %s IN %s RETURNING 1", rows.Table.SQL, d.Address(rows.Table), driverconn.Values(1, len(rows.Addresses)))
	err = c.Query(ctx, statement, rows.Addresses, func([]sqldb.Cell) { deleted++ })
	return deleted, err
}
