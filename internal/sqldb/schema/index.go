package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// SourceKey returns the primary key, or else a unique index on columns that are never NULL, or nil.
func (t *Table) SourceKey() *Index {
	for _, x := range t.Indexes {
		mayBeNull := func(c *Column) bool { return !c.NotNull && (!x.Primary || c.HoldsNull) }
		if x.Unique && !x.tooLong && x.Columns() != nil && !slices.ContainsFunc(x.Columns(), mayBeNull) {
			return x
		}
	}
	return nil
}

func (w *writer) chooseKey(t *Table) {
	t.Key = t.SourceKey()
	if len(t.Indexes) > 0 && t.Indexes[0].Primary && t.Indexes[0] != t.Key && !t.Indexes[0].tooLong {
		t.Note("%s, since a row has NULL there; it becomes a unique index", t.Indexes[0])
	}
	if t.Key == nil {
		return
	}
	if w.syntax.MaxKey == 0 && slices.ContainsFunc(t.Key.Parts, func(p IndexPart) bool { return p.Prefix > 0 }) {
		t.Note("the prefix in %s; only whole values must differ", t.Key)
	}
	t.Key.early = true
	for _, c := range t.Key.Columns() {
		c.NotNull = true
	}
}

// keyLines adds the table's key to its statement.
func (w *writer) keyLines(s *statement) {
	key := s.Key
	if s.counter != nil && w.syntax.Counters == AutoIncrement && (key == nil || key.Columns()[0] != s.counter) {
		// The column must lead an index from the start.
		s.lines = append(s.lines, "KEY "+w.dialect.Quote(w.names.legal(s.counter.Name, "_counter"))+" ("+w.dialect.Quote(s.counter.Name)+")")
	}
	switch {
	case key == nil, !key.Primary, s.counter != nil && w.syntax.Counters == RowID:
	case key.Constraint && w.verbatim(key.Own):
		s.lines = append(s.lines, words(w.constraintName(s.Table, key), key.Own.SQL))
	default:
		parts := w.quoteAll(key.Columns())
		if w.from.Dialect == w.dialect && w.syntax.MaxKey > 0 {
			parts, _ = w.indexParts(s.Table, key)
		}
		w.noteExtras(s.Table, key)
		s.lines = append(s.lines, "PRIMARY KEY ("+parts+")")
	}
}

func (w *writer) constraintName(t *Table, x *Index) string {
	if x.Name == "" {
		return ""
	}
	return "CONSTRAINT " + w.dialect.Quote(w.partName(t, x.Name, nil, ""))
}

func (w *writer) noteExtras(t *Table, x *Index) {
	if x.Extras != "" {
		t.Note("%s in %s", x.Extras, x)
	}
}

// String names the index in a note.
func (x *Index) String() string {
	parts := sqldb.Map(x.Parts, func(p IndexPart) string {
		if p.Column == nil {
			return p.Expression
		}
		return p.Column.Source.Name
	})
	kind := words(x.Method, "index")
	if x.Primary {
		kind = "primary key"
	} else if x.Unique {
		kind = "unique index"
	}
	text := words("the", kind, x.Name, "("+strings.Join(parts, ", ")+")")
	if x.Where != "" {
		text += " WHERE " + x.Where
	}
	return text
}

func (w *writer) createIndexes(t *Table) {
	for _, x := range t.Indexes {
		if x == t.Key && x.Primary {
			continue
		}
		switch create := w.createIndex(t, x); {
		case create == "":
			t.Note("%s", x)
		case x.early:
			w.Before = append(w.Before, create)
		default:
			w.Indexes = append(w.Indexes, create)
		}
	}
}

