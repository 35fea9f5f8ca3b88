package coord

import (
	"context"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// AssignedKeys finds the keys that a destination has assigned twice. That happens once the first
// record is deleted, so the later record holds the key and the earlier one is lost.
type AssignedKeys struct {
	migration *Migration
	newest    compact.Table[assignment]
	// reused holds the keys that several items track.
	reused map[item.Hash]bool
}

type assignment struct {
	// item is the start of the hash of the holder's identity.
	item [8]byte
	run  int32
}

// AssignedKeys starts with no tracking. The migration must be connected.
func (m *Migration) AssignedKeys() *AssignedKeys {
	return &AssignedKeys{migration: m, reused: map[item.Hash]bool{}}
}

// Add takes in one item's tracking. Of two records that one run created, the one added later holds the key.
func (a *AssignedKeys) Add(t *tracking.Item) {
	for _, r := range t.Records {
		slot, assigned := a.slot(r)
		if !assigned || r.Linked {
			continue
		}
		newest, this := a.newest.At(slot), assignmentOf(t, r)
		if *newest != (assignment{}) && newest.item != this.item {
			a.reused[slot] = true
		}
		if this.run >= newest.run {
			*newest = this
		}
	}
}

// Reused reports whether any record is lost.
func (a *AssignedKeys) Reused() bool { return len(a.reused) > 0 }

// Lost reports whether a record's key now belongs to another item. All tracking must have been added.
func (a *AssignedKeys) Lost(t *tracking.Item, r *tracking.Record) bool {
	slot, assigned := a.slot(r)
	if r.Linked {
		// A link that is older than the record under its key was to another.
		return assigned && a.reused[slot] && r.KeyedIn() < int(a.newest.Get(slot).run)
	}
	return assigned && a.reused[slot] && a.newest.Get(slot).item != assignmentOf(t, r).item
}

func (a *AssignedKeys) slot(r *tracking.Record) (slot item.Hash, assigned bool) {
	t := a.migration.Target(r.Destination)
	if t == nil || !t.Traits.AssignsKeys || !r.State.Held() || r.Create != nil {
		return slot, false
	}
	return keySlot(r.Destination, r.Key), true
}

// keySlot hashes a stored key together with its destination.
func keySlot(destination string, key []byte) item.Hash {
	return item.HashText(destination + " " + string(key))
}

// anyOf reports whether some tracked key is one of these.
func (a *AssignedKeys) anyOf(keys map[item.Hash]bool) bool {
	for slot := range keys {
		if a.newest.Get(slot) != (assignment{}) {
			return true
		}
	}
	return false
}

func assignmentOf(t *tracking.Item, r *tracking.Record) assignment {
	hash := item.HashText(string(t.Identity))
	return assignment{[8]byte(hash[:]), int32(r.KeyedIn())}
}

// KeysReused reports whether two items track one assigned key. The next run drops the lost record. No batch may be out.
func (l *Leader) KeysReused(ctx context.Context) (bool, error) {
	if !l.SawAll {
		x, err := l.Index(ctx)
		if err != nil {
			return false, err
		}
		return x.KeysReused()
	}
	assigned := l.Migration.AssignedKeys()
	err := l.Migration.Store.Glance(ctx, func(change kv.Change) error {
		assigned.Add(change.Tracking)
		return nil
	})
	return assigned.Reused(), err
}

// vacantKeys gives, by destination, the auto-increment keys that no record had before jetferry could raise the counter.
// It asks anew only while jetferry has created nothing there, so a migration that only updates goes on adopting new records.
func (l *Leader) vacantKeys(ctx context.Context, created map[string]bool) (map[string][][2]int64, error) {
	earlier, vacant := l.Run.State, map[string][][2]int64{}
	for _, t := range l.Migration.Targets {
		mayHaveRaised := created[t.Name] || l.afterCrash
		if ranges := earlier.Vacant[t.Name]; ranges != nil && mayHaveRaised && t.SharesWith(earlier, t.Name) {
			vacant[t.Name] = ranges
			continue
		}
		counter, counts := t.Connector.(connector.Counter)
		if !counts || t.Def.Owned {
			continue
		}
		err := t.Attempt(ctx, func() (err error) {
			vacant[t.Name], err = counter.Vacant(ctx)
			return err
		})
		if err != nil {
			return nil, t.WrapError(err)
		}
		if vacant[t.Name] == nil {
			delete(vacant, t.Name)
		}
	}
	return vacant, nil
}

// mayHaveUntrackedWrites reports whether a run may have raised a counter with a write that left no tracking.
func mayHaveUntrackedWrites(run *kv.Run) bool {
	return run.Kind != kv.Rollback && (run.Phase == kv.Discovering || run.Phase != kv.Done && run.Counts.Read > 0)
}

// MadeSince reports whether a record has an auto-increment key that was vacant when the migration began.
func (t *Target) MadeSince(run *kv.Run, record item.Object) bool {
	ranges := run.State.Vacant[t.Name]
	if ranges == nil || len(t.Traits.Key) != 1 || slices.Contains(run.UnderParent, t.Name) {
		return false
	}
	digits, _ := item.NumberText(record[t.Traits.Key[0]])
	key, err := strconv.ParseInt(digits, 10, 64)
	return err == nil && slices.ContainsFunc(ranges, func(r [2]int64) bool { return r[0] <= key && key <= r[1] })
}
