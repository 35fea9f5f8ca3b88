package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// typesByOID holds rows of pg_type by oid.
type typesByOID map[string]pgType

type pgType struct {
	name, cast, base, element string
	modifier                  int
	isEnum, compound          bool
	// places and decimalMark are those of money.
	places      int
	decimalMark string
}

func (c *conn) types(ctx context.Context, oids []sqldb.Cell) (typesByOID, error) {
	rows, err := sqldb.QueryText(ctx, c, `
		WITH RECURSIVE used(oid) AS (
			SELECT unnest($1::text[])::oid
			UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_type JOIN used USING (oid))
		SELECT oid, CASE WHEN typnamespace = 'pg_catalog'::regnamespace OR typname = 'citext' THEN typname END,
			format_type(oid, -1), nullif(typbasetype, 0),
			CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END, typtypmod, typtype
		FROM pg_type JOIN used USING (oid)`, oids)
	types := typesByOID{}
	for _, r := range rows {
		t := pgType{name: r[1], cast: r[2], base: r[3], element: r[4], modifier: r.Int(5)}
		t.isEnum, t.compound = r[6] == "e", strings.ContainsAny(r[6], "crm")
		if t.name == "money" && err == nil {
			t.places, t.decimalMark, err = c.describeMoney(ctx)
		}
		types[r[0]] = t
	}
	return types, err
}

var columnOfType = map[string]sqldb.Column{
	"int2": {Kind: sqldb.Integer, Size: 16}, "int4": {Kind: sqldb.Integer, Size: 32}, "int8": {Kind: sqldb.Integer, Size: 64},
	"oid": {Kind: sqldb.Integer, Size: 32, Unsigned: true}, "numeric": {Kind: sqldb.Decimal},
	"float4": {Kind: sqldb.Float, Size: 32}, "float8": {Kind: sqldb.Float, Size: 64},
	"text": {Kind: sqldb.Text}, "varchar": {Kind: sqldb.Text}, "bpchar": {Kind: sqldb.Text, Padded: true},
	"citext": {Kind: sqldb.Text, Collation: `"default"`}, "name": {Kind: sqldb.Text, Size: 63},
	"bool": {Kind: sqldb.Boolean}, "bytea": {Kind: sqldb.Bytes}, "uuid": {Kind: sqldb.UUID},
	"json": {Kind: sqldb.JSON, Verbatim: true}, "jsonb": {Kind: sqldb.JSON},
	"date": {Kind: sqldb.Date}, "time": {Kind: sqldb.Time}, "timestamp": {Kind: sqldb.Timestamp}, "timestamptz": {Kind: sqldb.Instant},
	"char": {Kind: sqldb.Text}, "money": {OwnClass: sqldb.ClassMoney}, "bit": {OwnClass: sqldb.ClassBits}, "varbit": {OwnClass: sqldb.ClassBits},
	"timetz": {OwnClass: sqldb.ClassTime}, "interval": {OwnClass: sqldb.ClassInterval},
}

func (types typesByOID) column(oid string, modifier int) *sqldb.Column {
	t := types[oid]
	if t.base != "" {
		return types.column(t.base, t.modifier)
	}
	c := columnOfType[t.name]
	c.Dialect, c.Cast, c.Type, c.HasModifier = Dialect, t.cast, t.cast, modifier >= 0
	c.Compound = t.compound
	// The modifier of a text or a numeric counts the four bytes of a value's header.
	switch limit := modifier - 4; {
	case t.element != "":
		c.Kind, c.Element = sqldb.Array, types.column(t.element, modifier)
	case t.isEnum:
		c.OwnClass = sqldb.ClassText
	case c.OwnClass == sqldb.ClassMoney:
		c.Scale, c.Scaled, c.DecimalMark = t.places, true, t.decimalMark
	case c.OwnClass == sqldb.ClassBits:
		c.Size = max(modifier, 0)
	case c.Kind == sqldb.Text && limit >= 0:
		c.Size = limit
	case c.Kind == sqldb.Decimal && limit >= 0:
		c.Size, c.Scale, c.Scaled = limit>>16, (limit&0x7ff^1024)-1024, true
	case c.Class() == sqldb.ClassTime || c.Kind == sqldb.Timestamp || c.Kind == sqldb.Instant:
		c.Scale, c.Scaled = modifier, true
		if modifier < 0 {
			c.Scale = 6
		}
	}
	return &c
}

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

