package schema

import (
	"fmt"
	"strings"
)

// A namespace hands out names that differ, and that the destination takes.
type namespace struct {
	syntax *Syntax
	taken  map[Name]bool
}

func newNamespace(syntax *Syntax, taken ...Name) namespace {
	n := namespace{syntax, map[Name]bool{}}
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
		if limit := n.syntax.MaxName - len(suffix); n.syntax.MaxName > 0 && len(choice) > limit {
			choice = strings.ToValidUTF8(choice[:limit], "")
		}
		if key := n.folded(Name{schema, choice + suffix}); !n.taken[key] {
			n.taken[key] = true
			return choice + suffix
		}
	}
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
	choices := []string{t.To.Name}
	if !w.syntax.Namespaces && t.To.Schema != "" {
		t.To.Schema, choices = "", append(choices, t.To.Schema+"_"+t.To.Name)
	}
	t.To.Name = w.names.claim(t.To.Schema, choices...)
	if t.To.Name != t.From.Name || t.From.Schema != "" && !w.syntax.Namespaces {
		t.Note("its name; it becomes %s", t.To)
	}
	columns := newNamespace(w.syntax)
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
