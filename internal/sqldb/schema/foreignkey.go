package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// String names the key in a note.
func (k *ForeignKey) String() string {
	return words("the foreign key", k.Name, "("+strings.Join(SourceNames(k.Columns), ", ")+") to", k.Parent.String())
}

func (k *ForeignKey) drop(t *Table, why string) {
	t.Note("%s, since %s", k, why)
	k.References = nil
}

func (k *ForeignKey) targets() []*Column { return sqldb.Map(k.Targets, k.References.Column) }

// linkForeignKeys sets References where the parent is copied too.
func (w *writer) linkForeignKeys() {
	byName := map[Name]*Table{}
	for _, t := range w.tables {
		byName[t.From] = t
	}
	for _, t := range w.created() {
		for _, k := range t.ForeignKeys {
			k.References = byName[k.Parent]
			switch {
			case k.References == nil:
				k.drop(t, "that table is not copied")
			case len(k.Targets) != len(k.Columns) || slices.ContainsFunc(k.targets(), func(c *Column) bool { return c == nil || c.Name == "" }):
				k.drop(t, "that table lacks its columns")
			case k.broken:
				k.drop(t, "some row has no parent with exactly its value")
			case k.Unchecked && (!w.same || !w.syntax.Unchecked):
				k.drop(t, "it is NOT VALID")
			}
		}
	}
}

// dropUnusableForeignKeys drops those to columns with no unique index, which only some MySQL servers allow.
func (w *writer) dropUnusableForeignKeys() {
	for _, t := range w.created() {
		for _, k := range t.ForeignKeys {
			if k.References != nil && !w.hasUniqueTargets(k) {
				k.drop(t, "no unique index there has just its columns")
			}
		}
	}
}

func (w *writer) hasUniqueTargets(k *ForeignKey) bool {
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	matches := func(names []string) bool { return slices.Equal(sorted(names), sorted(Names(k.targets()))) }
	if existing := k.References.Existing; existing != nil {
		return slices.ContainsFunc(existing.Unique, matches)
	}
	for _, x := range k.References.Indexes {
		if !x.Unique || x.tooLong || !matches(Names(x.Columns())) {
			continue
		}
		// With the foreign key in place from the start, the load needs the index.
		x.early = x.early || w.syntax.InlineForeignKeys
		// MySQL wants the columns in the order of the index.
		columns := sqldb.Map(x.Columns(), func(target *Column) *Column { return k.Columns[slices.Index(k.Targets, target.Source.Name)] })
		k.Columns, k.Targets = columns, SourceNames(x.Columns())
		return true
	}
	return false
}

func (w *writer) addForeignKeys() {
	for _, t := range w.created() {
		for _, k := range t.ForeignKeys {
			if k.References != nil && !w.syntax.InlineForeignKeys {
				w.Constraints = append(w.Constraints, fmt.Sprintf("ALTER TABLE %s ADD %s", w.quote(t.To), w.foreignKey(t, k)))
			}
		}
	}
}

func (w *writer) foreignKey(t *Table, k *ForeignKey) string {
	name := k.Name
	if name == "" || w.syntax.TableIndexNames || !w.same {
		name = w.partName(t, name, Names(k.Columns), "fkey")
	}
	clauses := []string{fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s)",
		w.dialect.Quote(name), w.quoteAll(k.Columns), w.quote(k.References.To), w.quoteAll(k.targets()))}
	add := func(clause string, supported bool) {
		if supported {
			clauses = append(clauses, clause)
		} else {
			t.Note("%s in %s", clause, k)
		}
	}
	if k.MatchFull {
		add("MATCH FULL", w.same)
	}
	for _, event := range [][2]string{{"ON DELETE", k.OnDelete}, {"ON UPDATE", k.OnUpdate}} {
		action := event[1]
		setsNotNull := action == "SET NULL" && slices.ContainsFunc(k.Columns, func(c *Column) bool { return c.NotNull })
		switch {
		case action == "":
		case strings.Contains(action, "("):
			// PostgreSQL can name the columns to set.
			add(event[0]+" "+action, w.same)
		default:
			add(event[0]+" "+action, w.syntax.Deferrable || action != "SET DEFAULT" && !setsNotNull)
		}
	}
	if k.Deferral != "" {
		add(k.Deferral, w.syntax.Deferrable)
	}
	if k.Unchecked {
		add("NOT VALID", true)
	}
	return words(clauses...)
}
