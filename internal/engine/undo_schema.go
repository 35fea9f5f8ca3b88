package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/verify"
)

// A rollback drops foreign keys and indexes before it deletes rows, which is faster and undoes any cycle. But only the keys
// show which rows an edited row, or someone else's, still needs. So they go first only if every table will end up empty.

// splitAtSchema gives the groups that are undone first, and those that have to wait until no row is tracked.
func splitAtSchema(ctx context.Context, groups [][]*coord.Migration, o RollbackOptions) (first, last [][]*coord.Migration) {
	all := slices.Concat(groups...)
	var guarded []*coord.Migration
	for _, m := range all {
		if !o.whole() || !m.Def.FollowsRows() {
			continue
		}
		if hasKeys, err := m.HasRecords(ctx); hasKeys || err != nil {
			guarded = append(guarded, rowsOf(m, all)...)
		}
	}
	if allLeaveNoRows(ctx, guarded) {
		return groups, nil
	}
	for _, group := range groups {
		if slices.ContainsFunc(group, func(m *coord.Migration) bool { return !m.Def.IsSchema() }) {
			first = append(first, group)
		} else {
			last = append(last, group)
		}
	}
	return first, last
}

// rowsOf picks the migrations whose rows are written before a schema's statements run.
func rowsOf(schema *coord.Migration, migrations []*coord.Migration) []*coord.Migration {
	return slices.DeleteFunc(slices.Clone(migrations), func(m *coord.Migration) bool { return m.Def.IsSchema() || !schema.Def.Needs(m.Def) })
}

var errRowsStay = errors.New("some rows may stay")

// allLeaveNoRows reports false if it cannot tell. The rollback itself then reports the cause.
func allLeaveNoRows(ctx context.Context, migrations []*coord.Migration) bool {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for _, m := range migrations {
		group.Go(func() error { return checkLeavesNoRows(ctx, m) })
	}
	return group.Wait() == nil
}

// checkLeavesNoRows fails unless the migration has made every record of its destinations, and nobody has edited one.
func checkLeavesNoRows(ctx context.Context, m *coord.Migration) error {
	report, err := verify.Run(ctx, m, verify.Options{})
	if err != nil || report.Changed > 0 {
		return errRowsStay
	}
	// A plan's own targets cannot list.
	targets, err := coord.Detached(m.Def)
	for _, t := range targets {
		if err == nil {
			err = checkCount(ctx, t.Connector, report.Made[t.Name])
		}
		_ = t.Connector.Close() // It has only read.
	}
	return err
}

// checkCount fails if a destination has more than so many records.
func checkCount(ctx context.Context, dest connector.Destination, most int) error {
	lister, ok := dest.(connector.Lister)
	if !ok {
		return errRowsStay
	}
	return lister.List(ctx, func(item.Object) error {
		most--
		if most < 0 {
			return errRowsStay
		}
		return nil
	})
}

// undoSchemaLast leaves the schema whole while any row is tracked, since the next rollback needs its keys as much as this one did.
func (e *Engine) undoSchemaLast(ctx context.Context, groups [][]*coord.Migration, named []*coord.Migration, o RollbackOptions) ([]Result, error) {
	for _, schema := range slices.Concat(groups...) {
		for _, m := range rowsOf(schema, named) {
			hasRecords, err := m.HasRecords(ctx)
			if err != nil {
				return nil, err
			}
			if hasRecords {
				slog.Warn("the tables, indexes and foreign keys stay, since some rows do", "migration", m.Name,
					"next", "settle those rows and roll back again; where only a cycle of keys keeps them, first run `jetferry rollback "+schema.Name+"`")
				return nil, nil
			}
		}
	}
	return e.undo(ctx, groups, named, o)
}
