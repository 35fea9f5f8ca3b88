package sqlite

import (
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

func (d dialect) ReadDatabase(catalog *sqldb.Catalog) *schema.Database {
	db := schema.Empty(d)
	names := func(query string) []schema.Name {
		return sqldb.Map(catalog.Rows(query), func(r sqldb.TextRow) schema.Name { return schema.Name{Name: r[0]} })
	}
	db.Tables = names(`SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`)
	db.Taken = names("SELECT name FROM sqlite_schema")
	db.Notes = schema.NotesByKind(catalog.Rows(`
		SELECT iif(type = 'view', 'views', 'virtual tables'), name FROM pragma_table_list WHERE schema = 'main' AND type IN ('view', 'virtual')
		UNION SELECT 'triggers', name || ' on ' || tbl_name FROM sqlite_schema WHERE type = 'trigger' ORDER BY 1, 2`))
	return db
}

// ReadTable reads CREATE TABLE itself, since no pragma shows checks, collations or the expressions of generated columns.
func (d dialect) ReadTable(catalog *sqldb.Catalog, t *schema.Table, _, to *schema.Database) {
	found := catalog.Rows("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?", t.Source.Name)
	if len(found) == 0 {
		return
	}
	body := ddlSyntax.Tokenize(found[0][0]).FromGroup()
	t.Options = body[1:].String()
	for i, line := range body.At(0).Inside.Split() {
		if i < len(t.Columns) {
			readClauses(t, t.Columns[i], line[1:])
		} else {
			readClauses(t, nil, line)
		}
	}
	if t.Source.ResolvesConflicts {
		t.Note("its ON CONFLICT clauses")
	}
	for _, r := range catalog.Rows("SELECT name, dflt_value FROM pragma_table_xinfo(?) WHERE dflt_value IS NOT NULL", t.Source.Name) {
		t.Column(r[0]).Default.SQL = portableDefault(r[1])
	}
	readIndexStatements(catalog, t)
	for _, k := range t.ForeignKeys {
		resolveParent(catalog, k)
	}
	for _, c := range t.Columns {
		if c.Source.AutoIncrement {
			readCounter(catalog, t, c, hasWord(body, "AUTOINCREMENT"))
		}
		if to.Dialect == d {
			// A column with no type takes what its own type does not.
			untyped := &schema.Type{Kind: sqldb.Any, Verbatim: true}
			c.Type = &schema.Type{Kind: sqldb.Any, Verbatim: true, Wider: untyped}
		}
	}
	if to.Dialect != d && t.Existing == nil {
		inferTypes(catalog, t)
	}
}

// hasWord looks for a keyword at any depth of brackets.
func hasWord(tokens schema.Tokens, word string) bool {
	return slices.ContainsFunc(tokens, func(t schema.Token) bool { return t.Is(word) || hasWord(t.Inside, word) })
}

// portableDefault puts brackets only around an expression.
func portableDefault(declared string) string {
	tokens := ddlSyntax.Tokenize(defaultExpression(declared))
	if inside := tokens.At(0).Inside; len(inside) == 1 {
		return inside.String()
	} else if inside != nil {
		return "(" + inside.String() + ")"
	}
	return tokens.String()
}

// readClauses reads the constraints of a column, or of the table if c is nil.
func readClauses(t *schema.Table, c *schema.Column, line schema.Tokens) {
	// columnsAt returns the list at a position, or else the column itself.
	columnsAt := func(i int) schema.Token {
		if c != nil {
			return ddlSyntax.Tokenize("(" + c.Source.SQL() + ")")[0]
		}
		return line.At(i)
	}
	nameBefore := func(i int) string {
		if line.At(i - 2).Is("CONSTRAINT") {
			return line.At(i - 1).Text
		}
		return ""
	}
	for i, token := range line {
		next := line.At(i + 1)
		switch {
		case token.Is("CHECK"):
			t.Checks = append(t.Checks, schema.Check{Name: nameBefore(i), Definition: schema.Definition{SQL: next.Inside.String()}})
		case token.Is("PRIMARY"):
			t.AddIndex(newIndex(t, &schema.Index{Primary: true, Unique: true, Constraint: true}, columnsAt(i+2), "PRIMARY KEY "))
		case token.Is("UNIQUE"):
			t.AddIndex(newIndex(t, &schema.Index{Name: nameBefore(i), Unique: true}, columnsAt(i+1), ""))
		case token.Is("REFERENCES") && c != nil:
			t.ForeignKeys = append(t.ForeignKeys, t.ParseForeignKey(nameBefore(i), []string{c.Source.Name}, line[i+1:]))
		case token.Is("REFERENCES"):
			t.ForeignKeys = append(t.ForeignKeys, t.ParseForeignKey(nameBefore(i-3), schema.ListedNames(line.At(i-1)), line[i+1:]))
		case c != nil && token.Is("COLLATE") && !next.Is("BINARY"):
			c.Collation, c.Loose = next.Text, true
		case c != nil && token.Is("AS"):
			c.Generated.SQL, c.Virtual = next.Inside.String(), !line.At(i+2).Is("STORED")
		}
	}
}

func newIndex(t *schema.Table, x *schema.Index, columns schema.Token, prefix string) *schema.Index {
	if end := columns.Inside.Index("AUTOINCREMENT"); end >= 0 {
		columns.Inside = columns.Inside[:end]
	}
	x.Parts, x.Own.SQL = t.ParseIndexParts(columns), prefix+"("+columns.Inside.String()+")"
	if columns.Inside.Index("COLLATE") >= 0 {
		x.Extras = "COLLATE"
	}
	return x
}

func readIndexStatements(catalog *sqldb.Catalog, t *schema.Table) {
	for _, r := range catalog.Rows("SELECT name, sql FROM sqlite_schema WHERE type = 'index' AND tbl_name = ? AND sql IS NOT NULL ORDER BY name", t.Source.Name) {
		tokens := ddlSyntax.Tokenize(r[1])
		body := tokens.FromGroup()
		x := newIndex(t, &schema.Index{Name: r[0], Unique: tokens.At(1).Is("UNIQUE"), Where: body.After("WHERE").String()}, body.At(0), "")
		x.Own.SQL = body.String()
		t.AddIndex(x)
	}
}

// resolveParent spells the parent and its columns as the catalogue does. It leaves no Targets if the parent lacks one.
func resolveParent(catalog *sqldb.Catalog, k *schema.ForeignKey) {
	columns := catalog.Rows(`SELECT p.name, c.name, c.pk FROM sqlite_schema p, pragma_table_xinfo(p.name) c
		WHERE p.type = 'table' AND p.name = ? COLLATE NOCASE ORDER BY c.pk`, k.Parent.Name)
	implicit, found := len(k.Targets) == 0, 0
	for _, r := range columns {
		k.Parent.Name = r[0]
		if implicit && r.Int(2) > 0 {
			k.Targets = append(k.Targets, r[1])
		}
		if i := slices.IndexFunc(k.Targets, func(name string) bool { return strings.EqualFold(name, r[1]) }); i >= 0 {
			k.Targets[i] = r[1]
			found++
		}
	}
	if found != len(k.Targets) {
		k.Targets = nil
	}
}

// readCounter takes the ids of deleted rows into account if the table has AUTOINCREMENT.
func readCounter(catalog *sqldb.Catalog, t *schema.Table, c *schema.Column, autoIncrement bool) {
	c.Counter, c.NotNull = &schema.Counter{Next: 1, Step: 1}, true
	highest := catalog.Rows("SELECT max(" + c.Source.SQL() + ") FROM " + t.Source.SQL)
	if autoIncrement {
		c.Counter.Own = "AUTOINCREMENT"
		highest = append(highest, catalog.Rows("SELECT seq FROM sqlite_sequence WHERE name = ?", t.Source.Name)...)
	}
	for _, r := range highest {
		c.Counter.Next = max(c.Counter.Next, int64(r.Int(0)), int64(r.Int(0))+1)
	}
}