// createIndex returns "" if the index does not carry over.
func (w *writer) createIndex(t *Table, x *Index) string {
	if x.Constraint && x.Name != "" && w.verbatim(x.Own) {
		return fmt.Sprintf("ALTER TABLE %s ADD %s %s", w.quote(t.To), w.constraintName(t, x), x.Own.SQL)
	}
	kind, body := "", x.Own.SQL
	if x.Unique {
		kind = "UNIQUE"
	} else if w.syntax.MaxKey > 0 {
		kind = x.Method
	}
	if x.Constraint || !w.verbatim(x.Own) {
		body = w.indexBody(t, x)
		if body == "" {
			return ""
		}
		w.noteExtras(t, x)
	}
	name := x.Name
	if name == "" || !w.syntax.TableIndexNames || w.from.Dialect != w.dialect {
		columns := slices.DeleteFunc(sqldb.Map(x.Parts, func(p IndexPart) *Column { return p.Column }), func(c *Column) bool { return c == nil })
		name = w.partName(t, name, Names(columns), "key")
	}
	return words("CREATE", kind, "INDEX", w.dialect.Quote(name), "ON", w.quote(t.To), body)
}

func (w *writer) indexBody(t *Table, x *Index) string {
	switch {
	case x.tooLong, x.Own.Garbled:
		return ""
	case x.Method == FullText && w.syntax.TextSearch != "":
		texts := sqldb.Map(x.Parts, func(p IndexPart) string { return "coalesce(" + w.dialect.Quote(p.Column.Name) + ", '')" })
		if slices.ContainsFunc(x.Parts, func(p IndexPart) bool { return p.Column.Type.Kind != sqldb.Text }) {
			return ""
		}
		return fmt.Sprintf(w.syntax.TextSearch, strings.Join(texts, " || ' ' || "))
	case x.Method != "" && (w.from.Dialect != w.dialect || x.Method != FullText && x.Method != Spatial):
		return ""
	}
	parts, ok := w.indexParts(t, x)
	if !ok {
		return ""
	}
	if x.Where == "" {
		return "(" + parts + ")"
	}
	condition, ok := w.indexPrinter(t).translateCondition(x.Where)
	switch {
	case ok && w.syntax.RichIndexes:
		return "(" + parts + ") WHERE " + condition
	case x.Unique:
		return ""
	}
	t.Note("the condition of %s; the index covers every row", x)
	return "(" + parts + ")"
}

func (w *writer) indexPrinter(t *Table) printer {
	return printer{table: t, from: w.from.Dialect, to: w.dialect, caseFunctions: true, name: func(c *Column) string { return w.dialect.Quote(c.Name) }}
}

func (w *writer) indexParts(t *Table, x *Index) (list string, ok bool) {
	var parts []string
	for _, p := range x.Parts {
		part := w.indexPart(t, x, p)
		if part == "" {
			return "", false
		}
		if p.Descending {
			part += " DESC"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", "), true
}

func (w *writer) indexPart(t *Table, x *Index, p IndexPart) string {
	c := p.Column
	if c == nil {
		if translated, ok := w.indexPrinter(t).translate(p.Expression); ok && w.syntax.RichIndexes {
			return "(" + translated.sql + ")"
		}
		return ""
	}
	name, prefix := w.dialect.Quote(c.Name), p.Prefix
	if c.Type.Kind == sqldb.JSON && !c.kept && !w.dialect.Traits().DynamicTypes {
		return ""
	}
	if w.syntax.MaxKey > 0 {
		share := w.syntax.MaxKey/len(x.Parts) - scalarWidth
		if !c.kept && !x.Unique && c.Type.hasLength() && (c.Type.Size == 0 || c.Type.Size > share) {
			prefix = min(share, usualKey)
		}
		if prefix > 0 {
			return fmt.Sprintf("%s(%d)", name, prefix)
		}
		return name
	}
	// A character has up to four bytes.
	mayBeTooLong := w.syntax.MaxIndexed > 0 && (c.Type.Size == 0 || 4*c.Type.Size > w.syntax.MaxIndexed)
	switch {
	case prefix > 0 && x != t.Key && (x.Unique || mayBeTooLong):
		return fmt.Sprintf("substr(%s, 1, %d)", name, prefix)
	case mayBeTooLong && x != t.Key && c.Type.Longest > w.syntax.MaxIndexed:
		return ""
	}
	return name
}
