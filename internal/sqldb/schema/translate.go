package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// DDL holds statements with no semicolon at their end.
type DDL struct {
	// Before creates what the load needs. Indexes and then Constraints follow the load.
	Before, Indexes, Constraints []string
	// Notes lists what is not carried over.
	Notes []string
}

type writer struct {
	DDL
	from, to *Database
	dialect  Dialect
	syntax   *Syntax
	tables   []*Table
	names    namespace
	// same says that the destination is the same kind of database, and takes the source's SQL as it is.
	same bool
	// made has the ids of the objects and schemas that have a statement.
	made map[string]bool
	// updated lists the columns that lose their ON UPDATE, for one note on them all.
	updated []sqldb.TextRow
}

func newWriter(from, to *Database, tables []*Table) *writer {
	syntax := to.Dialect.Syntax()
	return &writer{
		from: from, to: to, dialect: to.Dialect, syntax: syntax, tables: tables,
		names: newNamespace(syntax, syntax.SystemPrefix, to.Taken), same: from.Product == to.Product, made: map[string]bool{},
	}
}

// Translate writes the DDL for the surveyed tables that do not exist yet. It sets their To and Key, and the fields
// of their columns and foreign keys that concern the destination.
func Translate(from, to *Database, tables []*Table) DDL {
	w := newWriter(from, to, tables)
	w.nameTables()
	w.linkForeignKeys()
	w.fitTypes()
	for _, t := range w.created() {
		w.chooseKey(t)
	}
	w.dropUnusableForeignKeys()
	for _, t := range w.created() {
		w.createTable(t)
		w.createIndexes(t)
	}
	w.addForeignKeys()
	w.remainingObjects()
	w.noteFreeSequences()
	w.noteCollations()
	w.Notes = slices.Concat(from.Notes, w.Notes, NotesByKind(w.updated))
	for _, t := range tables {
		w.Notes = append(w.Notes, t.Notes...)
	}
	return w.DDL
}

func (w *writer) created() []*Table {
	return slices.DeleteFunc(slices.Clone(w.tables), func(t *Table) bool { return t.Existing != nil })
}

func (w *writer) quote(name Name) string { return sqldb.Qualify(w.dialect, name.Schema, name.Name) }

func (w *writer) quoteAll(columns []*Column) string { return sqldb.QuoteAll(w.dialect, Names(columns)) }

// missing describes an object that is needed and cannot be created, or returns "".
func (d *Database) missing(needs []string) string {
	for _, id := range needs {
		object := d.Objects[id]
		if object == nil {
			return id
		}
		if missing := d.missing(object.Needs); missing != "" {
			return missing
		}
	}
	return ""
}

// verbatim reports whether the destination takes a definition as it is, and if so creates what that needs.
func (w *writer) verbatim(d Definition) bool {
	// MariaDB prints the default of a binary column as raw bytes.
	if !w.same || d.SQL == "" || d.Garbled || !utf8.ValidString(d.SQL) || w.from.missing(d.Needs) != "" {
		return false
	}
	w.createObjects(d.Needs)
	return true
}

// has reports whether the name of a type or a sequence is in use.
func (d *Database) has(object *Object) bool {
	return object.Kind != "extension" && slices.Contains(d.Taken, d.Place(object.Name, nil))
}

func (w *writer) createObjects(ids []string) {
	for _, id := range ids {
		if w.made[id] {
			continue
		}
		w.made[id] = true
		object := w.from.Objects[id]
		if w.to.has(object) {
			w.Notes = append(w.Notes, fmt.Sprintf("the %s %s, since the destination has that name already; what it names there is used", object.Kind, object.Name))
			continue
		}
		w.createObjects(object.Needs)
		w.createSchema(object.Name.Schema)
		w.Before, w.Notes = append(w.Before, object.SQL), append(w.Notes, object.Notes...)
	}
}

func (w *writer) createSchema(name string) {
	if id := "schema " + name; name != "" && !w.made[id] {
		w.made[id] = true
		w.Before = append(w.Before, "CREATE SCHEMA "+w.dialect.Quote(name))
	}
}

// remainingObjects deals with the objects that no table has needed. If all tables are created, so are those.
func (w *writer) remainingObjects() {
	whole := len(w.created()) == len(w.from.Tables)
	var left []sqldb.TextRow
	for _, id := range slices.Sorted(maps.Keys(w.from.Objects)) {
		object := w.from.Objects[id]
		switch {
		case w.made[id]:
		case whole && w.same && object.Kind != "extension" && w.from.missing(object.Needs) == "":
			w.createObjects([]string{id})
		default:
			left = append(left, sqldb.TextRow{object.Kind + "s", object.Name.String()})
		}
	}
	slices.SortFunc(left, slices.Compare)
	w.Notes = append(w.Notes, NotesByKind(left)...)
}

// noteCollations names single columns only where a key depends on them, since in MySQL nearly all ignore case.
func (w *writer) noteCollations() {
	var collations, keys []string
	for _, t := range w.created() {
		for _, c := range t.Columns {
			if !c.Loose || c.kept {
				continue
			}
			collations = append(collations, cmp.Or(c.Collation, c.Source.Type))
			if t.inKey(c) {
				keys = append(keys, t.From.String()+"."+c.Source.Name)
			}
		}
	}
	if collations == nil {
		return
	}
	slices.Sort(collations)
	note := "collations: " + strings.Join(slices.Compact(collations), ", ") + "; text that differs in case, accents or trailing spaces is no longer equal"
	if keys != nil {
		note += ", also in the keys on " + strings.Join(keys, ", ")
	}
	w.Notes = append(w.Notes, note)
}
