package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/rollback"
)

// RollbackOptions say what to undo. With neither Run nor IDs, that is everything.
type RollbackOptions struct {
	Run int
	IDs []item.Identity
	// Force also undoes records that were edited at the destination.
	Force bool
	// Rebind accepts a new address for the same destination.
	Rebind bool
	// IgnoreDependents goes ahead although migrations that depend on these still have records.
	IgnoreDependents bool
}

func (o RollbackOptions) whole() bool { return o.Run == 0 && len(o.IDs) == 0 }

// Rollback undoes the named migrations, or all of them, dependents first.
func (e *Engine) Rollback(ctx context.Context, names []string, o RollbackOptions) ([]Result, error) {
	if o.Run > 0 && len(names) != 1 && len(e.file.Migrations) > 1 {
		return nil, Usagef("--run takes one migration, since each numbers its runs by itself")
	}
	migrations, err := e.connect(ctx, names)
	if err != nil {
		return nil, err
	}
	slices.Reverse(migrations)
	if len(names) == 0 && o.whole() {
		// What is decided below must not change meanwhile. Any other rollback may yet be refused, and halts a follower once it is not.
		if err := follow.Halt(ctx, migrations, kv.Rollback); err != nil {
			return nil, err
		}
	}
	groups, err := undoGroups(ctx, migrations)
	if err != nil {
		return nil, err
	}
	migrations = slices.Concat(groups...)
	first, last := splitAtSchema(ctx, groups, o)
	results, err := e.undo(ctx, first, migrations, o)
	if err == nil && last != nil {
		var more []Result
		more, err = e.undoSchemaLast(ctx, last, migrations, o)
		results = append(results, more...)
	}
	return e.validateKeys(ctx, migrations, results, cmp.Or(err, e.releaseUndone(ctx, migrations)))
}

// undo rolls groups back in their order. named has all the migrations of the command.
func (e *Engine) undo(ctx context.Context, groups [][]*coord.Migration, named []*coord.Migration, o RollbackOptions) ([]Result, error) {
	migrations := slices.Concat(groups...)
	options := func(m *coord.Migration, progress func(coord.Report)) rollback.Options {
		return rollback.Options{
			Command: events.Command{All: o.whole(), IDs: o.IDs, Run: o.Run, Force: o.Force},
			Rebind:  o.Rebind,
			Hooks:   e.hooks(ctx, progress, func(ctx context.Context) func() { return rollback.ServeUndos(ctx, m) }),
		}
	}
	return e.schedule(ctx, kv.Rollback, migrations, func(t *task) (coord.Report, error) {
		m := t.migration
		group := groups[slices.IndexFunc(groups, func(group []*coord.Migration) bool { return slices.Contains(group, m) })]
		// A cycle that is undone by half has broken keys, so all its members are checked before the first starts.
		if m == group[0] {
			if err := e.checkDependents(ctx, group, named, o); err != nil {
				return coord.Report{}, err
			}
		}
		// A migration that comes earlier may refer to this one. Those references must go before the records do.
		for _, other := range migrations[slices.Index(migrations, m)+1:] {
			if o.whole() && other.Def.RefersLate(m.Def) {
				if _, err := rollback.Unlink(ctx, other, options(other, nil)); err != nil {
					return coord.Report{}, fmt.Errorf("clear the references of %s: %w", other.Name, err)
				}
			}
		}
		own := options(m, t.progress)
		own.Together = group[slices.Index(group, m)+1:]
		return rollback.Run(ctx, m, own)
	})
}

// checkDependents refuses to roll a group back while other migrations that depend on it still have records.
func (e *Engine) checkDependents(ctx context.Context, group, named []*coord.Migration, o RollbackOptions) error {
	if o.IgnoreDependents {
		return nil
	}
	for _, m := range group {
		dependents, err := e.open(ctx, m.Def.Dependents())
		if err != nil {
			return err
		}
		// A dependent that is named too has just been rolled back, or is about to be unlinked.
		// Only if it was rolled back whole must it have no records left, and not even then for a schema, which drops no table that has rows.
		dependents = slices.DeleteFunc(dependents, func(d *coord.Migration) bool {
			emptied := o.whole() && d.Def.Needs(m.Def) && !m.Def.IsSchema()
			return slices.Contains(group, d) || slices.Contains(named, d) && !emptied
		})
		if err := rollback.CheckDependents(ctx, m, dependents); err != nil {
			return err
		}
	}
	return nil
}

// Forget drops a migration's tracking, and leaves its destinations as they are.
func (e *Engine) Forget(ctx context.Context, name string) ([]Result, error) {
	migrations, err := e.Open(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	results, err := e.schedule(ctx, kv.Forget, migrations, func(t *task) (coord.Report, error) { return rollback.Forget(ctx, t.migration) })
	return results, cmp.Or(err, e.releaseUndone(ctx, migrations))
}

// Resolve records what became of an item's ambiguous create. key is a JSON value, or nil if no record was made.
func (e *Engine) Resolve(ctx context.Context, name string, id item.Identity, key any) ([]Result, error) {
	migrations, err := e.connect(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	return e.schedule(ctx, kv.Resolve, migrations, func(t *task) (coord.Report, error) { return rollback.Resolve(ctx, t.migration, id, key) })
}
