package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// fitTypes adapts the types to the destination's limits.
func (w *writer) fitTypes() {
	for _, t := range w.created() {
		for _, c := range t.Columns {
			w.fitColumn(t, c)
		}
	}
	w.shareTypes()
	if w.syntax.MaxKey == 0 {
		return
	}
	for _, t := range w.created() {
		for _, x := range t.Indexes {
			if x.Unique && x.Columns() != nil {
				x.tooLong = !w.limitKey(t, x.Columns())
			}
		}
		for _, k := range t.ForeignKeys {
			if k.References != nil && !w.limitKey(t, k.Columns) {
				k.drop(t, "its values are too long for an index")
			}
		}
	}
	for _, t := range w.created() {
		w.limitRow(t)
	}
}

func (w *writer) fitColumn(t *Table, c *Column) {
	badLabel := func(label string) bool {
		return w.syntax.EnumTypes && len(label) > w.syntax.MaxNameBytes || w.syntax.EnumColumns && strings.HasSuffix(label, " ")
	}
	switch {
	case c.kept:
	case c.Type.Labels != nil && (len(c.Type.Labels) == 0 || slices.ContainsFunc(c.Type.Labels, badLabel)):
		t.Note("the enum of %s, whose labels the destination does not take; it becomes text", c.Source.Name)
		c.Type = &Type{Kind: sqldb.Text}
	case c.Type.Kind == sqldb.Decimal && w.syntax.BoundedDecimals && (c.Type.Size > MaxDigits || c.Type.Scale > MaxScale):
		t.Note("the type %s of %s, which has too many digits; it becomes text", c.Source.Type, c.Source.Name)
		c.Type = c.Type.widened()
	case c.Type.Kind == sqldb.JSON && w.syntax.MaxKey > 0 && t.inKey(c):
		c.Type = &Type{Kind: sqldb.Text, StandIn: true, Longest: c.Type.Longest}
	case c.Source.Kind == sqldb.Array:
		t.Note("the type %s of %s; it becomes JSON", c.Source.Type, c.Source.Name)
	case c.Source.Kind == sqldb.Other && c.Type.StandIn:
		t.Note("the type %s of %s; it becomes text", c.Source.Type, c.Source.Name)
	}
}

// shareTypes gives the columns at both ends of each foreign key one type.
func (w *writer) shareTypes() {
	sharers, tableOf := map[*Type][]*Column{}, map[*Column]*Table{}
	for _, t := range w.tables {
		for _, c := range t.Columns {
			sharers[c.Type], tableOf[c] = append(sharers[c.Type], c), t
		}
	}
	for _, t := range w.created() {
		for _, k := range t.ForeignKeys {
			for i, c := range k.Columns {
				if k.References == nil || w.dialect.Traits().DynamicTypes && w.same {
					continue
				}
				target := k.References.Column(k.Targets[i])
				if existing := k.References.Existing; existing != nil {
					c.declared = declaredLike(existing.Column(target.Name), w.syntax)
					continue
				}
				if c.Type == target.Type || c.kept && target.kept {
					continue
				}
				group, shared := slices.Concat(sharers[c.Type], sharers[target.Type]), merged(target.Type, c.Type)
				for _, member := range group {
					if own := member.Type; !own.Guessed && (own.Kind != shared.Kind || !slices.Equal(own.Labels, shared.Labels)) {
						tableOf[member].Note("the type %s of %s, since both ends of %s need one type", member.declaredInSource(), member.Source.Name, k)
					}
					member.Type, member.kept, member.declared = shared, false, ""
				}
				sharers[shared] = group
			}
		}
	}
}

// declaredLike returns the type of a column at the destination. MySQL wants the same collation at both ends of a foreign key.
func declaredLike(c *sqldb.Column, syntax *Syntax) string {
	if c.Collation != "" && syntax.MaxKey > 0 {
		return c.Type + " COLLATE " + c.Collation
	}
	return c.Type
}

const (
	// usualKey is the length that a text in a key gets if it has none, and there is room.
	usualKey = 255
	// scalarWidth is the room, in characters, that is set aside for a number or a date.
	scalarWidth = 9
)

// limitKey gives the columns of a key lengths that fit in an index together. It returns false if their values do not.
func (w *writer) limitKey(t *Table, columns []*Column) bool {
	room := w.syntax.MaxKey
	var open []*Column
	for _, c := range columns {
		switch {
		case c.kept:
			return true
		case c.Type.hasLength():
			open = append(open, c)
		case c.Type.Kind == sqldb.UUID:
			room -= 36
		default:
			room -= scalarWidth
		}
	}
	// Those that need least come first, and leave the rest to the others.
	wanted := func(c *Column) int {
		if c.Type.Size == 0 && c.Type.Longest <= usualKey {
			return usualKey
		}
		return cmp.Or(c.Type.Size, w.syntax.MaxKey)
	}
	slices.SortStableFunc(open, func(a, b *Column) int { return wanted(a) - wanted(b) })
	sizes := make([]int, len(open))
	for i, c := range open {
		sizes[i] = min(wanted(c), room/(len(open)-i))
		if sizes[i] < max(c.Type.Longest, ShortKey) && sizes[i] != c.Type.Size {
			return false
		}
		room -= sizes[i]
	}
	for i, c := range open {
		if sizes[i] != c.Type.Size {
			t.Note("values of %s longer than %d, since a key needs a limit; no row has one", c.Source.Name, sizes[i])
		}
		c.Type.Size, c.Type.keyed = sizes[i], true
	}
	return true
}

// limitRow takes the lengths off the longest columns until a row fits, since a column with none is stored outside the row.
func (w *writer) limitRow(t *Table) {
	columns := slices.DeleteFunc(slices.Clone(t.Columns), func(c *Column) bool { return c.kept || !c.Type.hasLength() })
	slices.SortStableFunc(columns, func(a, b *Column) int { return b.Type.Size - a.Type.Size })
	size := scalarWidth * len(t.Columns)
	for _, c := range columns {
		size += c.Type.Size
	}
	for _, c := range columns {
		if size > w.syntax.MaxRow && !c.Type.keyed && c.Type.Size > 0 {
			t.Note("the length %d of %s, with which a row would be too long", c.Type.Size, c.Source.Name)
			size -= c.Type.Size
			c.Type.Size = 0
		}
	}
}
