package coord

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A repair takes lost records out of tracking before a run begins its work, so that their
// items are created again and never touch the record that now has their key.
type repair struct {
	m      *Migration
	leader *Leader
	// was gives the earlier state of each item that the repair has changed.
	was map[string]tracking.State
}

// KeysReused reports whether two items track one assigned key. The next run repairs that.
func (m *Migration) KeysReused(ctx context.Context) (bool, error) {
	assigned := m.AssignedKeys()
	err := m.Store.Skim(ctx, kv.Revision{}, func(change kv.Change) error {
		if change.Tracking != nil {
			assigned.Add(change.Tracking)
		}
		return nil
	})
	return assigned.Reused(), err
}

// dropLost repairs tracking, and passes on what it changes as a scan would.
func (l *Leader) dropLost(ctx context.Context, assigned *AssignedKeys, rivals map[item.Hash]bool, emptied bool, changed func(kv.Change) error) error {
	// Referrers must be mapped again even if this run dies half way.
	run, err := l.Migration.Store.Update(ctx, l.Run.ID, func(run *kv.Run) { run.State.NoteKeysChanged(run.Number) })
	if err != nil {
		return err
	}
	r := repair{l.Migration, l, map[string]tracking.State{}}
	if assigned.Reused() {
		if err := r.dropReused(ctx, assigned); err != nil {
			return err
		}
	}
	for _, t := range l.Migration.Targets {
		if err := r.dropTaken(ctx, t, rivals); err != nil {
			return err
		}
		// Elsewhere, absence may be an outage.
		if emptied && t.Traits.Literal && t.Traits.AssignsKeys {
			if err := r.dropGone(ctx, t); err != nil {
				return err
			}
		}
	}
	return l.Migration.Store.Skim(ctx, run.Revision(), func(change kv.Change) error {
		if change.Was == "" {
			change.Was = r.was[change.Token]
		}
		return changed(change)
	})
}

// dropReused leaves each key that was assigned twice to the later record.
func (r repair) dropReused(ctx context.Context, suspects *AssignedKeys) error {
	// A lagging replica may have shown a key that its item has since given up, so the suspects are judged again.
	latest := map[string]kv.Change{}
	err := r.m.Store.Scan(ctx, func(change kv.Change) error {
		delete(latest, change.Token)
		if change.Tracking != nil && slices.ContainsFunc(change.Tracking.Records, func(record *tracking.Record) bool {
			slot, _ := suspects.slot(record)
			return suspects.reused[slot]
		}) {
			latest[change.Token] = change
		}
		return nil
	})
	if err != nil {
		return err
	}
	var items []*tracking.Item
	assigned := r.m.AssignedKeys()
	for _, change := range slices.SortedFunc(maps.Values(latest), func(a, b kv.Change) int { return a.Revision.Compare(b.Revision) }) {
		items = append(items, change.Tracking)
		assigned.Add(change.Tracking)
	}

	lost := map[item.Hash][]*tracking.Record{}
	var losers, overwritten []*tracking.Item
	for _, t := range items {
		before := len(t.Records)
		for _, record := range t.Records {
			if slot, _ := assigned.slot(record); assigned.Lost(t, record) {
				lost[slot] = append(lost[slot], record)
				r.lose(t, record)
			}
		}
		if len(t.Records) < before {
			losers = append(losers, t)
		}
	}
	for _, t := range items {
		for _, record := range t.Records {
			if slot, _ := assigned.slot(record); acceptOverwrites(record, lost[slot]) {
				r.markPending(t)
				overwritten = append(overwritten, t)
			}
		}
	}
	slog.Warn("records were deleted at the destination, which has given their keys to other items", "migration", r.m.Name, "items", len(losers))
	// Once a loser is stored, nothing shows that it wrote over the holder.
	return r.store(ctx, slices.Concat(overwritten, losers))
}

