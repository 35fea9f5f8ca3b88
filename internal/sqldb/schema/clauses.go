package schema

import (
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// These read the clauses of CREATE TABLE, for the databases whose catalogue has no more than that statement.

// ListedNames returns the name at the start of each element of a list in brackets.
func ListedNames(group Token) []string {
	return sqldb.Map(group.Inside.Split(), func(element Tokens) string { return element.At(0).Text })
}

// ParseForeignKey takes the tokens that follow REFERENCES.
func (t *Table) ParseForeignKey(name string, columns []string, rest Tokens) *ForeignKey {
	k := &ForeignKey{Name: name, Columns: sqldb.Map(columns, t.ColumnInAnyCase), Parent: Name{Name: rest.At(0).Text}}
	if rest.At(1).Is(".") {
		k.Parent, rest = Name{k.Parent.Name, rest.At(2).Text}, rest[2:]
	}
	k.Targets = ListedNames(rest.At(1))
	for i, token := range rest {
		action := rest.At(i + 1).Text
		if rest.At(i+1).Is("SET", "NO") {
			action += " " + rest.At(i+2).Text
		}
		switch {
		case token.Is("REFERENCES"):
			return k
		case token.Is("DELETE"):
			k.OnDelete = Action(action)
		case token.Is("UPDATE"):
			k.OnUpdate = Action(action)
		case token.Is("DEFERRED") && !rest.At(i-3).Is("NOT"):
			k.Deferral = "DEFERRABLE INITIALLY DEFERRED"
		}
	}
	return k
}

// ParseIndexParts takes the list of an index's columns.
func (t *Table) ParseIndexParts(group Token) []IndexPart {
	return sqldb.Map(group.Inside.Split(), func(part Tokens) (p IndexPart) {
		if last := part.At(len(part) - 1); last.Is("ASC", "DESC") {
			p.Descending, part = last.Is("DESC"), part[:len(part)-1]
		}
		if part.At(len(part) - 2).Is("COLLATE") {
			part = part[:len(part)-2]
		}
		if len(part) == 2 && len(part[1].Inside) == 1 && part[0].Kind == QuotedName {
			p.Prefix, _ = strconv.Atoi(part[1].Inside[0].Text)
		}
		if len(part) == 1 && part[0].Kind != Group || p.Prefix > 0 {
			p.Column = t.ColumnInAnyCase(part[0].Text)
		}
		if p.Column == nil {
			p.Expression = part.String()
		}
		return p
	})
}

// AddIndex keeps the primary key first.
func (t *Table) AddIndex(x *Index) {
	if x.Primary {
		t.Indexes = slices.Insert(t.Indexes, 0, x)
	} else {
		t.Indexes = append(t.Indexes, x)
	}
}

// RefusesNUL reports whether the database cannot store that character in text.
func (d *Database) RefusesNUL() bool { return !(&Type{Kind: sqldb.Text}).takes("\x00", d.Dialect) }
