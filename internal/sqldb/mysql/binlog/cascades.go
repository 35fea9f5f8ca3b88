package binlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

// A reference is a foreign key by which InnoDB changes rows of child. The binary log has none of those changes.
type reference struct {
	parent, child    *table
	targets, columns []string
	// deletes and clears say what a delete of the parent does, and follows that an update of it changes the child.
	deletes, clears, follows bool
}

const quotedName = "`(?:[^`]|``)+`"

var (
	namePattern = regexp.MustCompile(quotedName)
	// foreignKey matches the columns, the parent, its columns and the rules.
	foreignKey = regexp.MustCompile(strings.ReplaceAll(`\n  CONSTRAINT @ FOREIGN KEY \((@(?:, ?@)*)\) REFERENCES (@(?:\.@)?) \((@(?:, ?@)*)\)([A-Z ]*)`, "@", quotedName))
	onUpdate   = regexp.MustCompile(`ON UPDATE (CASCADE|SET)`)
)

func names(list string) []string {
	return sqldb.Map(namePattern.FindAllString(list, -1), func(quoted string) string {
		return strings.ReplaceAll(quoted[1:len(quoted)-1], "``", "`")
	})
}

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
	for _, match := range foreignKey.FindAllStringSubmatch(rows[0][1], -1) {
		rules := match[4]
		ref := &reference{
			child: t, columns: names(match[1]), targets: names(match[3]),
			deletes: strings.Contains(rules, "ON DELETE CASCADE"), clears: strings.Contains(rules, "ON DELETE SET"), follows: onUpdate.MatchString(rules),
		}
		if !ref.deletes && !ref.clears && !ref.follows {
			continue
		}
		parent := append([]string{t.schema}, names(match[2])...)
		ref.parent = d.table(parent[len(parent)-2], parent[len(parent)-1])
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
		if ref.deletes || ref.clears {
			c.take(step{ref, ref.deletes})
		}
	}
}

func (c cascade) update(t *table, columns []string) {
	changed := func(target string) bool {
		return slices.ContainsFunc(columns, func(name string) bool { return strings.EqualFold(name, target) })
	}
	for _, ref := range t.children {
		if ref.follows && slices.ContainsFunc(ref.targets, changed) {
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
