package coord

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A share is a record that one item has made, and that others link to.
type share struct {
	maker   KeyHolder
	linkers []KeyHolder
}

// mayHaveLinks reports whether tracking had links when the run began, or may have gained some.
func (l *Leader) mayHaveLinks() bool {
	keeps := func(t *Target) bool { return t.Def.Existing == definition.Keep }
	return l.summary.links || l.Run.Kind != kv.Rollback && slices.ContainsFunc(l.Migration.Targets, keeps)
}

// findShares waits for all batches, and reads the shares from tracking.
func (l *Leader) findShares(ctx context.Context) (shares []share, _ error) {
	if !l.mayHaveLinks() {
		return nil, nil
	}
	if err := l.awaitBatches(ctx); err != nil {
		return nil, err
	}
	linked, err := l.linkedKeys(ctx)
	if err == nil {
		err = l.Migration.FindHolders(ctx, linked, []*definition.Migration{l.Migration.Def})
	}
	if err != nil {
		return nil, err
	}
	for _, key := range linked {
		var s share
		for _, holder := range key.Holders {
			switch {
			case holder.ReadFailure != nil:
				return nil, key.Target.WrapError(holder.ReadFailure)
			case holder.Unproven:
			case holder.Record.Linked:
				s.linkers = append(s.linkers, holder)
			case holder.Record.Made():
				s.maker = holder
			}
		}
		if s.maker.Record != nil {
			shares = append(shares, s)
		}
	}
	return shares, nil
}

// linkedKeys lists once each key that some item links to.
func (l *Leader) linkedKeys(ctx context.Context) (keys []*WantedKey, _ error) {
	seen := map[item.Hash]bool{}
	err := l.Migration.Store.Glance(ctx, func(change kv.Change) error {
		for _, r := range change.Tracking.Held() {
			t := l.Migration.Target(r.Destination)
			if !r.Linked || t == nil || seen[keySlot(t.Name, r.Key)] {
				continue
			}
			seen[keySlot(t.Name, r.Key)] = true
			values, err := DecodeKey(r.Key)
			if err != nil {
				return err
			}
			keys = append(keys, &WantedKey{Target: t, Values: values})
		}
		return nil
	})
	return keys, err
}

// HandOver passes each record that its maker leaves to an item that goes on linking to it, if there is one.
// The maker is then left with a link, so the record is deleted only with the last of them. It waits for all batches.
func (l *Leader) HandOver(ctx context.Context, leaves func(item.Identity, *tracking.Record) bool) error {
	shares, err := l.findShares(ctx)
	if err != nil {
		return err
	}
	shares = slices.DeleteFunc(shares, func(s share) bool { return !leaves(s.maker.Identity, s.maker.Record) })
	// The two sides of a hand-over are in one batch, and so are stored together.
	for some := range slices.Chunk(shares, events.MaxBatch/2) {
		changed := map[item.Identity]*tracking.Item{}
		for _, s := range some {
			if err := l.handOver(ctx, s, leaves, changed); err != nil {
				return err
			}
		}
		if err := l.StoreTracking(ctx, slices.Collect(maps.Values(changed))); err != nil {
			return err
		}
	}
	return nil
}

func (l *Leader) handOver(ctx context.Context, s share, leaves func(item.Identity, *tracking.Record) bool, changed map[item.Identity]*tracking.Item) error {
	heirs := slices.DeleteFunc(s.linkers, func(h KeyHolder) bool { return leaves(h.Identity, h.Record) })
	if len(heirs) == 0 {
		return nil
	}
	// An item whose undo has failed may be tried again in this run.
	heir := heirs[max(slices.IndexFunc(heirs, func(h KeyHolder) bool { return h.Error == nil }), 0)]
	var records []*tracking.Record
	for _, h := range []KeyHolder{s.maker, heir} {
		if changed[h.Identity] == nil {
			whole, err := l.Tracking(ctx, h.Identity)
			if err != nil {
				return err
			}
			changed[h.Identity] = whole
		}
		for _, r := range changed[h.Identity].Held() {
			if r.Destination == h.Record.Destination && bytes.Equal(r.Key, h.Record.Key) {
				records = append(records, r)
			}
		}
	}
	// Links that spell the key in two ways give the same share twice.
	if len(records) == 2 && records[0].Made() && records[1].Linked {
		tracking.HandOver(records[0], records[1])
		if t := changed[heir.Identity]; t.State == tracking.Migrated && records[1].State.InDoubt() {
			// With no version, the next run writes the item, which ends the doubt.
			t.Version = item.Hash{}
		}
	}
	return nil
}

