package coord

import (
	"context"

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
		if !assigned {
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

// KeysReused reports whether two items track one assigned key. The next run drops the lost record.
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
