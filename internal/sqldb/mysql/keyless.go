package mysql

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
	if c.Kind == sqldb.JSON && c.Verbatim {
		return sqldb.CellText(cell)
	}
	return d.Normal(c, cell)
}

// NeedsRespelling implements sqldb.Keyless. MySQL's JSON drops repeated names, and changes the last digit of some fractions.
func (dialect) NeedsRespelling(c *sqldb.Column, _ sqldb.Cell) bool {
	return c.Kind == sqldb.JSON && !c.Verbatim
}

// AsStored implements sqldb.Keyless. It has no derived table, which could cut a long document.
func (dialect) AsStored(ctx context.Context, conn sqldb.Conn, _ *sqldb.Table, _ *sqldb.Column, cells []sqldb.Cell) (stored []sqldb.Cell, _ error) {
	casts := strings.Repeat(", CAST(CONCAT(?) AS JSON)", len(cells))
	err := conn.Query(ctx, "SELECT "+casts[len(", "):], cells, func(row []sqldb.Cell) { stored = slices.Clone(row) })
	return stored, err
}

// Address implements sqldb.Keyless. InnoDB shows no row id, so it is a digest of all columns.
// It does not name the table, since MariaDB takes no alias in a DELETE with a LIMIT.
func (dialect) Address(table *sqldb.Table) string {
	return "SHA2(CONCAT_WS(',', " + sqldb.List(table.Columns, ", ", func(c *sqldb.Column, _ int) string {
		value := c.SQL()
		switch {
		case c.Kind == sqldb.Float:
			// A FLOAT would print with only six digits.
			value = "(" + value + " + 0e0)"
		case c.Kind == sqldb.JSON, (c.Kind == sqldb.Text || c.Kind == sqldb.Bytes) && (c.Size == 0 || c.Size > 4096):
			// CONCAT_WS gives NULL past max_allowed_packet.
			value = "SHA2(" + value + ", 256)"
		}
		return "IFNULL(HEX(CONCAT(" + value + ")), 'null')"
	}) + "), 256)"
}

// SharesAddresses implements sqldb.Keyless.
func (dialect) SharesAddresses() bool { return true }

// DeleteAt implements sqldb.Keyless.
func (d dialect) DeleteAt(ctx context.Context, on sqldb.Conn, rows sqldb.Addressed) (deleted int, err error) {
	statement := fmt.Sprintf("DELETE FROM %s WHERE (%s) AND %s IN %s", rows.Table.SQL, rows.Within.SQL, d.Address(rows.Table), driverconn.Values(1, len(rows.Addresses)))
	if rows.Limit > 0 {
		statement += fmt.Sprint(" LIMIT ", rows.Limit)
	}
	c := on.(*conn)
	err = c.Prepare(ctx, statement, func(stmt driverconn.Statement) error {
		result, err := stmt.ExecContext(ctx, driverconn.Args(slices.Concat(rows.Within.Args, rows.Addresses)))
		if err != nil {
			return c.Wrap(ctx, err)
		}
		affected, err := result.RowsAffected()
		deleted = int(affected)
		return err
	})
	return deleted, err
}
