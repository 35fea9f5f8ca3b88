package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// withDescendants selects the table with this oid, and its partitions and inheriting tables at any depth.
func withDescendants(oid string) string {
	return "WITH RECURSIVE family(member) AS (SELECT " + oid + " UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member) SELECT member FROM family"
}

// policiesShowAll is true if a policy lets this user read every row of c, and none restricts that.
const policiesShowAll = `coalesce((
	SELECT bool_or(polpermissive AND open) AND bool_and(polpermissive OR open)
	FROM pg_policy, coalesce(pg_get_expr(polqual, polrelid) = 'true', NOT polpermissive) open
	WHERE polrelid = c.oid AND polcmd IN ('r', '*')
		AND EXISTS (SELECT FROM unnest(polroles) r WHERE CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END)), false)`

// isPlain is true if c is an ordinary table, and its unique indexes are not deferrable. In another encoding than UTF-8,
// the server might store other text than it is sent.
const isPlain = `relkind = 'r' AND NOT relhassubclass AND NOT relrowsecurity AND getdatabaseencoding() = 'UTF8'
	AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND NOT indimmediate)`

// stamp changes with the definition of c, since each change gives a row of the catalogue a new xmin.
const stamp = `concat(c.oid, relhasrules, relhassubclass, relrowsecurity,
	ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
	ARRAY(SELECT xmin FROM pg_index WHERE indrelid = c.oid ORDER BY indexrelid),
	ARRAY(SELECT xmin FROM pg_trigger WHERE tgrelid = c.oid ORDER BY oid))`

func (c *conn) Altered(ctx context.Context, t *sqldb.Table) (bool, error) {
	found, err := sqldb.QueryText(ctx, c, "SELECT "+stamp+" FROM pg_class c WHERE oid = $1::regclass", t.SQL)
	return err == nil && found[0][0] != t.Stamp, err
}

// TableNamed returns an expression for the regclass of a table, which is NULL if there is none.
// It takes a name as it is, else as schema.table, else in lower case as SQL would.
func TableNamed(name string) string {
	spellings := []string{Dialect.Quote(name), sqldb.QuoteTable(Dialect, name), sqldb.QuoteTable(Dialect, strings.ToLower(name))}
	return "coalesce(" + strings.Join(sqldb.Map(spellings, func(s string) string { return "to_regclass(" + Literal(s) + ")" }), ", ") + ")"
}

var literalEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// Literal makes any text one string constant, whatever standard_conforming_strings says.
func Literal(text string) string { return "E'" + literalEscaper.Replace(text) + "'" }

func (c *conn) Describe(ctx context.Context, name string) (*sqldb.Table, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	found := catalog.Rows(`
		SELECT c.oid, nspname, relname,
			EXISTS (SELECT FROM pg_class m WHERE m.oid IN (` + withDescendants("c.oid") + `) AND (m.relhasrules OR m.relkind NOT IN ('r', 'p')
				OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = m.oid AND (NOT tgisinternal OR tgconstraint = 0)))),
			row_security_active(c.oid), ` + policiesShowAll + `, ` + isPlain + `, ` + stamp + `, relkind = 'p'
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = ` + TableNamed(name) + ` AND relkind IN ('r', 'p', 'v', 'm', 'f')`)
	if len(found) == 0 {
		return nil, cmp.Or(catalog.Err, sqldb.ErrNoTable)
	}
	oid, t := found[0][0], sqldb.NewTable(Dialect, found[0][1], found[0][2])
	t.Triggers, t.Returning = found[0].Bool(3), true
	t.RowSecurity = found[0].Bool(4)
	t.HidesRows = t.RowSecurity && !found[0].Bool(5)
	t.Plain, t.Stamp = found[0].Bool(6) && !t.Triggers, found[0][7]
	describeColumns(catalog, oid, t)
	if c.access.Write {
		describeZone(catalog, t)
	}
	if t.Triggers {
		describeTriggers(catalog, t)
	}
	if partitioned := found[0].Bool(8); partitioned {
		describePartitions(catalog, t)
	}
	describeConstraints(catalog, oid, t)
	t.ForeignKeys = foreignKeys(catalog, "conrelid", "$1::regclass", t)
	return t, catalog.Err
}

// describeConstraints adds words to the columns of a partial or invalid index, so that it is not taken for one on plain columns.
func describeConstraints(catalog *sqldb.Catalog, oid string, t *sqldb.Table) {
	indexes := catalog.Rows(`
		SELECT relname, indisprimary, coalesce(attname::text, pg_get_indexdef(indexrelid, n::int, true))
			|| CASE WHEN indpred IS NULL AND indisvalid THEN '' ELSE ' (in part)' END
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY k(number, n)
		LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
		WHERE indrelid = $1 AND indisunique AND n <= indnkeyatts ORDER BY indisprimary DESC, relname, n`, oid)
	t.AddIndexes(indexes)
	constraints := catalog.Rows(`
		SELECT conname, string_agg(attname, ', ') FROM pg_constraint
		JOIN pg_attribute ON attrelid = $1 AND (conrelid = attrelid AND attnum = ANY (conkey) OR contypid = atttypid AND contypid <> 0)
		GROUP BY conname`, oid)
	for _, r := range constraints {
		t.Constraints[r[0]] = r[1]
	}
}

