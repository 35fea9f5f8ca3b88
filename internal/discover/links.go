package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// replacesShared reports whether new bytes would have a record deleted that items may share.
func replacesShared(t *coord.Target) bool {
	return t != nil && t.Def.Existing == definition.Keep && t.Traits.FixedContent
}

// watchesLinks reports whether the run must know every record to which an item links.
func (d *discovery) watchesLinks() bool { return slices.ContainsFunc(d.m.Targets, replacesShared) }

func linkSlot(r *tracking.Record) item.Hash {
	return item.HashText(r.Destination + " " + string(r.Key))
}

func (d *discovery) noteLinks(change kv.Change) {
	if change.Tracking == nil || !d.watchesLinks() {
		return
	}
	for _, r := range change.Tracking.Held() {
		if r.Linked && replacesShared(d.m.Target(r.Destination)) {
			*d.sharers.linked.At(linkSlot(r)) = true
		}
	}
}

// markShared tells an entry, which has its tracking, if it may not replace its record since other items link to that.
func (k *keyChecker) markShared(entry *events.Entry) error {
	if !slices.ContainsFunc(k.m.Targets, replacesShared) {
		return nil
	}
	own, err := heldKeys(entry.Tracking)
	entry.Shared = slices.ContainsFunc(own, func(r *tracking.Record) bool { return k.sharers.linked.Get(linkSlot(r)) })
	return err
}

// refreshLinks brings what links remember up to date with the writes of the items that made their records.
func (d *discovery) refreshLinks(ctx context.Context) (err error) {
	remembers := func(t *coord.Target) bool { return t.Def.Existing == definition.Keep && len(t.Def.Remember) > 0 }
	if d.opts.NoWait || !slices.ContainsFunc(d.m.Targets, remembers) {
		return nil
	}
	d.refreshed, err = d.leader.RefreshLinks(ctx)
	return err
}
