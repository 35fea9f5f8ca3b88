package schema

import (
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
	if err := r.surveyForeignKeys(ctx, t, to); err != nil {
		return err
	}
	if err := r.surveyCounters(ctx, t, to); err != nil || r.Product == to.Product {
		return err
	}
	return r.surveyChecks(ctx, t)
}

func (r *Reader) keepType(t *Table, c *Column, to *Database) {
	if r.Dialect != to.Dialect || c.Own.Garbled || r.missing(c.Own.Needs) != "" || c.needsLength && to.Dialect.Syntax().MaxKey > 0 {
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

// rows returns what follows FROM. It names the table own_rows.
func (t *Table) rows() string {
	if t.Query != "" {
		return "(" + t.Query + ") own_rows"
	}
	return t.Source.SQL + " own_rows"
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
		c.noteMisfit(t, v)
		c.kept, c.declared, c.Type = false, "", c.Type.widened()
	}
	for !c.kept && (!c.Type.takes(v, to.Dialect) || c.Type.losesMembers(cell, to.Dialect)) {
		if c.Type.Wider == nil {
			c.noteMisfit(t, v)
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

// noteMisfit quotes no free text, since notes are written to files and a row may hold a secret.
func (c *Column) noteMisfit(t *Table, v any) {
	value := item.Preview(v)
	switch {
	case c.Type.Kind == sqldb.JSON:
		value = "JSON that the destination would refuse or change"
	case c.Type.Kind == sqldb.Text && c.Type.Labels == nil:
		value = "text that the destination would refuse, such as a NUL character"
	case c.Type.Kind == sqldb.Any:
		value = "a value of another type"
	}
	t.Note("the type %s of %s, since it holds %s", c.declaredInSource(), c.Source.Name, value)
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
func (r *Reader) surveyChecks(ctx context.Context, t *Table) (err error) {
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
		t.Checks[i].loose, err = r.anyRow(ctx, t, "NOT ("+condition+")")
		if err != nil {
			return err
		}
	}
	return nil
}

// surveyForeignKeys finds the keys that some row would break at the destination. That row's text may equal its parent's only
// by a collation, or it may have no parent, since SQLite checks foreign keys only for a program that asks.
func (r *Reader) surveyForeignKeys(ctx context.Context, t *Table, to *Database) (err error) {
	for _, k := range t.ForeignKeys {
		losesCollation := slices.ContainsFunc(k.Columns, func(c *Column) bool { return c.Loose && !c.kept })
		if !losesCollation && !r.Dialect.Traits().DynamicTypes || len(k.Targets) != len(k.Columns) || !slices.Contains(r.Tables, k.Parent) {
			continue
		}
		var given, equal []string
		for i, c := range k.Columns {
			own, target := "own_rows."+c.Source.SQL(), "parent."+r.Dialect.Quote(k.Targets[i])
			// The plain comparison can use the parent's index.
			given, equal = append(given, own+" IS NOT NULL"), append(equal, target+" = "+own)
			if r.Dialect != to.Dialect && c.Type.Kind == sqldb.Text {
				equal = append(equal, r.Dialect.ExactText(target)+" = "+r.Dialect.ExactText(own))
			}
		}
		parent := sqldb.Qualify(r.Dialect, k.Parent.Schema, k.Parent.Name)
		k.broken, err = r.anyRow(ctx, t, fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s parent WHERE %s)",
			strings.Join(given, " AND "), parent, strings.Join(equal, " AND ")))
		if err != nil {
			return err
		}
	}
	return nil
}

// anyRow reports whether a condition holds for some row.
func (r *Reader) anyRow(ctx context.Context, t *Table, condition string) (bool, error) {
	found, err := sqldb.QueryText(ctx, r.Conn, "SELECT 1 FROM "+t.rows()+" WHERE "+condition+" LIMIT 1")
	if err != nil {
		return false, fmt.Errorf("read the rows of %q: %w", t.From, err)
	}
	return len(found) > 0, nil
}
