package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// Survey reads the rows that a type or a key may not take, and widens the types that they do not fit.
func (r *Reader) Survey(ctx context.Context, t *Table, to *Database) error {
	var columns []*Column
	var conditions []string
	for _, c := range t.Columns {
		if t.Existing == nil {
			r.keepType(t, c, to)
		}
		if suspects := r.suspects(t, c, to); len(suspects) > 0 {
			columns, conditions = append(columns, c), append(conditions, suspects...)
		}
	}
	err := r.Scan(ctx, t, columns, strings.Join(conditions, " OR "), func(c *Column, cell sqldb.Cell) { c.observe(t, cell, to) })
	if err != nil || t.Existing != nil {
		return err
	}
	if err := r.surveyCounters(ctx, t, to); err != nil || r.Product == to.Product {
		return err
	}
	return r.surveyChecks(ctx, t)
}

func (r *Reader) keepType(t *Table, c *Column, to *Database) {
	if r.Dialect != to.Dialect || r.missing(c.Own.Needs) != "" || c.needsLength && to.Dialect.Syntax().MaxKey > 0 {
		return
	}
	var lost string
	c.declared, lost, c.kept = to.Dialect.KeepType(c, r.Database, to)
	if !c.kept {
		c.declared = ""
	}
	if lost != "" {
		t.Note("%s of %s, which the destination lacks", lost, c.Source.Name)
	}
}

func (r *Reader) suspects(t *Table, c *Column, to *Database) (conditions []string) {
	if condition := r.Dialect.Suspects(c, to); condition != "" && t.Existing == nil {
		conditions = append(conditions, "("+condition+")")
	}
	if !t.inKey(c) {
		return conditions
	}
	name := c.Source.SQL()
	if r.Dialect.Traits().DynamicTypes {
		// Its keys may hold anything, even NULL.
		return append(conditions, "1 = 1")
	}
	if to.Dialect.Syntax().MaxKey > 0 && !c.kept && t.Existing == nil && (c.Type.hasLength() || c.Type.Kind == sqldb.JSON) {
		if c.Source.Kind != sqldb.Bytes {
			name = r.Dialect.ExactText(name)
		}
		conditions = append(conditions, fmt.Sprintf("length(%s) > %d", name, ShortKey))
	}
	return conditions
}

// inKey reports whether a unique index or a foreign key has the column.
func (t *Table) inKey(c *Column) bool {
	return slices.ContainsFunc(t.Indexes, func(x *Index) bool {
		return x.Unique && slices.ContainsFunc(x.Parts, func(p IndexPart) bool { return p.Column == c })
	}) || slices.ContainsFunc(t.ForeignKeys, func(k *ForeignKey) bool { return slices.Contains(k.Columns, c) })
}

// Scan calls each with the cells of some columns, in the rows for which a condition holds.
func (r *Reader) Scan(ctx context.Context, t *Table, columns []*Column, condition string, each func(*Column, sqldb.Cell)) error {
	if len(columns) == 0 {
		return nil
	}
	cells := sqldb.Map(columns, func(c *Column) string { return r.Dialect.SelectLimited(c.Source) })
	query := "SELECT " + strings.Join(cells, ", ") + " FROM " + t.rows() + " WHERE " + condition
	err := r.Conn.Query(ctx, query, nil, func(row []sqldb.Cell) {
		for i, c := range columns {
			if row[i] != sqldb.TooLong {
				each(c, row[i])
			}
		}
	})
	if err != nil {
		return fmt.Errorf("read the rows of %q: %w", t.From, err)
	}
	return nil
}

func (t *Table) rows() string {
	if t.Query != "" {
		return "(" + t.Query + ") own_rows"
	}
	return t.Source.SQL
}

func (c *Column) observe(t *Table, cell sqldb.Cell, to *Database) {
	if cell == nil {
		c.HoldsNull = true
		return
	}
	v := c.Source.Decode(cell, sqldb.Marked)
	c.HoldsMarks = c.HoldsMarks || sqldb.IsMark(v)
	if t.Existing != nil {
		return
	}
	if c.kept && !c.takesOwn(v) {
		t.Note("the type %s of %s, since it holds %s", c.Source.Type, c.Source.Name, item.Preview(v))
		c.kept, c.declared, c.Type = false, "", c.Type.widened()
	}
	for !c.kept && !c.Type.takes(v, to.Dialect) {
		if c.Type.Wider == nil {
			t.Note("the type %s of %s, since it holds %s", cmp.Or(c.Source.Type, "(none)"), c.Source.Name, item.Preview(v))
		}
		longest := c.Type.Longest
		c.Type = c.Type.widened()
		c.Type.Longest = longest
	}
	length := len(sqldb.CellText(cell))
	if c.Type.Kind == sqldb.Text {
		length = utf8.RuneCountInString(sqldb.CellText(cell))
	} else if c.Source.Kind == sqldb.Bytes && c.Source.Dialect.Traits().HexBytes {
		length = length/2 - 1
	}
	c.Type.Longest = max(c.Type.Longest, length)
}

// takesOwn reports whether a column of the same type would take a value that this one holds. It does not take a zero date.
func (c *Column) takesOwn(v any) bool {
	if text, _ := v.(string); c.Type.Labels != nil {
		return slices.Contains(c.Type.Labels, text)
	}
	converted, err := c.Source.Convert(v, func(string) string { return c.Source.TypeName() }, "")
	if err == nil {
		_, err = c.Source.Encode(converted, false)
	}
	return err == nil
}

func (r *Reader) surveyCounters(ctx context.Context, t *Table, to *Database) error {
	for _, c := range t.Columns {
		if c.counts() && to.Dialect.Syntax().Counters == RowID {
			highest, err := sqldb.QueryInt(ctx, r.Conn, "SELECT max("+c.Source.SQL()+") FROM "+t.rows())
			if err != nil {
				return fmt.Errorf("read the rows of %q: %w", t.From, err)
			}
			c.Counter.Skips = c.Counter.Next-1 > highest
		}
	}
	return nil
}

// surveyChecks finds the checks that some row would break if text were compared exactly.
func (r *Reader) surveyChecks(ctx context.Context, t *Table) error {
	for i, check := range t.Checks {
		readsLooseText := false
		exact := printer{table: t, from: r.Dialect, to: r.Dialect, name: func(c *Column) string {
			if !c.Loose {
				return c.Source.SQL()
			}
			readsLooseText = true
			return r.Dialect.ExactText(c.Source.SQL())
		}}
		condition, ok := exact.translateCondition(check.SQL)
		if !ok || !readsLooseText {
			continue
		}
		found, err := sqldb.QueryText(ctx, r.Conn, "SELECT 1 FROM "+t.rows()+" WHERE NOT ("+condition+") LIMIT 1")
		if err != nil {
			return fmt.Errorf("read the rows of %q: %w", t.From, err)
		}
		t.Checks[i].loose = len(found) > 0
	}
	return nil
}
