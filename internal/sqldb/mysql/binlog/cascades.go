package binlog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// A reference is a foreign key by which InnoDB changes rows of child. The binary log has none of those changes.
type reference struct {
	parent, child      *table
	targets, columns   []string
	onDelete, onUpdate string
}

func cascades(action string) bool { return action == "CASCADE" || strings.HasPrefix(action, "SET ") }

// addParents reads SHOW CREATE TABLE, since MariaDB's catalogue hides the rules from a user who can only read.
func (d describer) addParents(t *table) {
	if d.catalog.Err != nil {
		return
	}
	rows := d.catalog.Rows("SHOW CREATE TABLE " + t.sql())
	t.hidden = mysql.Is(d.catalog.Err, denied)
	if t.hidden || t.engine == "" && mysql.Is(d.catalog.Err, noTable) {
		d.catalog.Err = nil
	}
	if len(rows) == 0 || t.engine == "" {
		return
	}
	for _, line := range mysql.Listed(rows[0][1]) {
		if line.Index("FOREIGN") < 0 {
			continue
		}
		k := new(schema.Table).ParseForeignKey("", nil, line.After("REFERENCES"))
		if !cascades(k.OnDelete) && !cascades(k.OnUpdate) {
			continue
		}
		ref := &reference{
			parent: d.table(cmp.Or(k.Parent.Schema, t.schema), k.Parent.Name), targets: k.Targets,
			child: t, columns: schema.ListedNames(line.FromGroup().At(0)), onDelete: k.OnDelete, onUpdate: k.OnUpdate,
		}
		ref.parent.children, t.parents = append(ref.parent.children, ref), append(t.parents, ref)
	}
}

// hiddenAncestor returns the table itself, or one that cascades to it, if its own foreign keys are unknown.
func (t *table) hiddenAncestor(seen map[*table]bool) *table {
	if t.hidden {
		return t
	}
	seen[t] = true
	for _, ref := range t.parents {
		if seen[ref.parent] {
			continue
		}
		if hidden := ref.parent.hiddenAncestor(seen); hidden != nil {
			return hidden
		}
	}
	return nil
}

// traceCascades works out which wanted tables the table's changes can reach.
func (t *table) traceCascades() {
	deleted := cascade{}
	deleted.delete(t)
	t.onDelete, t.onUpdate = deleted.indexes(), map[int][]int{}
	t.descendants = slices.Clone(t.onDelete)
	for i, c := range t.columns {
		updated := cascade{}
		updated.update(t, []string{c.name})
		if reached := updated.indexes(); len(reached) > 0 {
			t.onUpdate[i], t.descendants = reached, append(t.descendants, reached...)
		}
	}
}

// A cascade is the steps that have been taken from one change.
type cascade map[step]bool

type step struct {
	*reference
	deleting bool
}

func (c cascade) delete(t *table) {
	for _, ref := range t.children {
		if cascades(ref.onDelete) {
			c.take(step{ref, ref.onDelete == "CASCADE"})
		}
	}
}

func (c cascade) update(t *table, columns []string) {
	changed := func(target string) bool {
		return slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, target) })
	}
	for _, ref := range t.children {
		if cascades(ref.onUpdate) && slices.ContainsFunc(ref.targets, changed) {
			c.take(step{ref, false})
		}
	}
}

func (c cascade) take(s step) {
	if c[s] {
		return
	}
	c[s] = true
	if s.deleting {
		c.delete(s.child)
	} else {
		c.update(s.child, s.columns)
	}
}

func (c cascade) indexes() (reached []int) {
	for s := range c {
		reached = append(reached, s.child.indexes()...)
	}
	slices.Sort(reached)
	return slices.Compact(reached)
}
