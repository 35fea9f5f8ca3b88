package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/rollback"
)

// A rollback never deletes a record that a dependent's record refers to. Where `ref` or a foreign key says which
// those are, they stay and the rest is undone. This file refuses the rollback where nothing does.

// checkDependents refuses a group before its first member starts, since a cycle that is undone by half has broken keys.
func (u *undoing) checkDependents(ctx context.Context, group []*coord.Migration) error {
	if u.IgnoreDependents {
		return nil
	}
	for _, m := range group {
		dependents, err := m.DependentsWithRecords(ctx)
		if err != nil {
			return err
		}
		for _, dependent := range dependents {
			if slices.Contains(definitionsOf(group), dependent.Def) {
				continue
			}
			if err := u.checkDependent(ctx, m, dependent); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *undoing) checkDependent(ctx context.Context, m, dependent *coord.Migration) error {
	latest, err := dependent.Store.Run(ctx)
	if err != nil {
		return err
	}
	named := slices.Contains(u.named, dependent.Def)
	askedToGo := named || latest.Whole && latest.Phase == kv.Done
	refusal := func(why string) error {
		return coord.Refuse("%s depends on %s and still has records%s, or use `jetferry rollback --ignore-dependents`", dependent.Name, m.Name, why)
	}
	var refused error
	switch {
	case u.whole() && !askedToGo:
		return refusal("; roll it back too")
	case latest.State.Importing:
		refused = fmt.Errorf("%s: %w", dependent.Name, coord.ErrImporting)
	case askedToGo && m.Def.IsSchema(), named && !u.whole():
		// A schema drops no table that has rows, and items that are named in both are meant to go together.
		return nil
	case !named && latest.Live() && latest.Kind != kv.Rollback && !latest.IsWindow():
		refused = refusal(fmt.Sprintf(", and its run %d may be writing more; wait for that, end it with `jetferry stop %s`", latest.Number, dependent.Name))
	case referencesAreKnown(ctx, dependent.Def, m.Def):
		return nil
	default:
		refused = refusal(", and neither `ref` nor a foreign key shows which records they need; undo them first")
	}
	if deletes, err := rollback.MayDelete(ctx, m, u.command()); err != nil || !deletes {
		return err
	}
	return refused
}

// referencesAreKnown reports whether `ref` or a foreign key accounts for each link by which a dependent needs a migration.
func referencesAreKnown(ctx context.Context, dependent, parent *definition.Migration) bool {
	for _, needed := range dependent.Before {
		leadsToParent := needed == parent || needed.Needs(parent)
		if leadsToParent && !callsRef(dependent, needed) && !hasForeignKeys(ctx, dependent, needed) {
			return false
		}
	}
	return true
}

func callsRef(from, to *definition.Migration) bool {
	for _, ref := range from.Refs {
		if ref.Migration == to {
			return true
		}
	}
	return false
}

// hasForeignKeys reports whether each destination of a child has a foreign key to each of a parent. It reports false if it cannot tell.
func hasForeignKeys(ctx context.Context, child, parent *definition.Migration) bool {
	if child.DestinationsReady() != nil || parent.DestinationsReady() != nil {
		return false
	}
	tables, err := readTables(ctx, []*definition.Migration{child, parent})
	if err != nil || len(tables) != len(child.Destinations)+len(parent.Destinations) {
		return false
	}
	for _, from := range tables[:len(child.Destinations)] {
		for _, to := range tables[len(child.Destinations):] {
			if !from.refersTo(to) {
				return false
			}
		}
	}
	return true
}

func (t table) refersTo(parent table) bool {
	return slices.ContainsFunc(t.Parents, func(p connector.ParentTable) bool { return p.Table == parent.Table })
}
