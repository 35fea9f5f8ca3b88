package mysql

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

const mariaDBProduct = "MariaDB"

func (d dialect) ReadDatabase(catalog *sqldb.Catalog) *schema.Database {
	db := &schema.Database{Dialect: d, Product: ddlSyntax.Product, SkipsChecks: true}
	// These decide how SHOW CREATE TABLE quotes, and what it leaves out.
	catalog.Rows("SET SESSION sql_mode = '', sql_quote_show_create = 1")
	for _, r := range catalog.Rows("SELECT DATABASE(), VERSION(), CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id)") {
		db.DefaultSchema, db.ID = r[0], r[2]
		if strings.Contains(r[1], mariaDBProduct) {
			db.Product = mariaDBProduct
		}
	}
	names := func(query string) []schema.Name {
		return sqldb.Map(catalog.Rows(query), func(r sqldb.TextRow) schema.Name { return schema.Name{Name: r[0]} })
	}
	const tables = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
	db.Tables = names(tables + " AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY CAST(table_name AS BINARY)")
	db.Taken = slices.Concat(names(tables), names(`SELECT constraint_name FROM information_schema.table_constraints
		WHERE constraint_schema = DATABASE() AND constraint_type IN ('FOREIGN KEY', 'CHECK')`))
	db.Collations = sqldb.ColumnAt(catalog.Rows("SELECT collation_name FROM information_schema.collations"), 0)
	for _, query := range []string{
		"SELECT CONCAT(LOWER(table_type), 's'), table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type IN ('VIEW', 'SEQUENCE')",
		"SELECT 'routines', routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()",
		"SELECT 'triggers', CONCAT(trigger_name, ' on ', event_object_table) FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
		"SELECT 'events', event_name FROM information_schema.events WHERE event_schema = DATABASE()",
	} {
		rows := catalog.Rows(query)
		slices.SortFunc(rows, slices.Compare)
		db.Notes = append(db.Notes, schema.NotesByKind(rows)...)
	}
	return db
}

// versionMark matches either end of a comment such as /*!80023 INVISIBLE */, or else a string or a name, in which those are text.
var versionMark = regexp.MustCompile(`/\*M?!\d+|\*/|(` + traits.QuerySyntax.Strings + "|`[^`]*`)")

// tokenizeShown reads what SHOW CREATE TABLE prints. The server runs the comments in that, so their contents count.
func tokenizeShown(sql string) schema.Tokens {
	return ddlSyntax.Tokenize(versionMark.ReplaceAllString(sql, "$1"))
}

// ReadTable goes by SHOW CREATE TABLE, since information_schema garbles the strings in expressions.
func (d dialect) ReadTable(catalog *sqldb.Catalog, t *schema.Table, from, to *schema.Database) {
	found := catalog.Rows("SHOW CREATE TABLE " + t.Source.SQL)
	if len(found) == 0 {
		return
	}
	body := tokenizeShown(found[0][1]).FromGroup()
	for _, line := range body.At(0).Inside.Split() {
		if c := t.Column(line.At(0).Text); c != nil && line.At(0).Kind == schema.QuotedName {
			readColumnLine(catalog, t, c, line[1:])
			// A geometry's index is not used without this.
			if srid := line.After("SRID").At(0).Text; srid != "" && to.Product == from.Product {
				c.Own.SQL += " SRID " + srid
			}
		} else {
			readKeyLine(t, line, to)
		}
	}
	for _, c := range t.Columns {
		setPortableType(t, c, to)
		if c.Source.AutoIncrement {
			next, err := strconv.ParseInt(body.After("AUTO_INCREMENT").At(1).Text, 10, 64)
			c.Counter = &schema.Counter{Next: max(next, 1), Step: 1}
			if err != nil && next > 0 {
				t.Note("the next value of %s, which is beyond a signed bigint", c.Source.Name)
			}
		}
	}
	t.Comment, t.Options = body.After("COMMENT").At(1).Text, "ENGINE = InnoDB CHARACTER SET "+body.After("CHARSET").At(1).Text
	if collation := body.After("COLLATE").At(1).Text; collation != "" {
		t.Options += " COLLATE " + collation
	}
	if partitioning := body.After("PARTITION"); partitioning != nil {
		method, _, _ := strings.Cut(partitioning.String(), "\n")
		t.Note("PARTITION %s; the rows of all partitions go into one table", method)
	}
	if t.Source.Versioned {
		t.Note("system versioning, and the history of its rows")
	}
}

