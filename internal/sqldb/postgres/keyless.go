package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Identity implements sqldb.Keyless.
func (d dialect) Identity(c *sqldb.Column, cell sqldb.Cell) string {
	text := sqldb.CellText(cell)
	switch {
	case c.Kind == sqldb.JSON, c.Kind == sqldb.Array && !c.Leaf().Scaled && !c.Leaf().Padded, text == "NaN", strings.HasSuffix(text, "Infinity"):
		return text
	case c.Kind == sqldb.Decimal && !c.Scaled:
		return d.Normal(c, cell) + " " + strconv.Itoa(displayScale(text))
	case c.Kind == sqldb.Float && strings.HasPrefix(text, "-"):
		// This keeps -0 apart from 0.
		return "-" + d.Normal(c, cell)
	}
	return d.Normal(c, cell)
}

// displayScale is how many digits after the point a numeric with no modifier keeps of a number.
func displayScale(number string) int {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := strconv.Atoi(exponent) // None is 0.
	return max(0, len(fraction)-shift)
}

// NeedsRespelling implements sqldb.Keyless.
func (dialect) NeedsRespelling(c *sqldb.Column, cell sqldb.Cell) bool {
	switch c.Kind {
	case sqldb.JSON:
		return !c.Verbatim
	case sqldb.Other:
		isEnum := c.OwnClass == sqldb.ClassText
		return !isEnum
	}
	return c.Kind == sqldb.Array || c.HoldsDates() && !isNearDate(sqldb.CellText(cell))
}

// AsStored implements sqldb.Keyless. An insert takes a time with no offset in the server's zone, and a read prints it in UTC.
func (dialect) AsStored(ctx context.Context, conn sqldb.Conn, table *sqldb.Table, c *sqldb.Column, cells []sqldb.Cell) ([]sqldb.Cell, error) {
	if table.Zone != "" && c.Kind != sqldb.JSON {
		err := conn.InServerZone(ctx, table, func() (err error) {
			cells, err = conn.Respell(ctx, c, cells)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return conn.Respell(ctx, c, cells)
}

// Address implements sqldb.Keyless. Partitions repeat each other's ctids, and a later row may get that of a deleted one.
func (dialect) Address(*sqldb.Table) string { return "concat_ws(' ', t.ctid, t.tableoid, t.xmin)" }

// SharesAddresses implements sqldb.Keyless.
func (dialect) SharesAddresses() bool { return false }

// DeleteAt implements sqldb.Keyless.
func (d dialect) DeleteAt(ctx context.Context, c sqldb.Conn, rows sqldb.Addressed) (int, error) {
	ctids := sqldb.Map(rows.Addresses, func(address sqldb.Cell) sqldb.Cell {
		ctid, _, _ := strings.Cut(sqldb.CellText(address), " ")
		return ctid
	})
	statement := fmt.Sprintf("DELETE FROM %s t WHERE t.ctid = ANY ($1::text[]::tid[]) AND %s = ANY ($2::text[])", rows.Table.SQL, d.Address(rows.Table))
	return c.(*conn).change(ctx, statement, []sqldb.Cell{ctids, rows.Addresses})
}
