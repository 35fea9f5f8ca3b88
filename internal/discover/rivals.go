package discover

import (
	"context"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// loadKeys also lets the migration's rivals hold their keys at the same destination.
func (x *index) loadKeys(ctx context.Context, m *coord.Migration) error {
	x.loaded = true
	for _, def := range m.OtherOwners() {
		by := item.HashText("migration " + def.Name)
		x.rivals[holder(by[:])] = def.Name
		err := m.EachHeldKey(ctx, def, func(_ kv.Change, holdings []coord.HeldKey) error {
			for _, h := range holdings {
				x.keys[h.Target.Name].store(kindOf(h.Match), by, h.Stored)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, keys := range x.keys {
		if err := keys.load(ctx, x.rivals); err != nil {
			return err
		}
	}
	return nil
}