// Describe takes a name as it is, else as schema.table, else in lower case as SQL would.
func (c *conn) Describe(ctx context.Context, name string) (*sqldb.Table, error) {
	found, err := sqldb.QueryText(ctx, c, `
		SELECT c.oid, nspname, relname,
			EXISTS (SELECT FROM pg_class m WHERE m.oid IN (`+withDescendants("c.oid")+`) AND (m.relhasrules OR m.relkind NOT IN ('r', 'p')
				OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = m.oid AND (NOT tgisinternal OR tgconstraint = 0)))),
			row_security_active(c.oid), `+policiesShowAll+`
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = coalesce(to_regclass($1), to_regclass($2), to_regclass($3)) AND relkind IN ('r', 'p', 'v', 'm', 'f')`,
		Dialect.Quote(name), sqldb.QuoteTable(Dialect, name), sqldb.QuoteTable(Dialect, strings.ToLower(name)))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, sqldb.ErrNoTable
	}
	oid, t := found[0][0], sqldb.NewTable(Dialect, found[0][1], found[0][2])
	t.Triggers, t.Returning = found[0].Bool(3), true
	t.RowSecurity = found[0].Bool(4)
	t.HidesRows = t.RowSecurity && !found[0].Bool(5)
	if err := c.describeColumns(ctx, oid, t); err != nil {
		return nil, err
	}
	if c.access.Write {
		if err := c.describeZone(ctx, t); err != nil {
			return nil, err
		}
	}
	indexes, err := sqldb.QueryText(ctx, c, `
		SELECT relname, indisprimary, coalesce(attname::text, pg_get_indexdef(indexrelid, n::int, true))
			|| CASE WHEN indpred IS NULL AND indisvalid THEN '' ELSE ' (in part)' END
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid
		CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY k(number, n)
		LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
		WHERE indrelid = $1 AND indisunique AND n <= indnkeyatts ORDER BY indisprimary DESC, relname, n`, oid)
	if err != nil {
		return nil, err
	}
	t.AddIndexes(indexes)
	constraints, err := sqldb.QueryText(ctx, c, `
		SELECT conname, string_agg(attname, ', ') FROM pg_constraint
		JOIN pg_attribute ON attrelid = $1 AND (conrelid = attrelid AND attnum = ANY (conkey) OR contypid = atttypid AND contypid <> 0)
		GROUP BY conname`, oid)
	if err != nil {
		return nil, err
	}
	for _, r := range constraints {
		t.Constraints[r[0]] = r[1]
	}
	t.ForeignKeys, err = c.foreignKeys(ctx, "conrelid", "$1::regclass", t)
	return t, err
}

func (c *conn) describeColumns(ctx context.Context, oid string, t *sqldb.Table) error {
	rows, err := sqldb.QueryText(ctx, c, `
		SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
			atthasdef OR attidentity <> '' OR (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = atttypid), attgenerated <> '',
			(SELECT oid::regcollation::text FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic),
			(SELECT min(seqrelid::regclass::text) FROM pg_sequence WHERE seqincrement > 0 AND seqrelid IN (
				SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON classid = 'pg_attrdef'::regclass AND objid = d.oid
				WHERE adrelid = attrelid AND adnum = attnum AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%'
				UNION SELECT objid FROM pg_depend
				WHERE refclassid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i')),
			(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)
		FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, oid)
	if err != nil {
		return err
	}
	var oids []sqldb.Cell
	for _, r := range rows {
		oids = append(oids, r[1])
	}
	types, err := c.types(ctx, oids)
	for _, r := range rows {
		column := types.column(r[1], r.Int(2))
		column.Name, column.Type = r[0], r[3]
		column.NotNull, column.HasDefault, column.Computed = r.Bool(4), r.Bool(5), r.Bool(6)
		// Messages about an element name its column.
		column.Leaf().Name = column.Name
		if r[7] != "" {
			column.Collation = r[7]
		}
		if r[8] != "" {
			column.Sequence = sequence(r[8])
		} else if r[9] != "" {
			column.Default = "(" + r[9] + ")::" + column.Type
		}
		t.AddColumn(column)
	}
	return err
}

func (c *conn) Referrers(ctx context.Context, t *sqldb.Table) ([]sqldb.ForeignKey, error) {
	return c.foreignKeys(ctx, "confrelid", withDescendants("$1::regclass::oid"), t)
}

// foreignKeys returns the keys whose side, conrelid or confrelid, is one of the tables. It leaves out a partition's
// copy of a key that is listed itself. A key that points at t's parent is listed through its copy for t.
func (c *conn) foreignKeys(ctx context.Context, side, tables string, t *sqldb.Table) ([]sqldb.ForeignKey, error) {
	rows, err := sqldb.QueryText(ctx, c, `
		SELECT k.oid, cn.nspname, c.relname, ca.attname, pn.nspname, p.relname, pa.attname, confdeltype IN ('c', 'n', 'd'),
			row_security_active(c.oid) OR NOT has_table_privilege(c.oid, 'SELECT'), nullif(k.`+side+`, $1::regclass)
		FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY u(own, target, n)
		JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
		JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
		JOIN pg_attribute ca ON ca.attrelid = conrelid AND ca.attnum = own
		JOIN pg_attribute pa ON pa.attrelid = confrelid AND pa.attnum = target
		WHERE contype = 'f' AND k.`+side+` IN (`+tables+`)
			AND NOT EXISTS (SELECT FROM pg_constraint up WHERE up.oid = k.conparentid AND up.`+side+` IN (`+tables+`))
		ORDER BY k.oid, n`, t.SQL)
	for _, r := range rows {
		// Picking a partition's rows through the table needs no privilege on the partition.
		if part := r[9]; part != "" {
			r[9] = fmt.Sprintf("t.tableoid IN (SELECT %[1]s::oid UNION SELECT relid FROM pg_partition_tree(%[1]s::oid))", part)
		}
	}
	return sqldb.ForeignKeysOf(Dialect, rows), err
}

// describeMoney asks how the server writes money, which depends on its lc_monetary.
func (c *conn) describeMoney(ctx context.Context) (places int, decimalMark string, err error) {
	found, err := sqldb.QueryText(ctx, c, `SELECT scale(1::money::numeric), substring(1.5::money::text FROM '1(\D+)5')`)
	if err != nil {
		return 0, "", err
	}
	return found[0].Int(0), found[0][1], nil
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
