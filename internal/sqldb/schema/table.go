package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A statement is a CREATE TABLE that is being put together.
type statement struct {
	*Table
	lines, options []string
	// following holds the statements that go with it.
	following []string
	// counter is the column that numbers the rows, where only one can.
	counter *Column
}

func (w *writer) createTable(t *Table) {
	w.createSchema(t.To.Schema)
	s := &statement{Table: t, counter: w.soleCounter(t)}
	for _, c := range t.Columns {
		s.lines = append(s.lines, w.column(s, c))
	}
	w.keyLines(s)
	for _, check := range t.Checks {
		w.check(s, check)
	}
	for _, k := range t.ForeignKeys {
		if w.syntax.InlineForeignKeys && k.References != nil {
			s.lines = append(s.lines, w.foreignKey(t, k))
		}
	}
	options := w.dialect.Traits().TableOptions
	if w.same {
		options = t.Options
	}
	s.options = append([]string{options}, s.options...)
	head, comment := "CREATE TABLE "+w.quote(t.To), w.comment(s, "TABLE "+w.quote(t.To), t.Comment)
	if w.syntax.Comments == CommentText {
		// SQLite keeps nothing that follows the last bracket.
		head = words(head, comment)
	} else {
		s.options = append(s.options, comment)
	}
	create := fmt.Sprintf("%s (\n  %s\n)", head, strings.Join(s.lines, ",\n  "))
	w.Before = append(append(w.Before, words(create, words(s.options...))), s.following...)
}

// words joins those that are not empty.
func words(all ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(all), func(word string) bool { return word == "" }), " ")
}

func (w *writer) column(s *statement, c *Column) string {
	name := w.dialect.Quote(c.Name)
	declared, notNull, allowed := w.columnType(s.Table, c), "", ""
	if c.NotNull {
		notNull = "NOT NULL"
	}
	if labels := c.Type.Labels; labels != nil && !w.syntax.EnumTypes && !w.syntax.EnumColumns {
		allowed = fmt.Sprintf("CHECK (%s IN (%s))", name, strings.Join(sqldb.Map(labels, w.dialect.Text), ", "))
	}
	comment := w.comment(s, "COLUMN "+w.quote(s.To)+"."+name, c.Comment)
	if generated := w.generated(s, c); generated != "" {
		if c.NotNull && w.syntax.FixedOperands && !w.same {
			// MariaDB takes no NOT NULL here.
			s.Note("NOT NULL on the generated column %s", c.Source.Name)
			notNull = ""
		}
		return words(name, declared, generated, notNull, comment, allowed)
	}
	if !c.NotNull && c.kept && c.Source.Kind == sqldb.Instant && w.syntax.OnUpdate {
		// An older MySQL would make a TIMESTAMP NOT NULL.
		notNull = "NULL"
	}
	filled := w.counter(s, c)
	if filled == "" {
		filled = w.byDefault(s.Table, c)
	}
	if c == s.counter && w.syntax.Counters == RowID {
		declared = "INTEGER"
	}
	return words(name, declared, notNull, filled, w.onUpdate(s.Table, c), comment, allowed)
}

func (w *writer) columnType(t *Table, c *Column) string {
	if c.kept {
		w.createObjects(c.Own.Needs)
	}
	if c.kept || c.declared != "" {
		return c.declared
	}
	if c.Type.Labels != nil {
		w.createEnum(t, c)
	}
	return w.dialect.DeclareType(c.Type, w.to)
}

func (w *writer) createEnum(t *Table, c *Column) {
	for _, id := range c.Own.Needs {
		if object := w.from.Objects[id]; object != nil && object.Kind == "enum" {
			w.made[id] = true
		}
	}
	if w.syntax.EnumTypes && c.Type.Name.Name == "" {
		c.Type.Name = Name{t.To.Schema, w.names.claim(t.To.Schema, t.To.Name+"_"+c.Name)}
		labels := strings.Join(sqldb.Map(c.Type.Labels, w.dialect.Text), ", ")
		w.Before = append(w.Before, fmt.Sprintf("CREATE TYPE %s AS ENUM (%s)", w.quote(c.Type.Name), labels))
	}
}

func (w *writer) byDefault(t *Table, c *Column) string {
	value := c.Default.SQL
	if value == "" {
		return ""
	}
	if !c.kept || !w.verbatim(c.Default) {
		value = translateDefault(c, w.from.Dialect, w.dialect)
	}
	switch value {
	case "":
		t.Note("the default of %s: %s", c.Source.Name, c.Default.SQL)
		return ""
	case "NULL":
		return ""
	}
	if w.syntax.ClockUUIDs && w.from.Dialect != w.dialect && value == w.dialect.Function(RandomUUID, c.Type) {
		t.Note("that the default of %s is random; the destination's UUIDs come from its clock, and can be guessed", c.Source.Name)
	}
	return "DEFAULT " + value
}

