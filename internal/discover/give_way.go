package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Three writes can wait for each other: a new item wants the unique value of an orphan, whose children cannot let it go
// until they can refer to the new item. The orphan then gives way, and has a spare value until it is pruned.

// maxGiveWay bounds the orphans and the items that one run looks at for that.
const maxGiveWay = 10_000

// haveOrphansGiveWay comes once no retry frees any more blocked items.
func (d *discovery) haveOrphansGiveWay(ctx context.Context) error {
	var orphans, writes []*tracking.Item
	for _, t := range d.leader.Blocked() {
		if t.Error.Undo {
			orphans = append(orphans, t)
		} else {
			writes = append(writes, t)
		}
	}
	if orphans == nil || writes == nil {
		return nil
	}
	messages, err := d.messagesOf(ctx, writes[:min(len(writes), maxGiveWay)])
	if err != nil {
		return err
	}
	spare := map[*tracking.Item]item.Object{}
	for _, t := range d.m.Targets {
		if err := d.findSpareValues(ctx, t, orphans[:min(len(orphans), maxGiveWay)], messages, spare); err != nil {
			return t.WrapError(err)
		}
	}
	for orphan, values := range spare {
		entry := events.Entry{Identity: orphan.Identity, Version: orphan.Version, Known: true, GiveWay: true}
		entry.Payload, err = item.Encode(values)
		if err == nil {
			err = d.leader.Add(ctx, entry)
		}
		if err != nil {
			return err
		}
	}
	if len(spare) == 0 {
		return nil
	}
	d.leader.ResetRetries()
	return d.retryBlocked(ctx)
}

// findSpareValues adds, under a destination's name, the values of the orphans that are to give way there.
func (d *discovery) findSpareValues(ctx context.Context, t *coord.Target, orphans []*tracking.Item, writes []*events.Failure, spare map[*tracking.Item]item.Object) error {
	holder, ok := t.Connector.(connector.UniqueHolder)
	if !ok {
		return nil
	}
	wanted, err := d.recordsOf(ctx, t, writes)
	if err != nil {
		return err
	}
	orphans, keys := keysAt(t.Name, orphans)
	var values []item.Object
	err = t.Retry.Do(ctx, func() (err error) {
		values, err = holder.SpareValues(ctx, keys, wanted)
		return err
	})
	if err != nil || !slices.ContainsFunc(values, func(v item.Object) bool { return v != nil }) {
		return err
	}
	free, err := d.onlyFailedItemsReferTo(ctx, t, keys)
	if err != nil {
		return err
	}
	for i, orphan := range orphans {
		if values[i] == nil || !free[i] {
			continue
		}
		if spare[orphan] == nil {
			spare[orphan] = item.Object{}
		}
		spare[orphan][t.Name] = values[i]
	}
	return nil
}

// recordsOf maps the payloads of failures, and leaves out those that it cannot.
func (d *discovery) recordsOf(ctx context.Context, t *coord.Target, failures []*events.Failure) (records []item.Object, _ error) {
	conversion, err := t.Conversion(ctx)
	if err != nil {
		return nil, err
	}
	for _, failure := range failures {
		if failure == nil {
			continue
		}
		value, err := item.Decode(failure.Payload)
		if err != nil {
			continue
		}
		entry, _, err := d.refs.resolve(events.Entry{Identity: failure.Identity}, value, func(item.Hash) bool { return false })
		if err != nil {
			return nil, err
		}
		if record, failure := t.RecordFor(item.Typed{Value: value, Types: failure.Types}, entry.Ref, conversion); failure == nil {
			records = append(records, record)
		}
	}
	return records, nil
}

// keysAt gives the key of each record that some items have at a destination, and its item.
func keysAt(destination string, items []*tracking.Item) (owners []*tracking.Item, keys []item.Object) {
	for _, t := range items {
		for _, r := range t.Held() {
			if key, err := coord.DecodeKey(r.Key); err == nil && r.Destination == destination {
				owners, keys = append(owners, t), append(keys, key)
			}
		}
	}
	return owners, keys
}

// onlyFailedItemsReferTo reports that for the record under each key. Any other row that refers to one would keep it for good, with its spare value.
func (d *discovery) onlyFailedItemsReferTo(ctx context.Context, t *coord.Target, keys []item.Object) ([]bool, error) {
	type row struct{ table, name string }
	failed, keyFields := map[row]bool{}, map[string][]string{}
	defs := slices.DeleteFunc(append(d.def.Dependents(), d.def), func(def *definition.Migration) bool { return def.DestinationsReady() != nil })
	all := func(*definition.Destination) bool { return true }
	err := coord.EachTable(defs, all, func(def *definition.Migration, dest *definition.Destination, table connector.Constrained) error {
		items, err := d.unfinishedOf(ctx, def)
		_, own := keysAt(dest.Name, items)
		if err != nil || own == nil {
			return err
		}
		constraints, err := table.Constraints(ctx)
		if err != nil || len(constraints.Key) == 0 {
			return err
		}
		keyFields[constraints.Table] = constraints.Key
		named, err := table.Referrers(ctx, own, nil)
		for _, r := range named {
			failed[row{constraints.Table, r.Name}] = r.Name != ""
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	referred, err := t.Connector.(connector.Constrained).Referrers(ctx, keys, keyFields)
	free := make([]bool, len(referred))
	for i, r := range referred {
		free[i] = !slices.ContainsFunc(r.By, func(by connector.Referrer) bool { return !failed[row{by.Table, by.Name}] })
	}
	return free, err
}

// unfinishedOf lists a migration's failed and pending items.
func (d *discovery) unfinishedOf(ctx context.Context, def *definition.Migration) (items []*tracking.Item, _ error) {
	add := func(change kv.Change) error {
		if change.Tracking.State == tracking.Failed || change.Tracking.State == tracking.Pending {
			t, err := change.Entry.Decode()
			items = append(items, t)
			return err
		}
		return nil
	}
	if def == d.def {
		x, err := d.leader.Index(ctx)
		if err == nil {
			err = x.Unfinished(add)
		}
		return items, err
	}
	other, run, err := d.m.OpenOther(ctx, def)
	if err != nil {
		return nil, err
	}
	if x := other.ShareIndex(ctx, run); x != nil {
		defer x.Release()
		err = x.Unfinished(add)
	} else {
		err = other.Store.Glance(ctx, add)
	}
	return items, err
}
