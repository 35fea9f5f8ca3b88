package mysql

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/sqldb"
)

const inTable = "table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?"

// A schema is left out, since MySQL drops one with all that is in it.
var catalogOfKind = map[sqldb.ObjectKind]string{
	sqldb.TableObject:      "tables WHERE " + inTable + " AND table_type <> 'VIEW'",
	sqldb.ViewObject:       "tables WHERE " + inTable + " AND table_type = 'VIEW'",
	sqldb.IndexObject:      "statistics WHERE " + inTable + " AND index_name = ?",
	sqldb.ConstraintObject: "table_constraints WHERE " + inTable + " AND constraint_name = ?",
}

func (c *conn) FindObject(ctx context.Context, o sqldb.Object) ([]string, bool, error) {
	from, known := catalogOfKind[o.Kind]
	if !known {
		return nil, false, sqldb.ErrNoSuchKind
	}
	args := []sqldb.Cell{o.Schema, o.Name}
	if o.Table != "" {
		args = []sqldb.Cell{o.Schema, o.Table, o.Name}
	}
	catalog := sqldb.NewCatalog(ctx, c)
	if found := len(catalog.Rows("SELECT 1 FROM information_schema."+from, args...)) > 0; !found || o.Kind != sqldb.TableObject {
		return nil, found, catalog.Err
	}
	columns := catalog.Rows("SELECT CONCAT('column ', column_name) FROM information_schema.columns WHERE "+inTable, args...)
	triggers := catalog.Rows(`SELECT CONCAT('trigger ', trigger_name) FROM information_schema.triggers
		WHERE event_object_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND event_object_table = ?`, args...)
	return sqldb.ColumnAt(append(columns, triggers...), 0), true, catalog.Err
}

func (c *conn) DropObject(ctx context.Context, o sqldb.Object) error {
	switch o.Kind {
	case sqldb.IndexObject, sqldb.ConstraintObject:
		return c.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP %s %s", sqldb.Qualify(Dialect, o.Schema, o.Table), o.Kind, Dialect.Quote(o.Name)))
	case sqldb.TableObject:
		// The lock keeps a row from coming between the look and the drop.
		table := sqldb.Qualify(Dialect, o.Schema, o.Name)
		if err := c.Exec(ctx, "LOCK TABLES "+table+" WRITE"); err != nil {
			return err
		}
		if err := sqldb.RequireEmpty(ctx, c, table); err != nil {
			return err
		}
		return c.Exec(ctx, sqldb.DropStatement(Dialect, o), "UNLOCK TABLES")
	default:
		return c.Exec(ctx, sqldb.DropStatement(Dialect, o))
	}
}