func (w *writer) onUpdate(t *Table, c *Column) string {
	switch {
	case c.OnUpdate == "":
	case w.syntax.OnUpdate && c.kept:
		return "ON UPDATE " + c.OnUpdate
	default:
		w.updated = append(w.updated, sqldb.TextRow{"ON UPDATE CURRENT_TIMESTAMP", t.From.String() + "." + c.Source.Name})
	}
	return ""
}

// printer returns one for a table's checks and generated columns.
func (w *writer) printer(s *statement) printer {
	return printer{table: s.Table, from: w.from.Dialect, to: w.dialect, name: func(c *Column) string {
		changes := func(k *ForeignKey) bool {
			return k.References != nil && slices.Contains(k.Columns, c) && (k.OnUpdate != "" && k.OnUpdate != "RESTRICT" || k.OnDelete != "" && k.OnDelete != "RESTRICT")
		}
		if w.syntax.FixedOperands && (c == s.counter || slices.ContainsFunc(s.ForeignKeys, changes)) {
			return ""
		}
		return w.dialect.Quote(c.Name)
	}}
}

// generated returns the clause of a column that the destination can compute.
func (w *writer) generated(s *statement, c *Column) string {
	expression := c.Generated.SQL
	if expression == "" {
		return ""
	}
	// A key column is copied as data, since the load finds each row by the key that it writes.
	carried := !c.Generated.Garbled && (s.Key == nil || !slices.Contains(s.Key.Columns(), c))
	if carried && (!c.kept || !w.verbatim(c.Generated)) {
		p := w.printer(s)
		named := p.name
		p.name = func(operand *Column) string {
			if operand.Generated.SQL != "" || operand.Loose {
				return ""
			}
			return named(operand)
		}
		result, ok := p.translate(expression)
		exact := result.Kind == sqldb.Integer || result.Kind == sqldb.Decimal && c.Type.Scaled && !w.dialect.Traits().DynamicTypes
		expression, carried = result.sql, ok && exact && (c.Type.Kind == result.Kind || c.Type.Kind == sqldb.Decimal && c.Type.FitsDouble())
	}
	if !carried {
		s.Note("the expression of %s, whose values are copied as data: %s", c.Source.Name, c.Generated.SQL)
		return ""
	}
	c.Computed = true
	if c.Virtual && (w.same || w.syntax.VirtualColumns) {
		return "GENERATED ALWAYS AS (" + expression + ") VIRTUAL"
	}
	return "GENERATED ALWAYS AS (" + expression + ") STORED"
}

func (w *writer) check(s *statement, check Check) {
	condition, ok := check.SQL, !check.loose && !check.Garbled && (!check.Unchecked || w.same && w.syntax.Unchecked)
	if ok && !w.verbatim(check.Definition) {
		condition, ok = w.printer(s).translateCondition(check.SQL)
	}
	if !ok {
		s.Note("%s: %s", words("the check", check.Name), check.SQL)
		return
	}
	name := check.Name
	if name == "" || !w.same || w.syntax.TableIndexNames {
		name = w.partName(s.Table, name, nil, "check")
	}
	clause := fmt.Sprintf("CONSTRAINT %s CHECK (%s)", w.dialect.Quote(name), condition)
	if check.Unchecked {
		w.Constraints = append(w.Constraints, fmt.Sprintf("ALTER TABLE %s ADD %s NOT VALID", w.quote(s.To), clause))
	} else {
		s.lines = append(s.lines, clause)
	}
}

// maxComment is the most characters that a COMMENT clause takes.
const maxComment = 1024

// comment returns what follows a column or a table.
func (w *writer) comment(s *statement, subject, text string) string {
	switch {
	case text == "":
	case w.syntax.Comments == CommentStatement:
		s.following = append(s.following, "COMMENT ON "+subject+" IS "+w.dialect.Text(text))
	case w.syntax.Comments == CommentText:
		return "/* " + strings.ReplaceAll(text, "*/", "* /") + " */"
	case utf8.RuneCountInString(text) > maxComment && !w.same:
		s.Note("the comment on %s, which is too long", subject)
	case strings.ContainsFunc(text, func(r rune) bool { return utf8.RuneLen(r) == utf8.UTFMax }):
		s.Note("the comment on %s, in which the destination would store ? for a character such as an emoji", subject)
	default:
		return "COMMENT " + w.dialect.Text(text)
	}
	return ""
}
