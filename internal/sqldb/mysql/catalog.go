package mysql

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

var columnOfType = map[string]sqldb.Column{
	"tinyint": {Kind: sqldb.Integer, Size: 8}, "smallint": {Kind: sqldb.Integer, Size: 16}, "mediumint": {Kind: sqldb.Integer, Size: 24},
	"int": {Kind: sqldb.Integer, Size: 32}, "bigint": {Kind: sqldb.Integer, Size: 64}, "year": {Kind: sqldb.Integer, Size: 16},
	"decimal": {Kind: sqldb.Decimal}, "float": {Kind: sqldb.Float, Size: 32}, "double": {Kind: sqldb.Float, Size: 64},
	"char": {Kind: sqldb.Text, Padded: true}, "varchar": {Kind: sqldb.Text}, "enum": {Kind: sqldb.Text}, "set": {Kind: sqldb.Text},
	"tinytext": {Kind: sqldb.Text}, "text": {Kind: sqldb.Text}, "mediumtext": {Kind: sqldb.Text}, "longtext": {Kind: sqldb.Text},
	"binary": {Kind: sqldb.Bytes, Padded: true}, "varbinary": {Kind: sqldb.Bytes}, "vector": {Kind: sqldb.Bytes},
	"tinyblob": {Kind: sqldb.Bytes}, "blob": {Kind: sqldb.Bytes}, "mediumblob": {Kind: sqldb.Bytes}, "longblob": {Kind: sqldb.Bytes},
	"geometry": {Kind: sqldb.Bytes}, "point": {Kind: sqldb.Bytes}, "linestring": {Kind: sqldb.Bytes}, "polygon": {Kind: sqldb.Bytes},
	"multipoint": {Kind: sqldb.Bytes}, "multilinestring": {Kind: sqldb.Bytes}, "multipolygon": {Kind: sqldb.Bytes},
	"geometrycollection": {Kind: sqldb.Bytes}, "geomcollection": {Kind: sqldb.Bytes},
	"bit": {Kind: sqldb.Bits, Unsigned: true}, "json": {Kind: sqldb.JSON}, "uuid": {Kind: sqldb.UUID},
	"date": {Kind: sqldb.Date}, "time": {Kind: sqldb.Time}, "datetime": {Kind: sqldb.Timestamp}, "timestamp": {Kind: sqldb.Instant},
}

// fullCharset holds all of Unicode.
const fullCharset = "utf8mb4"

func newColumn(name, dataType string) *sqldb.Column {
	c := columnOfType[dataType]
	c.Dialect, c.Name, c.Binary = Dialect, name, c.Kind == sqldb.Bytes || c.Kind == sqldb.Bits
	return &c
}

func isMariaDB(t *sqldb.Table) bool { return strings.Contains(t.ServerVersion, "MariaDB") }

// Describe takes a name as it is, else as database.table.
func (c *conn) Describe(ctx context.Context, name string) (*sqldb.Table, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	const find = `
		SELECT table_schema, table_name, IF(e.transactions = 'YES', '', t.engine), VERSION(), @@max_allowed_packet, table_type = 'SYSTEM VERSIONED',
			create_options LIKE '%partitioned%', table_type = 'VIEW'
		FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
		WHERE table_name = ? AND table_schema = `
	found := catalog.Rows(find+"DATABASE()", name)
	if schema, table, ok := strings.Cut(name, "."); ok && len(found) == 0 {
		found = catalog.Rows(find+"?", table, schema)
	}
	if len(found) == 0 {
		return nil, cmp.Or(catalog.Err, sqldb.ErrNoTable)
	}
	r := found[0]
	t := sqldb.NewTable(Dialect, r[0], r[1])
	t.ServerVersion, t.MaxRow, t.Versioned = r[3], r.Int(4)-64<<10, r.Bool(5)
	t.Returning, t.View = isMariaDB(t), r.Bool(7)
	if engine := r[2]; engine != "" {
		t.NoTransactions = fmt.Sprintf("its engine, %s, has no transactions, so a crash could leave rows that nothing tracks; change it with: ALTER TABLE %s ENGINE = InnoDB;", engine, t.SQL)
	}
	describeColumns(catalog, t)
	if c.access.Write {
		describeZone(catalog, t)
	}
	indexes := uniqueIndexes(catalog, t)
	t.AddIndexes(indexes)
	describeTriggers(catalog, t)
	t.Plain, t.Stamp = !t.CanRewriteRows(), fmt.Sprintf("%q", indexes)
	describeChecks(catalog, t)
	if partitioned := r.Bool(6); partitioned {
		describePartitions(catalog, t)
	}
	t.ForeignKeys = foreignKeys(catalog, "table", t)
	return t, catalog.Err
}

func uniqueIndexes(catalog *sqldb.Catalog, t *sqldb.Table) []sqldb.TextRow {
	return catalog.Rows(`
		SELECT index_name, index_name = 'PRIMARY', column_name FROM information_schema.statistics
		WHERE table_schema = ? AND table_name = ? AND non_unique = 0 ORDER BY 2 DESC, 1, seq_in_index`, t.Schema, t.Name)
}

func (c *conn) Altered(ctx context.Context, t *sqldb.Table) (bool, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	stamp := fmt.Sprintf("%q", uniqueIndexes(catalog, t))
	return catalog.Err == nil && stamp != t.Stamp, catalog.Err
}