// DisownIfGone lets another item make a shared record again, if it is gone: the item that made it before then only links to it.
// All batches must be settled.
func (l *Leader) DisownIfGone(ctx context.Context, t *Target, maker KeyHolder) (gone bool, _ error) {
	whole, err := l.Tracking(ctx, maker.Identity)
	if err != nil {
		return false, err
	}
	made := slices.DeleteFunc(slices.Clone(whole.Held()), func(r *tracking.Record) bool {
		return r.Destination != t.Name || !bytes.Equal(r.Key, maker.Record.Key) || !r.Made() || r.Task != ""
	})
	if len(made) == 0 {
		return false, nil
	}
	results, err := t.ReadTracked(ctx, made)
	if err != nil || !results[0].Done || results[0].Record != nil || t.UnknownAbsence(results[0].Absence, made[0].Absence) {
		return false, err
	}
	whole.Disown(made[0])
	return true, l.StoreTracking(ctx, []*tracking.Item{whole})
}

// RefreshLinks gives each link the remembered fields that the maker of its record has seen since, and reports whether any
// has changed. Those items lose their version, so that the next run maps them again. It waits for all batches.
func (l *Leader) RefreshLinks(ctx context.Context) (refreshed bool, _ error) {
	shares, err := l.findShares(ctx)
	if err != nil {
		return false, err
	}
	for _, s := range shares {
		made := s.maker.Record
		stale := slices.DeleteFunc(s.linkers, func(h KeyHolder) bool {
			return bytes.Equal(h.Record.Remembered, made.Remembered) || made.Remembered == nil || made.State.InDoubt() ||
				max(made.Revised, made.KeyedIn()) < max(h.Record.Revised, h.Record.KeyedIn())
		})
		for some := range slices.Chunk(stale, events.MaxBatch) {
			if err := l.refreshLinks(ctx, some, made); err != nil {
				return false, err
			}
			refreshed = true
		}
	}
	return refreshed, nil
}

func (l *Leader) refreshLinks(ctx context.Context, linkers []KeyHolder, made *tracking.Record) error {
	var items []*tracking.Item
	for _, h := range linkers {
		whole, err := l.Tracking(ctx, h.Identity)
		if err != nil {
			return err
		}
		for _, r := range whole.Held() {
			if r.Destination == made.Destination && bytes.Equal(r.Key, h.Record.Key) {
				r.Remembered, r.Revised = made.Remembered, l.Run.Number
			}
		}
		if whole.State == tracking.Migrated {
			whole.Version = item.Hash{}
		}
		items = append(items, whole)
	}
	return l.StoreTracking(ctx, items)
}

// Tracking gives all that is tracked of an item, as Index has it.
func (l *Leader) Tracking(ctx context.Context, id item.Identity) (*tracking.Item, error) {
	entry, err := l.Entry(ctx, id.Token())
	if err != nil {
		return nil, err
	}
	return entry.Decode()
}

// StoreTracking replaces, all or nothing, the tracking of up to a batch of items that no batch is working on.
func (l *Leader) StoreTracking(ctx context.Context, items []*tracking.Item) error {
	entries := make([]events.Entry, len(items))
	for i, t := range items {
		stored, err := t.AppendEntry(nil)
		if err != nil {
			return err
		}
		entries[i] = events.Entry{Identity: t.Identity, Known: true, Tracking: stored, Store: true}
	}
	if err := l.addBatch(ctx, entries); err != nil {
		return err
	}
	return l.awaitBatches(ctx)
}
