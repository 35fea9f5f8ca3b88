package sqldb

import "context"

// A Keyless is a Dialect that can tell apart and delete the rows of a table with no key.
type Keyless interface {
	// Identity returns the same text for two cells, each from Encode or from the table, exactly when the column
	// stores them alike. Unlike Normal, it tells 1.0 from 1.00 where the column does. The cell is not NULL.
	Identity(c *Column, cell Cell) string
	// NeedsRespelling reports whether a cell from Encode must pass through AsStored before Identity.
	NeedsRespelling(c *Column, cell Cell) bool
	// AsStored asks the server what a read would give once these cells were inserted into a column of the table.
	AsStored(ctx context.Context, conn Conn, table *Table, c *Column, cells []Cell) ([]Cell, error)

	// Address returns an expression that names a row t until the row changes.
	Address(table *Table) string
	// SharesAddresses says that rows which are identical in every column have one address, and that DeleteAt scans the table.
	SharesAddresses() bool
	// DeleteAt deletes rows on one of the dialect's connections, and returns their number.
	DeleteAt(ctx context.Context, conn Conn, rows Addressed) (int, error)
}

// Addressed are the rows of one DeleteAt.
type Addressed struct {
	Table     *Table
	Addresses []Cell
	// Within holds all the rows. It may make a scan quicker.
	Within Condition
	// Limit, unless 0, is the most rows to delete. It is set only where addresses are shared.
	Limit int
}

// A Condition is SQL that is true or false of a row of a table, with its arguments. It names columns without their table.
type Condition struct {
	SQL  string
	Args []Cell
}