// definitionOf knows that MySQL shows a character of four bytes in an expression as four question marks.
func definitionOf(tokens schema.Tokens) schema.Definition {
	sql := tokens.String()
	return schema.Definition{SQL: sql, Garbled: strings.Contains(sql, "????")}
}

// clause returns what follows a keyword of a column, up to the next.
func clause(line schema.Tokens, keyword string) schema.Tokens {
	rest := line.After(keyword)
	if end := rest.Index("ON", "COMMENT", "AUTO_INCREMENT", "CHECK", "INVISIBLE", "WITH", "WITHOUT", "SRID", "STORAGE", "COLUMN_FORMAT"); end >= 0 {
		return rest[:end]
	}
	return rest
}

func readColumnLine(catalog *sqldb.Catalog, t *schema.Table, c *schema.Column, line schema.Tokens) {
	c.Collation = c.Source.Collation
	c.Loose = c.Source.Kind == sqldb.Text && (!strings.HasSuffix(c.Collation, "_bin") || ignoresTrailingSpace(c.Source))
	c.OnUpdate, c.Comment = clause(line, "UPDATE").String(), line.After("COMMENT").At(0).Text
	if line.Index("INVISIBLE") >= 0 {
		t.Note("that %s is INVISIBLE; SELECT * will show it", c.Source.Name)
	}
	// Both servers show a character of four bytes in a label as one question mark.
	c.Own.Garbled = c.Source.Charset == "" && line.At(0).Is("enum", "set") && strings.Contains(line.At(1).Raw, "?")
	if c.Own.Garbled {
		t.Note("the labels of %s, in which a ? may stand for a character such as an emoji; it becomes text", c.Source.Name)
	} else if line.At(0).Is("enum") {
		c.Type.Labels = schema.ListedNames(line.At(1))
	}
	if expression := line.After("AS").At(0); expression.Kind == schema.Group {
		c.Generated, c.Virtual = definitionOf(expression.Inside), line.Index("VIRTUAL") >= 0
	}
	byDefault := clause(line, "DEFAULT")
	if !byDefault.At(0).Is("NULL") {
		c.Default = definitionOf(byDefault)
	}
	if byDefault.At(0).Kind == schema.String && strings.Contains(c.Default.SQL, "?") {
		readTextDefault(catalog, t, c)
	}
	if byDefault.At(0).Is("nextval") {
		readSequence(catalog, c, byDefault.At(1).Inside.String())
	}
	// MariaDB's JSON is text with such a check, which Describe has seen.
	if check := line.After("CHECK").At(0).Inside.String(); check != "" && (c.Source.Kind != sqldb.JSON || check != "json_valid("+c.Source.SQL()+")") {
		t.Checks = append(t.Checks, schema.Check{Definition: schema.Definition{SQL: check}})
	}
}

// readTextDefault asks for the value itself, since the catalogue shows a character of four bytes as a question mark.
func readTextDefault(catalog *sqldb.Catalog, t *schema.Table, c *schema.Column) {
	c.Default.Garbled = c.Source.Charset == "" && c.Source.Kind == sqldb.Text
	// The outer join gives a row even if the table has none, but then NULL for a column that is NOT NULL.
	for _, r := range catalog.Rows("SELECT DEFAULT(t." + c.Source.SQL() + ") FROM (SELECT 1) one LEFT JOIN " + t.Source.SQL + " t ON TRUE LIMIT 1") {
		if r[0] != "" && c.Source.Kind == sqldb.Text {
			c.Default = schema.Definition{SQL: dialect{}.Text(r[0])}
		}
	}
}

