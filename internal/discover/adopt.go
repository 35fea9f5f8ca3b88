package discover

import (
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// noteExisting collects the items whose create was refused with the key of a record that is there already.
func (d *discovery) noteExisting(change kv.Change) {
	if t := change.Tracking; t != nil && t.Error != nil && t.Error.Existing != nil && t.Error.Existing.Run == d.leader.Run.Number {
		d.named[t.Identity] = *t.Error.Existing
	}
}

// adoptNamed links those items to their records, and sends them again. A replica cannot, since it does not know who holds a key.
func (d *discovery) adoptNamed(ctx context.Context) error {
	ids := slices.Sorted(maps.Keys(d.named))
	keys := make([]*coord.WantedKey, len(ids))
	for i, id := range ids {
		values, err := coord.DecodeKey(d.named[id].Key)
		if err != nil {
			return err
		}
		keys[i] = &coord.WantedKey{Target: d.m.Target(d.named[id].Destination), Values: values}
	}
	clear(d.named)
	failures, err := d.m.CheckAdoptions(ctx, ids, keys)
	if err != nil {
		return err
	}
	items := make([]*tracking.Item, len(ids))
	for i, id := range ids {
		items[i], err = d.leader.Tracking(ctx, id)
		if err == nil && failures[id] == nil {
			err = items[i].Adopt(keys[i].Target.Name, keys[i].Values, d.leader.Run.Number)
		}
		if err != nil {
			return err
		}
		items[i].Error.Existing = nil
	}
	for some := range slices.Chunk(items, events.MaxBatch) {
		if err := d.leader.StoreTracking(ctx, some); err != nil {
			return err
		}
	}
	return d.sendAgain(ctx, items, failures)
}
