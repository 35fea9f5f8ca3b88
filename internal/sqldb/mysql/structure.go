package mysql

import (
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

var partitionedBy = regexp.MustCompile(`\n\s*(?:/\*!\d+ )?(PARTITION BY [^\n]*)`)

// ReadTable goes by SHOW CREATE TABLE, since information_schema garbles the strings in expressions.
func (d dialect) ReadTable(catalog *sqldb.Catalog, t *schema.Table, from, to *schema.Database) {
	found := catalog.Rows("SHOW CREATE TABLE " + t.Source.SQL)
	if len(found) == 0 {
		return
	}
	body := ddlSyntax.Tokenize(strings.ReplaceAll(found[0][1], ") /*!80016 NOT ENFORCED */", ") NOT ENFORCED")).FromGroup()
	for _, line := range body.At(0).Inside.Split() {
		if c := t.Column(line.At(0).Text); c != nil && line.At(0).Kind == schema.QuotedName {
			readColumnLine(catalog, t, c, line[1:])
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
	if m := partitionedBy.FindStringSubmatch(found[0][1]); m != nil {
		t.Note("%s; the rows of all partitions go into one table", m[1])
	}
	if t.Source.Versioned {
		t.Note("system versioning, and the history of its rows")
	}
	if from.Product != mariaDBProduct && to.Product == from.Product {
		readReferenceSystems(catalog, t)
	}
}

// readReferenceSystems adds the SRID of each geometry, without which its index is not used.
func readReferenceSystems(catalog *sqldb.Catalog, t *schema.Table) {
	if strings.HasPrefix(t.Source.ServerVersion, "5.") {
		return
	}
	const query = "SELECT column_name, srs_id FROM information_schema.columns WHERE table_schema = ? AND table_name = ? AND srs_id IS NOT NULL"
	for _, r := range catalog.Rows(query, t.Source.Schema, t.Source.Name) {
		t.Column(r[0]).Own.SQL += " SRID " + r[1]
	}
}

// clause returns what follows a keyword of a column, up to the next.
func clause(line schema.Tokens, keyword string) schema.Tokens {
	rest := line.After(keyword)
	if end := rest.Index("ON", "COMMENT", "AUTO_INCREMENT", "CHECK", "INVISIBLE", "WITH", "WITHOUT"); end >= 0 {
		return rest[:end]
	}
	return rest
}

func readColumnLine(catalog *sqldb.Catalog, t *schema.Table, c *schema.Column, line schema.Tokens) {
	c.Collation = c.Source.Collation
	c.Loose = c.Source.Kind == sqldb.Text && (!strings.HasSuffix(c.Collation, "_bin") || ignoresTrailingSpace(c.Source))
	c.OnUpdate, c.Comment = clause(line, "UPDATE").String(), line.After("COMMENT").At(0).Text
	if line.At(0).Is("enum") {
		c.Type.Labels = schema.ListedNames(line.At(1))
	}
	if expression := line.After("AS").At(0); expression.Kind == schema.Group {
		c.Generated.SQL, c.Virtual = expression.Inside.String(), line.Index("VIRTUAL") >= 0
	}
	byDefault := clause(line, "DEFAULT")
	if !byDefault.At(0).Is("NULL") {
		c.Default.SQL = byDefault.String()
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
	// The outer join gives a row even if the table has none, but then NULL for a column that is NOT NULL.
	for _, r := range catalog.Rows("SELECT DEFAULT(t." + c.Source.SQL() + ") FROM (SELECT 1) one LEFT JOIN " + t.Source.SQL + " t ON TRUE LIMIT 1") {
		if r[0] != "" && c.Source.Kind == sqldb.Text {
			c.Default.SQL = dialect{}.Text(r[0])
		}
	}
}

// readSequence takes a default from one of MariaDB's sequences for a counter.
func readSequence(catalog *sqldb.Catalog, c *schema.Column, name string) {
	c.Default.Needs = []string{"sequence " + name}
	for _, r := range catalog.Rows("SELECT next_not_cached_value, increment FROM " + name) {
		c.Counter = &schema.Counter{Next: int64(r.Int(0)), Step: max(int64(r.Int(1)), 1)}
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
		t.Checks = append(t.Checks, schema.Check{Name: name, Definition: schema.Definition{SQL: group.Inside.String()}, Unchecked: line.Index("ENFORCED") >= 0})
	case line.Index("KEY") >= 0:
		x := &schema.Index{Name: name, Primary: line.At(0).Is("PRIMARY"), Unique: line.At(0).Is("PRIMARY", "UNIQUE"), Parts: t.ParseIndexParts(group)}
		x.Own.SQL = line.FromGroup().String()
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
