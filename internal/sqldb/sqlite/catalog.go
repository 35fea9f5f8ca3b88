package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// newColumn follows the order in which SQLite derives a column's affinity from its type.
func newColumn(name, declared string) *sqldb.Column {
	c := &sqldb.Column{Name: name, Dialect: Dialect, Type: declared}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToUpper(declared), word) })
	}
	switch {
	case has("INT") && !has("POINT", "INTERVAL"):
		c.Kind, c.Size, c.UsedAsBoolean = sqldb.Integer, 64, declared == "tinyint(1)"
	case has("TEXT") && has("DECIMAL"):
		c.Kind, c.Verbatim = sqldb.Decimal, true
	case has("CHAR", "CLOB", "TEXT"):
		c.Kind = sqldb.Text
	case has("BLOB", "BINARY", "BYTEA"):
		c.Kind = sqldb.Bytes
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for just these letters.
		c.Kind, c.Size = sqldb.Float, 64
	case has("DECIMAL", "NUMERIC", "NUMBER"):
		c.Kind = sqldb.Decimal
	case has("BOOL"):
		c.Kind = sqldb.Boolean
	case has("DATE", "TIMESTAMP"):
		c.Kind = sqldb.Timestamp
	default:
		// With no type, SQLite stores what it is given; with an unknown one, it makes numbers of text.
		c.Kind, c.Verbatim = sqldb.Any, declared == "" || strings.EqualFold(declared, "ANY")
	}
	return c
}

var (
	conflictClause = regexp.MustCompile(`(?is)\bCONFLICT(?:\s|/\*.*?\*/|--[^\n]*)+(?:REPLACE|IGNORE|FAIL|ROLLBACK)\b`)

	identifier = regexp.MustCompile("^(?:[\\pL_][\\pL\\d_$]*|\"(?:[^\"]|\"\")*\"|`[^`]*`|\\[[^]]*])$")
	keyword    = regexp.MustCompile(`(?i)^(?:null|true|false|current_(?:date|time|timestamp))$`)
)

// defaultExpression returns a declared default as an expression. After DEFAULT, SQLite takes a name as text.
func defaultExpression(declared string) string {
	if declared == "" {
		return ""
	}
	if !identifier.MatchString(declared) || keyword.MatchString(declared) {
		return "(" + declared + "\n)"
	}
	if strings.ContainsAny(declared[:1], "\"`[") {
		declared = strings.ReplaceAll(declared[1:len(declared)-1], `""`, `"`)
	}
	return "'" + strings.ReplaceAll(declared, "'", "''") + "'"
}

func (c *conn) Describe(ctx context.Context, name string) (*sqldb.Table, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	found := catalog.Rows(`
		SELECT name, sql, (SELECT schema_version FROM pragma_schema_version), (SELECT strict FROM pragma_table_list(t.name))
		FROM sqlite_schema t WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE`, name)
	if len(found) == 0 {
		return nil, cmp.Or(catalog.Err, sqldb.ErrNoTable)
	}
	t := sqldb.NewTable(Dialect, "", found[0][0])
	describeTriggers(catalog, t)
	t.Returning, t.ResolvesConflicts = true, conflictClause.MatchString(found[0][1])
	t.Plain, t.Stamp = !t.Triggers && !t.ResolvesConflicts, found[0][2]
	columns := catalog.Rows(`SELECT name, type, "notnull", dflt_value IS NOT NULL, hidden > 1, pk > 0, dflt_value FROM pragma_table_xinfo(?) WHERE hidden <> 1`, t.Name)
	var primary []string
	for _, r := range columns {
		column := newColumn(r[0], r[1])
		column.NotNull, column.HasDefault, column.Computed = r.Bool(2), r.Bool(3), r.Bool(4)
		column.Default = defaultExpression(r[6])
		if strict := found[0].Bool(3); !strict && strings.EqualFold(column.Type, "ANY") {
			// Outside a STRICT table, ANY is an unknown type.
			column.Verbatim = false
		}
		if c.access.Write && (column.Kind == sqldb.Text || column.Kind == sqldb.Any) {
			column.Collation = collation(catalog, t, column)
		}
		t.AddColumn(column)
		if r.Bool(5) {
			primary = append(primary, column.Name)
		}
	}
	describeIndexes(catalog, t, primary)
	t.ForeignKeys = foreignKeys(catalog, "child", t)
	return t, catalog.Err
}

func (c *conn) Altered(ctx context.Context, t *sqldb.Table) (bool, error) {
	found, err := sqldb.QueryText(ctx, c, "PRAGMA schema_version")
	return err == nil && found[0][0] != t.Stamp, err
}

func describeIndexes(catalog *sqldb.Catalog, t *sqldb.Table, primary []string) {
	indexes := catalog.Rows(`
		SELECT l.name, l.origin = 'pk', iif(l.partial, NULL, x.name), upper(x.coll)
		FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE l."unique" AND x.key ORDER BY 2 DESC, 1, x.seqno`, t.Name)
	if len(primary) == 1 && (len(indexes) == 0 || !indexes[0].Bool(1)) {
		// A primary key with no index is the rowid, which SQLite assigns.
		rowid := t.Column(primary[0])
		rowid.HasDefault, rowid.AutoIncrement = true, true
		indexes = slices.Insert(indexes, 0, sqldb.TextRow{"PRIMARY", "1", primary[0], ""})
	}
	t.AddIndexes(indexes)
	for _, r := range indexes {
		// An index may take more texts as equal than its column does.
		if column := t.Column(r[2]); column != nil && column.Collation == "" && (r[3] == "NOCASE" || r[3] == "RTRIM") {
			column.Collation = r[3]
		}
	}
}

// collation counts how many of five texts the column tells apart, since no pragma names its collation.
func collation(catalog *sqldb.Catalog, t *sqldb.Table, column *sqldb.Column) string {
	distinct := catalog.Rows(fmt.Sprintf("SELECT count(*) FROM (SELECT %s FROM %s WHERE 0 UNION VALUES ('a'), ('A'), ('b'), ('b '), ('b  '))", column.SQL(), t.SQL))
	if len(distinct) == 0 {
		return ""
	}
	return map[string]string{"4": "NOCASE", "3": "RTRIM"}[distinct[0][0]]
}

func (c *conn) Referrers(ctx context.Context, t *sqldb.Table) ([]sqldb.ForeignKey, error) {
	catalog := sqldb.NewCatalog(ctx, c)
	keys := foreignKeys(catalog, "parent", t)
	return keys, catalog.Err
}

// foreignKeys returns the keys whose side, child or parent, is the table.
func foreignKeys(catalog *sqldb.Catalog, side string, t *sqldb.Table) []sqldb.ForeignKey {
	rows := catalog.Rows(`
		SELECT child.name || '/' || k.id, '', child.name, k."from", '', parent.name,
			(SELECT name FROM pragma_table_info(parent.name) WHERE iif(k."to" IS NULL, pk = k.seq + 1, name = k."to" COLLATE NOCASE)),
			k.on_delete NOT IN ('NO ACTION', 'RESTRICT'), 0, '', ''
		FROM sqlite_schema child, pragma_foreign_key_list(child.name) k, sqlite_schema parent
		WHERE child.type = 'table' AND parent.type = 'table' AND parent.name = k."table" COLLATE NOCASE AND `+side+`.name = ?
		ORDER BY 1, k.seq`, t.Name)
	return sqldb.ForeignKeysOf(Dialect, rows)
}
