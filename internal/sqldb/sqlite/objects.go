package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/sqldb"
)

func (c *conn) FindObject(ctx context.Context, o sqldb.Object) ([]string, bool, error) {
	if o.Kind != sqldb.TableObject && o.Kind != sqldb.ViewObject && o.Kind != sqldb.IndexObject {
		return nil, false, sqldb.ErrNoSuchKind
	}
	catalog := sqldb.NewCatalog(ctx, c)
	found := catalog.Rows("SELECT 1 FROM sqlite_schema WHERE type = ? AND name = ? COLLATE NOCASE AND tbl_name = ? COLLATE NOCASE",
		string(o.Kind), o.Name, cmp.Or(o.Table, o.Name))
	if len(found) == 0 || o.Kind != sqldb.TableObject {
		return nil, len(found) > 0, catalog.Err
	}
	parts := catalog.Rows(`SELECT 'column ' || name FROM pragma_table_xinfo(?)
		UNION ALL SELECT 'trigger ' || name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE`, o.Name, o.Name)
	return sqldb.ColumnAt(parts, 0), true, catalog.Err
}

func (c *conn) DropObject(ctx context.Context, o sqldb.Object) error {
	if o.Kind == sqldb.TableObject {
		if err := c.checkUnused(ctx, o.Name); err != nil {
			return err
		}
	}
	return c.Exec(ctx, sqldb.DropStatement(Dialect, o))
}

// checkUnused also looks at the tables that refer to this one. SQLite would drop it, and then refuse changes to their rows.
func (c *conn) checkUnused(ctx context.Context, name string) error {
	table, err := c.Describe(ctx, name)
	if err != nil {
		return err
	}
	if err := sqldb.RequireEmpty(ctx, c, table.SQL); err != nil {
		return err
	}
	keys, err := c.Referrers(ctx, table)
	for _, key := range keys {
		err = sqldb.RequireEmpty(ctx, c, key.Child)
		if errors.Is(err, sqldb.ErrHasRows) {
			return fmt.Errorf("table %s refers to it, and has rows", key.Child)
		}
		if err != nil {
			break
		}
	}
	return err
}
