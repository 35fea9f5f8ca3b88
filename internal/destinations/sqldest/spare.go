package sqldest

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// SpareValues implements connector.UniqueHolder.
func (d *destination) SpareValues(ctx context.Context, keys, wanted []item.Object) ([]item.Object, error) {
	t, err := d.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer t.Rollback()
	rows := t.rowsWithKeys(keys)
	if err := t.readBefore(ctx, rows); err != nil {
		return nil, err
	}
	spare := make([]item.Object, len(keys))
	for _, index := range t.table.UniqueTexts {
		columns := t.columnsIn(index)
		holders := t.holdersOf(rows, columns, wanted)
		if len(holders) == 0 {
			continue
		}
		c, temporary, err := t.spareColumn(ctx, columns)
		if err != nil {
			return nil, err
		}
		if c == nil {
			continue
		}
		for _, r := range holders {
			if spare[r.index] == nil {
				spare[r.index] = item.Object{}
			}
			spare[r.index][c.Name] = temporary(sqldb.CellText(t.table.Pick(r.before, []*sqldb.Column{c})[0]))
		}
	}
	return spare, nil
}

// holdersOf returns the rows that have in some columns what a record wants there.
func (t *tx) holdersOf(rows []*row, columns []*sqldb.Column, records []item.Object) []*row {
	wanted := map[string]bool{}
	for _, record := range records {
		if cells, err := sqldb.EncodeKey(columns, record); err == nil && !slices.Contains(cells, nil) {
			wanted[foldedText(columns, cells)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool {
		return r.before == nil || !wanted[foldedText(columns, t.table.Pick(r.before, columns))]
	})
}

// spareColumn returns the first of an index's columns that can take temporary values, or nil.
func (t *tx) spareColumn(ctx context.Context, columns []*sqldb.Column) (*sqldb.Column, func(held string) any, error) {
	for _, c := range columns {
		refers := slices.ContainsFunc(t.table.ForeignKeys, func(key sqldb.ForeignKey) bool { return slices.Contains(key.Columns, c.Name) })
		if c.Computed || slices.Contains(t.key, c) || refers && c.NotNull {
			continue
		}
		if obstacle, err := t.obstacleToTemporaryValues(ctx, []*sqldb.Column{c}); err != nil {
			return nil, nil, err
		} else if obstacle != "" {
			continue
		}
		temporary, err := t.temporaryValues(ctx, c, !c.NotNull)
		if _, none := errors.AsType[*sqldb.Refusal](err); !none {
			return c, temporary, err
		}
	}
	return nil, nil, nil
}
