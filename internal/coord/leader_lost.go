package coord

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// lostRecords takes records out of tracking that are gone, or whose key is now another's. It does so before
// a run begins its work, so that their items are created again and never touch the record that now has their key.
type lostRecords struct {
	m   *Migration
	run *kv.Run
	// was gives, by token, the earlier state of each item that it has changed.
	was map[string]tracking.State
}

// dropLost takes the lost records out of tracking, and adds each change to the summary as a scan would.
func (l *Leader) dropLost(ctx context.Context, s *trackingSummary, othersKeys map[item.Hash]bool, emptied bool) error {
	// Referrers must be mapped again even if this run dies half way.
	if err := l.ChangeState(ctx, func(state *kv.MigrationState) { state.NoteKeysChanged(l.Run.Number) }); err != nil {
		return err
	}
	r := lostRecords{l.Migration, l.Run, map[string]tracking.State{}}
	if s.assigned.Reused() {
		if err := r.dropReused(ctx, s.assigned); err != nil {
			return err
		}
	}
	for _, t := range l.Migration.Targets {
		if err := r.dropTaken(ctx, t, othersKeys); err != nil {
			return err
		}
		// At a destination that is not Literal, an absent record may be an outage.
		if emptied && t.Traits.Literal && t.Traits.AssignsKeys {
			if err := r.dropGone(ctx, t); err != nil {
				return err
			}
		}
	}
	l.Repaired = true
	return l.Migration.Store.Skim(ctx, l.settled.Ledger.Position, func(change kv.Change) error {
		s.tally.Move(r.was[change.Token], change.Tracking.State)
		return l.show(change)
	})
}

// dropReused leaves each key that was assigned twice to the later record.
func (r lostRecords) dropReused(ctx context.Context, assigned *AssignedKeys) error {
	reused := func(record *tracking.Record) bool {
		slot, _ := assigned.slot(record)
		return assigned.reused[slot]
	}
	var items []*tracking.Item
	err := r.m.Store.Scan(ctx, func(change kv.Change) error {
		if slices.ContainsFunc(change.Tracking.Records, reused) {
			items = append(items, change.Tracking)
		}
		return nil
	})
	if err != nil {
		return err
	}
	lost := map[item.Hash][]*tracking.Record{}
	var losers, overwritten []*tracking.Item
	for _, t := range items {
		for _, record := range t.Records {
			if slot, _ := assigned.slot(record); assigned.Lost(t, record) {
				lost[slot] = append(lost[slot], record)
				r.lose(t, record)
				losers = append(losers, t)
			}
		}
	}
	for _, t := range items {
		for _, record := range t.Records {
			slot, _ := assigned.slot(record)
			if acceptOverwrites(record, lost[slot]) {
				r.markPending(t)
				overwritten = append(overwritten, t)
			}
		}
	}
	losers = slices.Compact(losers)
	slog.Warn("records were deleted at the destination, which has given their keys to other items", "migration", r.m.Name, "items", len(losers))
	// The holders are stored first, since only the losers' old tracking shows that they were written over.
	return r.store(ctx, slices.Concat(overwritten, losers))
}

// acceptOverwrites takes into the holder what lost records wrote after their key went to it, so that
// this counts as no edit. It reports whether they did, in which case the holder needs writing again.
func acceptOverwrites(holder *tracking.Record, lost []*tracking.Record) (overwritten bool) {
	for _, record := range lost {
		if record.LastRun() < holder.KeyedIn() {
			continue
		}
		overwritten, holder.Sent = true, item.Hash{}
		// Until it is written again, it has the lost record's match values, by which the loser would adopt it.
		holder.Matches = slices.Concat(record.Matches, holder.Matches)
		for _, field := range record.Fields {
			// A field that the holder's item lacks is then undone like any that is no longer written.
			holder.Accept(field.Name, field.Hash)
		}
	}
	return overwritten
}

// dropGone reads every tracked record of a destination that may have been emptied, before it assigns their keys again.
func (r lostRecords) dropGone(ctx context.Context, t *Target) error {
	gone, present := 0, 0
	err := r.dropWhere(ctx, t, nil, func(_ *tracking.Record, result connector.Result) (lost bool) {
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
	return r.dropWhere(ctx, t, nil, func(record *tracking.Record, result connector.Result) (lost bool) {
		// Where most are gone, one that differs in most fields was made since by somebody else.
		return result.Record == nil || gone > present && 2*len(t.Edited(record, result)) > len(record.Fields)
	})
}

// dropTaken drops the records whose key another migration holds too, unless they are as this migration left them.
func (r lostRecords) dropTaken(ctx context.Context, t *Target, othersKeys map[item.Hash]bool) error {
	if len(othersKeys) == 0 || !t.Traits.AssignsKeys {
		return nil
	}
	return r.dropWhere(ctx, t, othersKeys, func(record *tracking.Record, result connector.Result) (lost bool) {
		return result.Record != nil && len(t.Edited(record, result)) > 0
	})
}

// dropWhere reads every tracked record, or only those under some keys, and drops those for which isLost is true.
func (r lostRecords) dropWhere(ctx context.Context, t *Target, only map[item.Hash]bool, isLost func(*tracking.Record, connector.Result) bool) error {
	var items []*tracking.Item
	var records []*tracking.Record
	flush := func() error {
		results, err := t.ReadTracked(ctx, records)
		if err != nil {
			return err
		}
		var losers []*tracking.Item
		for i, result := range results {
			if result.Done && isLost(records[i], result) {
				r.lose(items[i], records[i])
				losers = append(losers, items[i])
			}
		}
		items, records = nil, nil
		return r.store(ctx, losers)
	}
	err := r.m.Store.Scan(ctx, func(change kv.Change) error {
		for _, record := range change.Tracking.Held() {
			keyedHere := record.Destination == t.Name && record.Create == nil
			if keyedHere && (only == nil || only[keySlot(t.Name, record.Key)]) {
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

func (r lostRecords) lose(t *tracking.Item, record *tracking.Record) {
	t.Replace(record, nil)
	t.New = t.New || len(t.Held()) == 0
	r.markPending(t)
}

// markPending has the next scan write an item again. A failed write stays replayable.
func (r lostRecords) markPending(t *tracking.Item) {
	r.was[t.Token()] = cmp.Or(r.was[t.Token()], t.State)
	if t.Error == nil || t.Error.Undo {
		t.State, t.Error, t.Version = tracking.Pending, nil, item.Hash{}
	}
}

func (r lostRecords) store(ctx context.Context, items []*tracking.Item) error {
	seen := map[*tracking.Item]bool{}
	items = slices.DeleteFunc(items, func(t *tracking.Item) bool {
		again := seen[t]
		seen[t] = true
		return again
	})
	for some := range slices.Chunk(items, events.MaxBatch) {
		if err := r.m.Store.Put(ctx, r.run, some); err != nil {
			return err
		}
	}
	return nil
}
