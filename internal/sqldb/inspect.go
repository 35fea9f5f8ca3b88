package sqldb

import "context"

// An Inspector is a Conn that needs more than BeginRead to find rows by their keys as a writer does.
type Inspector interface {
	// BeginInspect is BeginRead on a connection that can write. Cells are exchanged as after BeginWrite for the table.
	BeginInspect(ctx context.Context, table *Table) error
}

// BeginInspect starts a transaction that reads a table's rows as a writer would, and locks none.
func BeginInspect(ctx context.Context, conn Conn, table *Table) error {
	if inspector, ok := conn.(Inspector); ok {
		return inspector.BeginInspect(ctx, table)
	}
	return conn.BeginRead(ctx)
}
