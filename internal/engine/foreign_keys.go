package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
)

// A table is a destination that has foreign keys.
type table struct {
	connector.Constraints
	migration *definition.Migration
}

// readTables reads the foreign keys of the migrations' destinations. It fails if one may not switch its checks off.
func readTables(ctx context.Context, defs []*definition.Migration) (tables []table, _ error) {
	unchecked := slices.ContainsFunc(defs, (*definition.Migration).ChecksAfter)
	if !unchecked && len(defs) < 2 {
		return nil, nil
	}
	all := func(*definition.Destination) bool { return true }
	err := coord.EachTable(defs, all, func(m *definition.Migration, d *definition.Destination, dest connector.Constrained) error {
		var policy retry.Policy
		if unchecked {
			policy.Retries = d.Retries
		}
		var found connector.Constraints
		err := policy.Do(ctx, func() (err error) {
			found, err = dest.Constraints(ctx)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: destination %s: %w", m.Name, d.Name, err)
		}
		tables = append(tables, table{found, m})
		return nil
	})
	if !unchecked {
		// The error is dropped: the migration that it concerns reports it later, and the others can still run.
		return tables, ctx.Err()
	}
	return tables, err
}

// checkForeignKeys refuses migrations whose tables cannot be loaded, before any is written.
func (e *Engine) checkForeignKeys(ctx context.Context, defs []*definition.Migration) error {
	for _, def := range defs {
		if err := def.DestinationsReady(); err != nil {
			return err
		}
	}
	tables, err := readTables(ctx, defs)
	if err != nil {
		return err
	}
	return e.refuseCycles(ctx, tables)
}

// refuseCycles names the empty tables of which none can take its first row before another has.
func (e *Engine) refuseCycles(ctx context.Context, tables []table) error {
	blocking := func(child, parent table) []connector.ParentTable {
		return slices.DeleteFunc(slices.Clone(child.Parents), func(p connector.ParentTable) bool { return !p.Blocks || p.Table != parent.Table })
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t table) bool {
		return !slices.ContainsFunc(t.Parents, func(p connector.ParentTable) bool { return p.Blocks })
	})
	var errs []error
	for _, cycle := range components(tables, func(child, parent table) bool { return len(blocking(child, parent)) > 0 }) {
		if len(cycle) == 1 || !slices.ContainsFunc(cycle, func(t table) bool { return e.hasItems(ctx, t.migration) }) {
			continue
		}
		var names, keys []string
		for _, child := range cycle {
			names = append(names, child.migration.Name)
			for _, parent := range cycle {
				for _, p := range blocking(child, parent) {
					keys = append(keys, p.Key)
				}
			}
		}
		slices.Sort(keys)
		errs = append(errs, fmt.Errorf("%s: NOT NULL foreign keys form a cycle, so none of these empty tables can take its first row:\n  - %s\n"+
			"Set `checks: after` for each of these tables, which loads them with the keys unchecked and validates those afterwards",
			strings.Join(slices.Compact(names), ", "), strings.Join(slices.Compact(keys), "\n  - ")))
	}
	return errors.Join(errs...)
}

// cycleSample is how many rows hasItems reads.
const cycleSample = 1000

// hasItems reports whether a migration may have anything to write.
func (e *Engine) hasItems(ctx context.Context, def *definition.Migration) bool {
	source, err := e.source(def, sources.Scope{Sample: true})
	if err != nil {
		return true
	}
	rows, err := discover.First(ctx, def, source, cycleSample)
	return err != nil || len(rows) == cycleSample || slices.ContainsFunc(rows, func(row discover.Preview) bool { return !row.Skipped })
}

// validateKeys takes the outcome of a command that writes, and adds a coord.BrokenKeys error if any keys are broken.
func (e *Engine) validateKeys(ctx context.Context, migrations []*coord.Migration, results []Result, err error) ([]Result, error) {
	if e.plan != nil || err != nil && ctx.Err() != nil {
		return results, err
	}
	invalid := coord.ValidateKeys(ctx, definitionsOf(migrations))
	if err == nil {
		return results, invalid
	}
	return results, errors.Join(err, invalid)
}

func definitionsOf(migrations []*coord.Migration) []*definition.Migration {
	defs := make([]*definition.Migration, len(migrations))
	for i, m := range migrations {
		defs[i] = m.Def
	}
	return defs
}
