package sim

import (
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// checkLeft demands that the undo of a run makes no failed item of one that it leaves for a conflict or a collision.
func (w *world) checkLeft(c endedCommand) error {
	if !c.has("--run") || !c.finished() || c.faulted {
		return nil
	}
	sameRecord := func(a, b *tracking.Record) bool {
		return a.State == b.State && slices.Equal(a.Key, b.Key) && slices.Equal(a.Runs, b.Runs)
	}
	for _, was := range c.before.items {
		failedUntouched := func(now *tracking.Item) bool {
			left := now.Error != nil && (now.Error.Category == item.Conflict || now.Error.Category == item.Collision)
			return now.Identity == was.Identity && left && slices.EqualFunc(was.Records, now.Records, sameRecord)
		}
		if was.State == tracking.Migrated && slices.ContainsFunc(w.tracking.items, failedUntouched) {
			return violated(ruleUndo, nil, "item %s is untouched, and no longer migrated", was.Identity)
		}
	}
	return nil
}

// checkReferred demands that a rollback deletes no record to which one that stays refers.
func (w *world) checkReferred(c endedCommand) error {
	if c.Verb != "rollback" || !c.finished() || c.faulted {
		return nil
	}
	for _, child := range w.tracking.all() {
		if w.store.rows[child.key] == nil {
			continue
		}
		for _, id := range child.item.Refers {
			deleted := func(parent trackedRecord) bool { return parent.record.Made() && w.store.rows[parent.key] == nil }
			if len(w.tracking.of(id)) == 0 && slices.ContainsFunc(c.before.of(id), deleted) {
				return violated(ruleUndo, nil, "item %s refers to item %s, whose record is deleted", child.item.Identity, id)
			}
		}
	}
	return nil
}
