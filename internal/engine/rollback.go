package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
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
	// IgnoreDependents goes ahead although migrations that depend on these still have records, and deletes what those refer to.
	IgnoreDependents bool
}

func (o RollbackOptions) whole() bool { return o.Run == 0 && len(o.IDs) == 0 }

func (o RollbackOptions) command() events.Command {
	return events.Command{All: o.whole(), IDs: o.IDs, Run: o.Run, Force: o.Force}
}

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

// An undoing is a rollback of one or more migrations, from the command line or from published commands.
type undoing struct {
	engine *Engine
	RollbackOptions
	// named has all the migrations that are asked for, and groups the order of those that are undone now.
	named  []*definition.Migration
	groups [][]*coord.Migration
	// forces reports whether a migration's edited records are undone too.
	forces func(*coord.Migration) bool
}

// undo rolls groups back in their order. named has all the migrations of the command.
func (e *Engine) undo(ctx context.Context, groups [][]*coord.Migration, named []*coord.Migration, o RollbackOptions) ([]Result, error) {
	u := &undoing{engine: e, RollbackOptions: o, named: definitionsOf(named), groups: groups, forces: func(*coord.Migration) bool { return o.Force }}
	return e.schedule(ctx, kv.Rollback, slices.Concat(groups...), func(t *task) (_ coord.Report, err error) {
		own := u.options(ctx, t.migration, t.progress)
		own.Together, own.Unlinked, err = u.prepare(ctx, t.migration)
		if err != nil {
			return coord.Report{}, err
		}
		return rollback.Run(ctx, t.migration, own)
	})
}

func (u *undoing) options(ctx context.Context, m *coord.Migration, progress func(coord.Report)) rollback.Options {
	o := rollback.Options{Command: u.command(), Rebind: u.Rebind, IgnoreDependents: u.IgnoreDependents}
	o.Force, o.Forces = u.forces(m), u.forces
	o.Hooks = u.engine.hooks(ctx, progress, func(ctx context.Context) func() { return rollback.ServeUndos(ctx, m) })
	return o
}

// prepare refuses the rollback of a migration whose turn has come, or clears the way for it. Its results are for rollback.Options.
func (u *undoing) prepare(ctx context.Context, m *coord.Migration) (together, unlinked []*coord.Migration, _ error) {
	group := u.groups[slices.IndexFunc(u.groups, func(group []*coord.Migration) bool { return slices.Contains(group, m) })]
	if m == group[0] {
		if err := u.checkDependents(ctx, group); err != nil {
			return nil, nil, err
		}
	}
	// A migration that comes earlier may refer to this one. Those references must go before the records do.
	migrations := slices.Concat(u.groups...)
	for _, other := range migrations[slices.Index(migrations, m)+1:] {
		if !u.whole() || !other.Def.RefersLate(m.Def) {
			continue
		}
		if _, err := rollback.Unlink(ctx, other, u.options(ctx, other, nil)); err != nil {
			return nil, nil, fmt.Errorf("clear the references of %s: %w", other.Name, err)
		}
		unlinked = append(unlinked, other)
	}
	return group[slices.Index(group, m)+1:], unlinked, nil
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
