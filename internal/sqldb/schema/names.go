package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Place returns the name that one of all the source's tables would have in this database.
// Where there are no schemas, a name that several tables share gets its schema's name before it.
func (d *Database) Place(name Name, all []Name) Name {
	namespaces := d.Dialect.Syntax().Namespaces
	shares := func(other Name) bool { return other.Schema != name.Schema && strings.EqualFold(other.Name, name.Name) }
	switch {
	case name.Schema == "", namespaces && name.Schema != d.DefaultSchema:
		return name
	case !namespaces && slices.ContainsFunc(all, shares):
		return Name{Name: name.Schema + "_" + name.Name}
	}
	return Name{Name: name.Name}
}

// A namespace hands out names that differ, and that the destination takes.
type namespace struct {
	syntax       *Syntax
	systemPrefix string
	taken        map[Name]bool
}

func newNamespace(syntax *Syntax, systemPrefix string, taken []Name) namespace {
	n := namespace{syntax, systemPrefix, map[Name]bool{}}
	for _, name := range taken {
		n.taken[n.folded(name)] = true
	}
	return n
}

func (n namespace) folded(name Name) Name {
	if n.syntax.CaselessNames {
		name.Name = strings.ToLower(name.Name)
	}
	return name
}

// claim returns the first choice that is free, or else the last with a number.
func (n namespace) claim(schema string, choices ...string) string {
	for i := 0; ; i++ {
		choice, suffix := choices[min(i, len(choices)-1)], ""
		if i >= len(choices) {
			suffix = fmt.Sprint("_", i-len(choices)+2)
		}
		if choice == "" && suffix == "" {
			continue
		}
		name := n.legal(choice, suffix)
		if key := n.folded(Name{schema, name}); !n.taken[key] {
			n.taken[key] = true
			return name
		}
	}
}

// legal returns the nearest name to stem + suffix that the destination takes. It keeps the whole suffix.
func (n namespace) legal(stem, suffix string) string {
	if n.systemPrefix != "" && strings.HasPrefix(strings.ToLower(stem+suffix), n.systemPrefix) {
		stem = "_" + stem
	}
	tooLong := func(name string) bool {
		bytes, chars := n.syntax.MaxNameBytes, n.syntax.MaxNameChars
		return bytes > 0 && len(name) > bytes || chars > 0 && utf8.RuneCountInString(name) > chars
	}
	for tooLong(stem + suffix) {
		_, last := utf8.DecodeLastRuneInString(stem)
		stem = stem[:len(stem)-last]
	}
	if n.syntax.NotInName == nil {
		return stem + suffix
	}
	return n.syntax.NotInName.ReplaceAllString(stem+suffix, "_")
}

// nameTables gives the tables of the default schema their names first.
func (w *writer) nameTables() {
	for _, inDefault := range []bool{true, false} {
		for _, t := range w.created() {
			if (t.From.Schema == "") == inDefault {
				w.nameTable(t)
			}
		}
	}
}

func (w *writer) nameTable(t *Table) {
	t.To.Name = w.names.claim(t.To.Schema, t.To.Name)
	if t.To.Name != t.From.Name || t.From.Schema != "" && !w.syntax.Namespaces {
		t.Note("its name; it becomes %s", t.To)
	}
	columns := newNamespace(w.syntax, "", sqldb.Map(w.syntax.SystemColumns, func(name string) Name { return Name{Name: name} }))
	for _, c := range t.Columns {
		c.Name = columns.claim("", c.Name)
		if c.Name != c.Source.Name {
			t.Note("the name of %s; it becomes %s", c.Source.Name, c.Name)
		}
	}
}

// partName names an index or a constraint. It puts the table's name before one that another table has taken.
func (w *writer) partName(t *Table, own string, columns []string, suffix string) string {
	if own == "" {
		return w.names.claim(t.To.Schema, strings.Join(append(append([]string{t.To.Name}, columns...), suffix), "_"))
	}
	return w.names.claim(t.To.Schema, own, t.To.Name+"_"+own)
}