// acceptOverwrites reports whether lost records were written after their key went to the holder.
// What they left is then no edit, and the holder needs writing again.
func acceptOverwrites(holder *tracking.Record, lost []*tracking.Record) (overwritten bool) {
	for _, record := range lost {
		if record.LastRun() < holder.KeyedIn() {
			continue
		}
		overwritten, holder.Sent = true, item.Hash{}
		// Until then it has the lost record's match values, by which the loser would adopt it.
		holder.Matches = slices.Concat(record.Matches, holder.Matches)
		for _, field := range record.Fields {
			// A field that the holder's item lacks is then undone like any that is no longer written.
			holder.Accept(field.Name, field.Hash)
		}
	}
	return overwritten
}

// dropGone reads every tracked record of a destination that may have been emptied, before it assigns their keys again.
func (r repair) dropGone(ctx context.Context, t *Target) error {
	gone, present := 0, 0
	err := r.readTracked(ctx, t, nil, func(_ *tracking.Record, result connector.Result) (lost bool) {
		if result.Record == nil {
			gone++
		} else {
			present++
		}
		return false
	})
	if err != nil || gone == 0 {
		return err
	}
	return r.readTracked(ctx, t, nil, func(record *tracking.Record, result connector.Result) (lost bool) {
		// Where most are gone, one that differs in most fields was made since by somebody else.
		return result.Record == nil || gone > present && 2*len(t.Edited(record, result)) > len(record.Fields)
	})
}

// dropTaken drops the records whose key a rival holds too, unless they are as this migration left them.
func (r repair) dropTaken(ctx context.Context, t *Target, rivals map[item.Hash]bool) error {
	if len(rivals) == 0 || !t.Traits.AssignsKeys {
		return nil
	}
	return r.readTracked(ctx, t, rivals, func(record *tracking.Record, result connector.Result) (lost bool) {
		return result.Record != nil && len(t.Edited(record, result)) > 0
	})
}

// readTracked reads every tracked record, or only those under some keys, and drops those that judge calls lost.
func (r repair) readTracked(ctx context.Context, t *Target, only map[item.Hash]bool, judge func(*tracking.Record, connector.Result) (lost bool)) error {
	var items []*tracking.Item
	var records []*tracking.Record
	flush := func() error {
		results, err := t.ReadTracked(ctx, records)
		if err != nil {
			return err
		}
		var losers []*tracking.Item
		for i, result := range results {
			if result.Done && judge(records[i], result) {
				r.lose(items[i], records[i])
				losers = append(losers, items[i])
			}
		}
		items, records = nil, nil
		return r.store(ctx, losers)
	}
	err := r.m.Store.Scan(ctx, func(change kv.Change) error {
		if change.Tracking == nil {
			return nil
		}
		for _, record := range change.Tracking.Held() {
			if record.Destination == t.Name && record.Create == nil && (only == nil || only[keySlot(t.Name, record.Key)]) {
				items, records = append(items, change.Tracking), append(records, record)
			}
		}
		if len(records) < events.MaxBatch {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (r repair) lose(t *tracking.Item, record *tracking.Record) {
	t.Replace(record, nil)
	t.New = t.New || len(t.Held()) == 0
	r.markPending(t)
}

// markPending has the next scan write an item again. A failed write stays replayable.
func (r repair) markPending(t *tracking.Item) {
	if r.was[t.Token()] == "" {
		r.was[t.Token()] = t.State
	}
	if t.Error == nil || t.Error.Undo {
		t.State, t.Error, t.Version = tracking.Pending, nil, item.Hash{}
	}
}

func (r repair) store(ctx context.Context, items []*tracking.Item) error {
	seen := map[*tracking.Item]bool{}
	items = slices.DeleteFunc(items, func(t *tracking.Item) bool {
		again := seen[t]
		seen[t] = true
		return again
	})
	for some := range slices.Chunk(items, events.MaxBatch) {
		if err := r.m.Store.Put(ctx, r.leader.Run, some...); err != nil {
			return err
		}
	}
	return nil
}
