package sqldest

import (
	"context"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

var errVanished = &sqldb.Refusal{Message: "the row was not there under its key after it was written; look for a trigger, rule or policy that drops it, hides it or changes the key"}

// confirm reads back the written rows that need it, and finds the fields that are not stored as they were sent.
func (t *tx) confirm(ctx context.Context, rows []*row) error {
	var toRead, toCompare []*row
	for _, r := range rows {
		if r.key == nil {
			return errVanished
		}
		mayDiffer := t.mayDiffer(r)
		if mayDiffer {
			toCompare = append(toCompare, r)
		}
		// A trigger may have changed the row after the write returned it.
		known := r.stored != nil && !t.table.Triggers
		if !known && (r.wantStored || mayDiffer) {
			toRead = append(toRead, r)
		}
	}
	found, err := t.wholeRows(ctx, toRead)
	if err != nil {
		return err
	}
	for i, r := range toRead {
		r.stored = found[i]
		if r.stored == nil {
			return errVanished
		}
	}
	if err := t.compare(ctx, toCompare); err != nil {
		return err
	}
	for _, r := range toCompare {
		// A skipped update is fine if nothing differs: a trigger may skip those that would change nothing.
		if r.skipped && len(r.differing) > 0 {
			return &sqldb.Refusal{Message: `the database ignored the write to "` + strings.Join(r.differing, `", "`) +
				`"; look for a trigger, rule or policy that keeps the row from being updated`}
		}
	}
	return nil
}

// mayDiffer reports whether the row may not be stored as it was sent.
func (t *tx) mayDiffer(r *row) bool {
	if r.skipped || t.table.CanRewriteRows() {
		return true
	}
	for i, c := range r.columns {
		// If such a column accepted a null, it has put a value of its own in its place.
		nullReplaced := r.cells[i] == nil && (c.NotNull || c.AutoIncrement)
		if nullReplaced || c.MayAlter() {
			return true
		}
	}
	return false
}

// compare sets differing.
func (t *tx) compare(ctx context.Context, rows []*row) error {
	for at, c := range t.table.Columns {
		changed, err := t.notAsSent(ctx, rows, at)
		if err != nil {
			return err
		}
		kept, err := t.notUnset(ctx, rows, at)
		if err != nil {
			return err
		}
		for _, r := range slices.Concat(changed, kept) {
			r.differing = append(r.differing, c.Name)
		}
	}
	return nil
}

// notAsSent returns the rows whose column at that position holds another value than was sent.
func (t *tx) notAsSent(ctx context.Context, rows []*row, at int) (differing []*row, err error) {
	c := t.table.Columns[at]
	var suspects []*row
	for _, r := range rows {
		// A row that was found under its key holds that key, in whatever spelling.
		foundBy := !r.generated && slices.Contains(t.key, c)
		if i := slices.Index(r.columns, c); i >= 0 && !foundBy && !c.Same(r.cells[i], r.stored[at]) {
			suspects = append(suspects, r)
		}
	}
	if len(suspects) == 0 {
		return nil, nil
	}
	// The server may only have spelled the value in another way.
	respelled, err := t.conn.Respell(ctx, c, sqldb.Map(suspects, func(r *row) sqldb.Cell { return r.cell(c) }))
	for i, cell := range respelled {
		if r := suspects[i]; r.cell(c) == nil || !c.Same(cell, r.stored[at]) {
			differing = append(differing, r)
		}
	}
	return differing, err
}

// notUnset returns the rows that were to unset the column at that position, and kept a value that is not its default.
func (t *tx) notUnset(ctx context.Context, rows []*row, at int) (kept []*row, err error) {
	c := t.table.Columns[at]
	for _, r := range rows {
		if slices.Contains(r.unset, c) && (r.skipped || r.before != nil && c.Same(r.before[at], r.stored[at])) {
			kept = append(kept, r)
		}
	}
	if len(kept) == 0 {
		return nil, nil
	}
	if c.HasDefault && c.Default == "" {
		// With no default to compare with, only a skipped update is sure to have failed.
		return slices.DeleteFunc(kept, func(r *row) bool { return !r.skipped }), nil
	}
	var byDefault sqldb.Cell
	if c.Default != "" {
		err = t.conn.Query(ctx, "SELECT "+c.Default+" FROM "+t.table.SQL+" t LIMIT 1", nil, func(found []sqldb.Cell) { byDefault = found[0] })
	}
	return slices.DeleteFunc(kept, func(r *row) bool {
		// A database may convert a default to the column's type only when it stores it.
		sameText := byDefault != nil && r.stored[at] != nil && sqldb.CellText(byDefault) == sqldb.CellText(r.stored[at])
		return sameText || c.Same(byDefault, r.stored[at])
	}), err
}
