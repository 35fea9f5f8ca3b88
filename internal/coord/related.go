package coord

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// sharedWith lists the destinations at which some other migrations have written too.
func (m *Migration) sharedWith(ctx context.Context, others []*definition.Migration) (names []string, err error) {
	for _, def := range others {
		_, run, err := m.OpenOther(ctx, def)
		if err != nil {
			return nil, err
		}
		for _, t := range m.Targets {
			for name := range run.State.Addresses {
				if t.SharesWith(run.State, name) && !slices.Contains(names, t.Name) {
					names = append(names, t.Name)
				}
			}
		}
	}
	return names, nil
}

// parents lists the migrations that this one depends on.
func (m *Migration) parents() []*definition.Migration {
	return slices.DeleteFunc(slices.Clone(m.Def.File.Migrations), func(def *definition.Migration) bool { return def == m.Def || !m.Def.Needs(def) })
}

// otherOwnersKeys gives the assigned keys that other migrations hold at this one's destinations.
func (m *Migration) otherOwnersKeys(ctx context.Context) (map[item.Hash]bool, error) {
	keys := map[item.Hash]bool{}
	if !slices.ContainsFunc(m.Targets, func(t *Target) bool { return t.Traits.AssignsKeys }) {
		return keys, nil
	}
	for _, def := range m.OtherOwners() {
		err := m.EachHeldKey(ctx, def, func(_ kv.Change, holdings []HeldKey) error {
			for _, h := range holdings {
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

// HasDependents reports whether other migrations depend on the destination's own.
func (t *Target) HasDependents() bool { return len(t.migration.Def.Dependents()) > 0 }
