package scaffold

import (
	"context"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// fit adapts an entry to the table that the destination has.
func (b *builder) fit(ctx context.Context, e *entry) error {
	pairColumns(e)
	if !slices.ContainsFunc(e.Columns, written) {
		return badChoice("table %q exists at the destination, with none of the source's columns; leave it out with --exclude", e.To)
	}
	if e.Existing.NoTransactions != "" {
		b.warn(e, "%s", e.Existing.NoTransactions)
	}
	if b.destination.Partitions[e.To] != nil {
		b.warn(e, "the destination's table is partitioned; `jetferry run --plan` shows any rows that no partition takes")
	}
	b.fitKey(e)
	b.fitTriggers(e)
	return b.fitValues(ctx, e)
}

func written(c *schema.Column) bool { return c.Name != "" && !c.Computed }

// pairColumns gives each column the name of its place, going by the exact name first.
func pairColumns(e *entry) {
	free := slices.DeleteFunc(slices.Clone(e.Existing.Columns), func(c *sqldb.Column) bool { return e.Column(c.Name) != nil })
	for _, c := range e.Columns {
		place := e.Existing.Column(c.Name)
		if i := slices.IndexFunc(free, func(f *sqldb.Column) bool { return strings.EqualFold(f.Name, c.Name) }); place == nil && i >= 0 {
			place = free[i]
			free = slices.Delete(free, i, i+1)
		}
		switch {
		case place == nil:
			c.Name = ""
			e.Note("the column %s, which the destination's table lacks", c.Source.Name)
		case place.Computed:
			c.Name, c.Computed = place.Name, true
			e.Note("the values of %s, which the destination computes", c.Source.Name)
		default:
			c.Name = place.Name
		}
	}
}

// filling returns the column that is written to one of the destination's, or nil.
func (e *entry) filling(name string) *schema.Column {
	if i := slices.IndexFunc(e.Columns, func(c *schema.Column) bool { return written(c) && c.Name == name }); i >= 0 {
		return e.Columns[i]
	}
	return nil
}

// fitKey takes the first unique index of the destination that every row has values for.
func (b *builder) fitKey(e *entry) {
	e.Key = e.SourceKey()
	lacking := func(name string) bool {
		c := e.filling(name)
		return c == nil || !c.NotNull && !e.Existing.Column(name).NotNull && (e.Key == nil || !slices.Contains(e.Key.Columns(), c))
	}
	for _, index := range e.Existing.Unique {
		if !slices.ContainsFunc(index, lacking) {
			e.key = index
			return
		}
	}
	if primary := e.Existing.Primary; len(primary) == 1 && e.Key != nil && e.filling(primary[0]) == nil {
		if c := e.Existing.Column(primary[0]); c.AutoIncrement || c.HasDefault && e.Existing.Returning {
			e.key, e.generated = primary, true
			return
		}
	}
	for _, c := range e.Existing.Columns {
		if e.filling(c.Name) == nil && !c.Computed && (c.HasDefault || e.Existing.Triggers) {
			e.filled = append(e.filled, c.Name)
		}
	}
	if e.Key != nil {
		b.warn(e, "the destination's table has no unique index that the source fills, so it is copied as keyless; "+
			"add one on (%s) and set `key` to update rows in place", strings.Join(schema.SourceNames(e.Key.Columns()), ", "))
	}
}

// fitTriggers turns off the triggers that would change the copied values, unless they may have a column to fill.
func (b *builder) fitTriggers(e *entry) {
	var unfilled, required []string
	for _, c := range e.Existing.Columns {
		if e.filling(c.Name) == nil && !c.HasDefault && !c.Computed {
			unfilled = append(unfilled, c.Name)
			if c.NotNull {
				required = append(required, c.Name)
			}
		}
	}
	rewrites := slices.Contains(b.destination.Rewriting, e.To)
	switch {
	case rewrites && unfilled != nil:
		b.warn(e, "its triggers may fill %s; they may also change copied values", strings.Join(unfilled, ", "))
	case rewrites && b.destination.SkipsChecks:
		e.checksAfter = true
	}
	if required != nil && !rewrites {
		b.warn(e, "the source has nothing for %s, which is NOT NULL with no default; fill it in `map`", strings.Join(required, ", "))
	}
}

// warnOfTriggers runs once it is known which tables get `checks: after`.
func (b *builder) warnOfTriggers() {
	for _, e := range b.entries {
		turnedOff := e.checksAfter && b.destination.SkipsTriggers
		if e.Existing != nil && e.Existing.Triggers && !turnedOff {
			b.warn(e, "its triggers run for each copied row, and may write to other tables")
		}
	}
}
