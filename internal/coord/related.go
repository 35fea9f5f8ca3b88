package coord

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// OpenOther opens another migration of the definition, and reads its latest run.
func (m *Migration) OpenOther(ctx context.Context, def *definition.Migration) (*Migration, *kv.Run, error) {
	other, err := m.Node.Open(ctx, def)
	if err != nil {
		return nil, nil, err
	}
	run, err := other.Store.Run(ctx)
	return other, run, err
}

// dependsEitherWay reports whether def is m's own definition, or depends_on orders the two.
func (m *Migration) dependsEitherWay(def *definition.Migration) bool {
	return def == m.Def || m.Def.Needs(def) || def.Needs(m.Def)
}

// FindUnrelated finds the pairs among the connected migrations of one command that have no destination in common,
// now or in their tracking. Until forget is called, OtherOwners leaves them out, so that each does not read the state of all.
func (n *Node) FindUnrelated(ctx context.Context, migrations []*Migration) (forget func(), err error) {
	unrelated := map[*Migration]map[*definition.Migration]bool{}
	for _, m := range migrations {
		unrelated[m] = map[*definition.Migration]bool{}
	}
	for _, other := range migrations {
		run, err := other.Store.Run(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", other.Name, err)
		}
		for _, m := range migrations {
			unrelated[m][other.Def] = !m.Overlaps(other) && !m.ReadsTrackingOf(other.Def, run.State)
		}
	}
	n.unrelated = unrelated
	return func() { n.unrelated = nil }, nil
}

// OtherOwners lists the other migrations, whose records this one must not write. It leaves out those that
// depends_on orders with it, since that says in which order two writes to one record are undone.
func (m *Migration) OtherOwners() []*definition.Migration {
	return slices.DeleteFunc(slices.Clone(m.Def.File.Migrations), func(def *definition.Migration) bool {
		return m.dependsEitherWay(def) || m.Node.unrelated[m][def]
	})
}

// parents lists the migrations that this one depends on.
func (m *Migration) parents() []*definition.Migration {
	return slices.DeleteFunc(slices.Clone(m.Def.File.Migrations), func(def *definition.Migration) bool { return def == m.Def || !m.Def.Needs(def) })
}

// ReadsTrackingOf reports whether a run of m may look at the tracking of a migration with this state.
func (m *Migration) ReadsTrackingOf(def *definition.Migration, state kv.MigrationState) bool {
	return m.dependsEitherWay(def) || slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.sharesAny(state) })
}

// Overlaps reports whether two connected migrations have a destination in common.
func (m *Migration) Overlaps(other *Migration) bool {
	return slices.ContainsFunc(m.Targets, func(t *Target) bool {
		return slices.ContainsFunc(other.Targets, func(o *Target) bool { return o.Traits.Address == t.Traits.Address })
	})
}

// sharesAny reports whether any destination of a migration with this state is at t's address.
func (t *Target) sharesAny(state kv.MigrationState) bool {
	for name := range state.Addresses {
		if t.SharesWith(state, name) {
			return true
		}
	}
	return false
}

// targetsSharedWith names the destinations at which some other migrations have written too.
func (m *Migration) targetsSharedWith(ctx context.Context, others []*definition.Migration) (names []string, _ error) {
	for _, def := range others {
		_, run, err := m.OpenOther(ctx, def)
		if err != nil {
			return nil, err
		}
		for _, t := range m.Targets {
			if t.sharesAny(run.State) && !slices.Contains(names, t.Name) {
				names = append(names, t.Name)
			}
		}
	}
	return names, nil
}

// otherOwnersKeys gives the keySlot of each assigned key that other migrations hold at this one's destinations.
func (m *Migration) otherOwnersKeys(ctx context.Context) (map[item.Hash]bool, error) {
	keys := map[item.Hash]bool{}
	if !slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.Traits.AssignsKeys }) {
		return keys, nil
	}
	for _, def := range m.OtherOwners() {
		err := m.EachHeldKey(ctx, def, func(_ kv.Change, held []HeldKey) error {
			for _, h := range held {
				if !h.Match && h.Target.Traits.AssignsKeys {
					keys[keySlot(h.Target.Name, h.Stored)] = true
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// DependentsWithRecords opens the dependents that may have anything at a destination.
func (m *Migration) DependentsWithRecords(ctx context.Context) (dependents []*Migration, _ error) {
	for _, def := range m.Def.Dependents() {
		dependent, err := m.Node.Open(ctx, def)
		if err != nil {
			return nil, err
		}
		hasRecords, err := dependent.HasRecords(ctx)
		if err != nil {
			return nil, err
		}
		if hasRecords {
			dependents = append(dependents, dependent)
		}
	}
	return dependents, nil
}

// HasDependents reports whether other migrations depend on this destination's migration.
func (t *Target) HasDependents() bool { return len(t.migration.Def.Dependents()) > 0 }