// readSequence takes a default from one of MariaDB's sequences for a counter.
func readSequence(catalog *sqldb.Catalog, c *schema.Column, name string) {
	c.Default.Needs = []string{"sequence " + name}
	for _, r := range catalog.Rows("SELECT next_not_cached_value, increment FROM " + name) {
		c.Counter = &schema.Counter{Next: int64(r.Int(0)), Step: cmp.Or(int64(r.Int(1)), 1)}
	}
}

func readKeyLine(t *schema.Table, line schema.Tokens, to *schema.Database) {
	name := ""
	if i := slices.IndexFunc(line, func(t schema.Token) bool { return t.Kind == schema.QuotedName }); i >= 0 && i < len(line)-len(line.FromGroup()) {
		name = line[i].Text
	}
	group := line.FromGroup().At(0)
	switch {
	case line.Index("FOREIGN") >= 0:
		t.ForeignKeys = append(t.ForeignKeys, t.ParseForeignKey(name, schema.ListedNames(group), line.After("REFERENCES")))
	case line.Index("CHECK") >= 0:
		t.Checks = append(t.Checks, schema.Check{Name: name, Definition: definitionOf(group.Inside), Unchecked: line.Index("ENFORCED") >= 0})
	case line.Index("KEY") >= 0:
		x := &schema.Index{Name: name, Primary: line.At(0).Is("PRIMARY"), Unique: line.At(0).Is("PRIMARY", "UNIQUE"), Parts: t.ParseIndexParts(group)}
		x.Own = definitionOf(line.FromGroup())
		if parser := line.After("PARSER").At(0).Text; parser != "" {
			x.Extras = "WITH PARSER " + parser
		}
		if line.At(0).Is(schema.FullText, schema.Spatial, "VECTOR") {
			x.Method = line.At(0).Text
		} else if x.Unique && line.After("USING").At(0).Is("HASH") && to.Product == ddlSyntax.Product {
			// Only MariaDB has a unique index on the whole of a long text.
			x.Method = "HASH"
		}
		t.AddIndex(x)
	default:
		t.Note("%s", line)
	}
}

// setPortableType picks the narrow type where MySQL's has a usual meaning, and a wider one for a column with other values.
func setPortableType(table *schema.Table, c *schema.Column, to *schema.Database) {
	t, declared := c.Type, c.Source.Type
	isReference := slices.ContainsFunc(table.ForeignKeys, func(k *schema.ForeignKey) bool { return slices.Contains(k.Columns, c) })
	isID := c.Source.AutoIncrement || isReference
	foreign := to.Dialect != Dialect
	t.Padded = false // MySQL gives a CHAR without its padding.
	switch {
	case t.Kind == sqldb.Integer && t.Size == 64 && t.Unsigned && foreign:
		c.Type = &schema.Type{Kind: sqldb.Decimal, Size: 20, Scaled: true}
		if isID || to.Dialect.Traits().DynamicTypes {
			c.Type = &schema.Type{Kind: sqldb.Integer, Size: 64, Wider: c.Type}
		}
	case c.Source.UsedAsBoolean && foreign && !isID:
		c.Type = &schema.Type{Kind: sqldb.Boolean, Wider: t}
	case t.Kind == sqldb.Bits && t.Size == 1 && foreign:
		c.Type = &schema.Type{Kind: sqldb.Boolean}
	case t.Kind == sqldb.Float:
		t.Scale, t.Scaled = 0, false
	case t.Kind == sqldb.Time:
		t.Wider = &schema.Type{Kind: sqldb.Time, Scale: t.Scale, Scaled: t.Scaled, Duration: true}
	case t.Kind == sqldb.JSON:
		t.Size = 0
	case strings.HasSuffix(declared, "text") || strings.HasSuffix(declared, "blob"):
		t.Size = 0
	case strings.HasPrefix(declared, "set(") && foreign:
		table.Note("the type SET of %s; it becomes text, with commas between the members", c.Source.Name)
	case t.Kind == sqldb.Bytes && !strings.Contains(declared, "binary") && foreign:
		table.Note("the type %s of %s; it becomes the bytes that MySQL stores", declared, c.Source.Name)
	}
}
