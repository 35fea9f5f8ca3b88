package ddl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

// A definition is the SQL that creates one object.
type definition struct {
	object sqldb.Object
	// statements are the CREATE, and any that only add a comment or an owner to what it made.
	statements []string
	// text is all of them as written, and line is where it starts.
	text string
	line int
	// digest stays the same when only spaces and comments change.
	digest item.Hash
}

// A lineError is a fault at a line of a SQL file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }

var errNoUndo = errors.New("jetferry could not undo this statement; it takes CREATE SCHEMA, EXTENSION, TYPE, DOMAIN, SEQUENCE, TABLE and VIEW, " +
	"CREATE INDEX name ON table, and ALTER TABLE table ADD CONSTRAINT name with one constraint")

// parse splits SQL into the definitions of its objects. Its errors are *lineError.
func parse(sql string, dialect sqldb.Dialect) (all []definition, _ error) {
	line, counted := 1, 0
	lineOf := func(t token) int {
		line, counted = line+strings.Count(sql[counted:t.start], "\n"), t.start
		return line
	}
	tokens, err := tokenize(sql, dialect.Traits().QuerySyntax)
	if err != nil {
		return nil, &lineError{lineOf(tokens[len(tokens)-1]), err}
	}
	fold := asWritten
	if folder, ok := dialect.(sqldb.NameFolder); ok {
		fold = folder.FoldName
	}
	lines, start := map[sqldb.Object]int{}, 0
	for len(tokens) > 0 {
		// The text goes up to the semicolon, since MySQL runs some comments.
		own, rest, end := tokens, []token(nil), len(sql)
		if i := slices.IndexFunc(tokens, func(t token) bool { return t.is(";") }); i >= 0 {
			own, rest, end = tokens[:i], tokens[i+1:], tokens[i].start
		}
		tokens = rest
		if len(own) == 0 {
			continue
		}
		if len(all) == 0 || !annotates(own, all[len(all)-1].object, fold) {
			object, err := objectOf(&cursor{own, fold})
			if earlier, twice := lines[object]; twice && err == nil {
				err = fmt.Errorf("line %d creates %s already", earlier, objectText(object))
			}
			if err != nil {
				return nil, &lineError{lineOf(own[0]), err}
			}
			lines[object], start = lineOf(own[0]), own[0].start
			all = append(all, definition{object: object, line: lines[object]})
		}
		d := &all[len(all)-1]
		d.statements, d.text = append(d.statements, sql[own[0].start:end]), strings.TrimSpace(sql[start:end])
		d.digest = d.digest.With(item.HashText(strings.Join(sqldb.Map(own, func(t token) string { return t.text }), " ")))
	}
	return all, nil
}

func asWritten(name string, _ bool) string { return name }

var createdKinds = []sqldb.ObjectKind{
	sqldb.SchemaObject, sqldb.ExtensionObject, sqldb.TypeObject, sqldb.DomainObject, sqldb.SequenceObject, sqldb.TableObject, sqldb.ViewObject,
}

// objectOf finds the one object that a statement creates.
func objectOf(c *cursor) (o sqldb.Object, _ error) {
	switch {
	case c.take("alter", "table"):
		c.take("only")
		o.Kind = sqldb.ConstraintObject
		o.Schema, o.Table = c.qualifiedName()
		if o.Table != "" && c.take("add", "constraint") && !c.hasOutsideBrackets(",") {
			o.Name = c.name()
		}
		// MySQL lets the name be left out.
		if slices.ContainsFunc([]string{"foreign", "primary", "unique", "check"}, func(word string) bool { return strings.EqualFold(o.Name, word) }) {
			o.Name = ""
		}
	case c.take("create", "index"), c.take("create", "unique", "index"), c.take("create", "fulltext", "index"), c.take("create", "spatial", "index"):
		c.take("if", "not", "exists")
		o.Kind, o.Name = sqldb.IndexObject, c.name()
		if !c.take("on") {
			return o, errNoUndo
		}
		c.take("only")
		o.Schema, o.Table = c.qualifiedName()
		if o.Table == "" {
			return o, errNoUndo
		}
	case c.take("create"):
		c.take("unlogged")
		if i := slices.IndexFunc(createdKinds, func(kind sqldb.ObjectKind) bool { return c.take(string(kind)) }); i >= 0 {
			c.take("if", "not", "exists")
			o.Kind = createdKinds[i]
			o.Schema, o.Name = c.qualifiedName()
		}
		if o.Kind == sqldb.TableObject && (c.hasOutsideBrackets("select") || c.hasOutsideBrackets("as")) {
			return o, errors.New("this would fill the table with rows that nothing tracks; list its columns, and load it by a migration")
		}
	}
	if o.Name == "" {
		return o, errNoUndo
	}
	return o, nil
}

// annotates reports whether a statement only adds to an object, or to one of its columns, what goes with it when it is dropped.
func annotates(tokens []token, o sqldb.Object, fold func(string, bool) string) bool {
	c := &cursor{tokens, fold}
	switch {
	case c.take("comment", "on", "column"):
		schema, name := c.qualifiedName()
		if !c.take(".") {
			schema, name = "", schema
		}
		return o.Kind == sqldb.TableObject && schema == o.Schema && name == o.Name
	case c.take("comment", "on", string(o.Kind)):
		_, name := c.qualifiedName()
		return name == o.Name
	case c.take("alter", "sequence"):
		c.qualifiedName()
		if !c.take("owned", "by") {
			return false
		}
		schema, name := c.qualifiedName()
		return o.Kind == sqldb.SequenceObject || o.Kind == sqldb.TableObject && (schema == o.Name || name == o.Name)
	}
	return false
}

var plainName = regexp.MustCompile(`^\w+$`)

// objectText names an object, as in `index by_title on film`. It is the key of its record, so it must never change.
func objectText(o sqldb.Object) string {
	quote := func(name string) string {
		if plainName.MatchString(name) {
			return name
		}
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	schema := ""
	if o.Schema != "" {
		schema = quote(o.Schema) + "."
	}
	if o.Table == "" {
		return fmt.Sprintf("%s %s%s", o.Kind, schema, quote(o.Name))
	}
	return fmt.Sprintf("%s %s on %s%s", o.Kind, quote(o.Name), schema, quote(o.Table))
}

// parseObject is the reverse of objectText.
func parseObject(text string) (o sqldb.Object, ok bool) {
	tokens, err := tokenize(text, template.StandardSQL)
	if err != nil {
		return o, false
	}
	c := &cursor{tokens, asWritten}
	o.Kind = sqldb.ObjectKind(c.name())
	o.Schema, o.Name = c.qualifiedName()
	onTable := o.Kind == sqldb.IndexObject || o.Kind == sqldb.ConstraintObject
	if onTable && c.take("on") {
		o.Schema, o.Table = c.qualifiedName()
	}
	return o, (o.Table != "" || slices.Contains(createdKinds, o.Kind)) && objectText(o) == text
}