func describeColumns(catalog *sqldb.Catalog, oid string, t *sqldb.Table) {
	rows := catalog.Rows(`
		SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
			atthasdef OR attidentity <> '' OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = atttypid), attgenerated <> '',
			(SELECT oid::regcollation::text FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic),
			(SELECT min(seqrelid::regclass::text) FROM pg_sequence WHERE seqincrement > 0 AND seqrelid IN (
				SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
				WHERE adrelid = attrelid AND adnum = attnum AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%'
				UNION SELECT objid FROM pg_depend
				WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i')),
			(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
			(SELECT pg_collation_actual_version(oid) FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)
		FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, oid)
	types := lookUpTypes(catalog, sqldb.Map(rows, func(r sqldb.TextRow) sqldb.Cell { return r[1] }))
	for _, r := range rows {
		column := types.column(r[1], r.Int(2))
		column.Name, column.Type = r[0], r[3]
		column.NotNull, column.HasDefault, column.Computed = r.Bool(4), r.Bool(5), r.Bool(6)
		// Messages about an element name its column.
		column.Leaf().Name = column.Name
		collation, sequenceName, byDefault := r[7], r[8], r[9]
		column.Collation, column.CollationVersion = cmp.Or(collation, column.Collation), r[10]
		if sequenceName != "" {
			column.Sequence = sequence(sequenceName)
		} else if byDefault != "" {
			column.Default = "(" + byDefault + ")::" + column.Type
		}
		t.AddColumn(column)
	}
}

func (c *conn) Referrers(ctx context.Context, t *sqldb.Table) ([]sqldb.ForeignKey, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	keys := foreignKeys(catalog, "confrelid", withDescendants("$1::regclass::oid"), t)
	return keys, catalog.Err
}

// foreignKeys returns the keys whose side, conrelid or confrelid, is one of the tables. It leaves out a partition's
// copy of a key that is listed itself. A key that points at t's parent is listed through its copy for t.
func foreignKeys(catalog *sqldb.Catalog, side, tables string, t *sqldb.Table) []sqldb.ForeignKey {
	rows := catalog.Rows(`
		SELECT k.oid, `+columnNames("conrelid", "own")+`, `+columnNames("confrelid", "target")+`, confdeltype IN ('c', 'n', 'd'),
			row_security_active(conrelid) OR NOT has_table_privilege(conrelid, 'SELECT'), nullif(k.`+side+`, $1::regclass), conname
		FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY u(own, target, n)
		WHERE contype = 'f' AND k.`+side+` IN (`+tables+`)
			AND NOT EXISTS (SELECT FROM pg_constraint up WHERE up.oid = k.conparentid AND up.`+side+` IN (`+tables+`))
		ORDER BY k.oid, n`, t.SQL)
	for _, r := range rows {
		// Picking a partition's rows through the table needs no privilege on the partition.
		if part := r[9]; part != "" {
			r[9] = fmt.Sprintf("t.tableoid IN (SELECT %[1]s::oid UNION SELECT relid FROM pg_partition_tree(%[1]s::oid))", part)
		}
	}
	return sqldb.ForeignKeysOf(Dialect, rows)
}

// columnNames selects the names of a column's schema, its table and itself. To join them in takes many times as long to plan.
func columnNames(table, number string) string {
	return fmt.Sprintf(`
		(SELECT nspname FROM pg_class c JOIN pg_namespace s ON s.oid = relnamespace WHERE c.oid = %[1]s),
		(SELECT relname FROM pg_class c WHERE c.oid = %[1]s),
		(SELECT attname FROM pg_attribute WHERE attrelid = %[1]s AND attnum = %[2]s)`, table, number)
}

func (c *conn) MissingPrivileges(ctx context.Context, table *sqldb.Table, columns []string) (findings []string, err error) {
	var objects, privileges []sqldb.Cell
	for _, privilege := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
		objects, privileges = append(objects, table.SQL), append(privileges, privilege)
	}
	for _, column := range table.Columns {
		if name, ok := column.Sequence.(sequence); ok && slices.Contains(columns, column.Name) {
			objects, privileges = append(objects, string(name), string(name)), append(privileges, "SELECT", "UPDATE")
		}
	}
	missing, err := sqldb.QueryText(ctx, c, `
		SELECT string_agg(privilege, ', '), object, quote_ident(current_user) FROM unnest($1::text[], $2::text[]) k(object, privilege)
		WHERE NOT CASE WHEN privilege = 'DELETE' OR object <> $3 THEN has_table_privilege(object, privilege)
			ELSE has_any_column_privilege(object, privilege) END
		GROUP BY object ORDER BY object`, objects, privileges, table.SQL)
	for _, r := range missing {
		findings = append(findings, fmt.Sprintf("the user may not %s; ask for: GRANT %s ON %s TO %s;", strings.ToLower(r[0]), r[0], r[1], r[2]))
	}
	return findings, err
}
