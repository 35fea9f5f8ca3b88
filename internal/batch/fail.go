package batch

import (
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// fail gives a failed item its outcome and counts it. It reports whether tracking is to record the failure.
func (b *Batch) fail(it *Item, counts *kv.Counts) (record bool) {
	failure := *it.Failure
	if it.Entry.Prune {
		failure.Message = item.Fail(failure.Category, "%s%s", kv.NotPruned, failure.Message).Message
	}
	it.Failure, it.Outcome = &failure, Cleared
	// That a run cannot be undone must not cost an item its replay.
	record = b.Run.UndoRun == 0 || it.dirty || it.earlierError == nil || it.earlierError.Undo
	switch {
	case it.Entry.Draft || it.Entry.Unlink:
		return false
	case it.Entry.Vacate:
		// The leader reads the cause from tracking, for the items that wanted the key.
		failure.Blocked = false
	case failure.Blocked && b.Run.Retries && record:
		counts.Deferred++
		return !it.Entry.Again || it.dirty || it.earlierError == nil || it.earlierError.Failure != failure
	default:
		it.Outcome = Failed
		counts.Fail(it.name(), it.Failure)
		if it.Entry.Prune {
			counts.Read++
		}
	}
	return record
}