func describeColumns(catalog *sqldb.Catalog, t *sqldb.Table) {
	rows := catalog.Rows(`
		SELECT column_name, data_type, column_type, character_maximum_length, numeric_precision,
			COALESCE(numeric_scale, datetime_precision), character_set_name, collation_name, is_nullable = 'NO',
			COALESCE(column_default, 'NULL') <> 'NULL', extra, COALESCE(generation_expression, '') <> ''
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`, t.Schema, t.Name)
	for _, r := range rows {
		t.AddColumn(columnOfRow(r))
	}
}

func columnOfRow(r sqldb.TextRow) *sqldb.Column {
	c := newColumn(r[0], r[1])
	charset, hasDefault, extra := r[6], r.Bool(9), r[10]
	c.Type, c.Collation, c.NotNull, c.Computed = r[2], r[7], r.Bool(8), r.Bool(11)
	c.Scale, c.Scaled = r.Int(5), r[5] != ""
	c.AutoIncrement = strings.Contains(extra, "auto_increment")
	c.HasDefault = hasDefault || c.AutoIncrement
	if charset != fullCharset {
		c.Charset = charset
	}
	// MySQL's DEFAULT() takes no default that is an expression.
	if hasDefault && !strings.Contains(extra, "DEFAULT_GENERATED") {
		c.Default = "DEFAULT(t." + c.SQL() + ")"
	}
	switch c.Kind {
	case sqldb.Text, sqldb.Bytes:
		if !isEnumOrSet(c) {
			c.Size = r.Int(3)
		}
	case sqldb.Decimal, sqldb.Bits:
		c.Size = r.Int(4)
	case sqldb.Integer:
		c.Unsigned, c.UsedAsBoolean = strings.Contains(c.Type, "unsigned"), c.Type == "tinyint(1)"
	case sqldb.Instant:
		c.NullMeansNow = c.NotNull
	}
	return c
}

// describeZone uses the zone's current offset. MariaDB takes a TIMESTAMP only as a local time,
// and at a fixed offset no hour comes twice.
func describeZone(catalog *sqldb.Catalog, t *sqldb.Table) {
	found := catalog.Rows(`
		SELECT IF(@jetferry_zone = 'SYSTEM', @@system_time_zone, @jetferry_zone),
			TIMESTAMPDIFF(MINUTE, soon, CONVERT_TZ(soon, '+00:00', @jetferry_zone)),
			TIMESTAMPDIFF(MINUTE, later, CONVERT_TZ(later, '+00:00', @jetferry_zone))
		FROM (SELECT UTC_TIMESTAMP() soon, UTC_TIMESTAMP() + INTERVAL 6 MONTH later) moments`)
	if len(found) == 0 || found[0].Int(1) == 0 && found[0].Int(2) == 0 {
		return
	}
	offset := time.Duration(found[0].Int(1)) * time.Minute
	if isMariaDB(t) && offset > 13*time.Hour {
		// MariaDB takes no larger offset.
		offset = 0
	}
	t.SetZone(found[0][0], offset)
}

func describeChecks(catalog *sqldb.Catalog, t *sqldb.Table) {
	query := `SELECT constraint_name, check_clause FROM information_schema.check_constraints
		JOIN information_schema.table_constraints USING (constraint_schema, constraint_name) WHERE table_schema = ? AND table_name = ?`
	if isMariaDB(t) {
		query = "SELECT constraint_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = ? AND table_name = ?"
	} else if strings.HasPrefix(t.ServerVersion, "5.") {
		return
	}
	for _, check := range catalog.Rows(query, t.Schema, t.Name) {
		t.Constraints[check[0]] = check[1]
		// MariaDB's JSON is text with this check.
		for _, column := range t.Columns {
			if column.Kind == sqldb.Text && check[1] == "json_valid("+column.SQL()+")" {
				column.Kind, column.Verbatim = sqldb.JSON, true
			}
		}
	}
}

func describeTriggers(catalog *sqldb.Catalog, t *sqldb.Table) {
	triggers := catalog.Rows(`
		SELECT event_manipulation, action_timing, action_statement FROM information_schema.triggers
		WHERE event_object_schema = ? AND event_object_table = ?`, t.Schema, t.Name)
	t.TriggerList = sqldb.Map(triggers, func(r sqldb.TextRow) sqldb.Trigger {
		// MariaDB shows the body only to users with the TRIGGER privilege.
		return sqldb.Trigger{OnInsert: r[0] == "INSERT", OnUpdate: r[0] == "UPDATE", Before: r[1] == "BEFORE", Text: r[2], Opaque: r[2] == ""}
	})
	t.Triggers = len(triggers) > 0
	if t.Triggers || isMariaDB(t) {
		return
	}
	// MySQL lists triggers only to users with the TRIGGER privilege. This misses a privilege that
	// comes from a role, which costs no more than reading rows back needlessly.
	granted := catalog.Rows(`
		SELECT 1 FROM (
			SELECT grantee, privilege_type FROM information_schema.user_privileges
			UNION ALL SELECT grantee, privilege_type FROM information_schema.schema_privileges WHERE ? LIKE table_schema
			UNION ALL SELECT grantee, privilege_type FROM information_schema.table_privileges WHERE table_schema = ? AND table_name = ?) g
		WHERE privilege_type = 'TRIGGER' AND CAST(REPLACE(grantee, '''', '') AS BINARY) = CAST(CURRENT_USER() AS BINARY)`, t.Schema, t.Schema, t.Name)
	t.HidesTriggers = len(granted) == 0
}
