package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Referrers adds InnoDB's list to the catalogue, which shows only the keys of tables on which the user has a privilege.
func (c *conn) Referrers(ctx context.Context, t *sqldb.Table) ([]sqldb.ForeignKey, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	keys := foreignKeys(catalog, "referenced_table", t)
	if catalog.Err != nil {
		return nil, catalog.Err
	}
	cascading, err := c.innoDBReferrers(ctx, t)
	if is(err, denied) || is(err, unknownView) {
		err = c.checkSeesAllTables(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		keys[i].Hidden, err = c.isHidden(ctx, key.Child, key.Columns)
		if err != nil {
			return nil, err
		}
		if cascades, listed := cascading[key.Child]; listed {
			keys[i].Cascades = cascades
		}
	}
	for child, cascades := range cascading {
		if !slices.ContainsFunc(keys, func(key sqldb.ForeignKey) bool { return strings.EqualFold(key.Child, child) }) {
			keys = append(keys, sqldb.ForeignKey{Child: child, Parent: t.SQL, Cascades: cascades, Hidden: true})
		}
	}
	return keys, nil
}

// innoDBReferrers returns the tables that refer to t, in any database, and whether a delete cascades to each.
// MariaDB asks for the PROCESS privilege, and keeps names in the encoding of its files.
func (c *conn) innoDBReferrers(ctx context.Context, t *sqldb.Table) (map[string]bool, error) {
	view, decoded := "innodb_foreign", "%s"
	if isMariaDB(t) {
		view, decoded = "innodb_sys_foreign", "CONVERT(CONVERT(CAST(%s AS BINARY) USING filename) USING utf8mb4)"
	}
	parts := func(name string) string {
		return fmt.Sprintf(decoded+", "+decoded, "SUBSTRING_INDEX("+name+", '/', 1)", "SUBSTRING("+name+", INSTR("+name+", '/') + 1)")
	}
	// In type, 1 is ON DELETE CASCADE and 2 is ON DELETE SET NULL.
	rows, err := sqldb.QueryText(ctx, c, "SELECT "+parts("for_name")+", "+parts("ref_name")+", (type & 3) <> 0 FROM information_schema."+view)
	cascading := map[string]bool{}
	for _, r := range rows {
		// Where the server ignores the case of names, InnoDB has them in lower case.
		if strings.EqualFold(r[2], t.Schema) && strings.EqualFold(r[3], t.Name) {
			child := sqldb.Qualify(Dialect, r[0], r[1])
			cascading[child] = cascading[child] || r.Bool(4)
		}
	}
	return cascading, err
}

// checkSeesAllTables returns HiddenKeys unless the user has a privilege on every table of t's database, by any role or pattern.
// It asks for a table that does not exist: the server tells such a user that it is missing, and denies any other.
func (c *conn) checkSeesAllTables(ctx context.Context, t *sqldb.Table) error {
	_, err := sqldb.QueryText(ctx, c, "SHOW CREATE TABLE "+sqldb.Qualify(Dialect, t.Schema, "jetferry_no_such_table"))
	if is(err, noTable) {
		return nil
	}
	if !is(err, denied) {
		return err
	}
	account, err := Account(ctx, c)
	if err != nil {
		return err
	}
	return &sqldb.HiddenKeys{Grant: fmt.Sprintf("GRANT SELECT ON %s.* TO %s;", Dialect.Quote(t.Schema), account)}
}

// foreignKeys returns the keys whose side, table or referenced_table, is t. It assumes that each cascades,
// since MariaDB hides a key's rule from some users who can see the key.
func foreignKeys(catalog *sqldb.Catalog, side string, t *sqldb.Table) []sqldb.ForeignKey {
	rows := catalog.Rows(`
		SELECT CONCAT_WS('/', table_schema, table_name, constraint_name), table_schema, table_name, column_name,
			referenced_table_schema, referenced_table_name, referenced_column_name, TRUE, FALSE, '', constraint_name
		FROM information_schema.key_column_usage
		WHERE referenced_table_name IS NOT NULL AND `+side+`_schema = ? AND `+side+`_name = ? ORDER BY 1, ordinal_position`, t.Schema, t.Name)
	return sqldb.ForeignKeysOf(Dialect, rows)
}
