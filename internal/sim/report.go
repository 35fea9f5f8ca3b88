package sim

import (
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// checkCounts demands that a run which finishes counts each item that it has read once, and that a whole one reads all.
func (w *world) checkCounts(c endedCommand) error {
	if c.Verb == "rollback" || !c.finished() {
		return nil
	}
	if counted := c.Created + c.Updated + c.Unchanged + c.Failed; counted != c.Read {
		return violated(ruleCounts, nil, "the command has read %d items, and counts %d", c.Read, counted)
	}
	// An orphan counts as read if its prune fails.
	if beyond := c.Read - len(w.source); whole(c.Step) && (beyond < 0 || beyond > c.Orphaned-c.Pruned) {
		return violated(ruleCounts, nil, "the source has %d items, and the run has read %d", len(w.source), c.Read)
	}
	return nil
}

// checkFailures demands that a whole run which meets no fault fails items for causes that they have.
func (w *world) checkFailures(c endedCommand) error {
	if c.Verb != "run" || !whole(c.Step) || !c.finished() || c.faulted {
		return nil
	}
	ids := w.source.ids()
	for _, id := range ids {
		failure := w.tracking.failureOf(identity(id))
		failsBefore := func(other int) bool { return w.precedes(other, id) && w.tracking.failureOf(identity(other)) != nil }
		switch {
		case failure == nil:
		case failure.Category == item.Held && !slices.ContainsFunc(ids, failsBefore):
			return violated(ruleOrder, nil, "item %d is held back, and nothing before it has failed", id)
		case failure.Category == item.Rejected && strings.HasSuffix(failure.Message, refused) && !slices.Contains(w.store.rejected, identity(id)):
			return violated(ruleCounts, nil, "item %d fails for the refusal of another", id)
		case w.traits.value("existing") == "fail" && w.namesTheirs(id) && failure.Category == item.Rejected && w.reliable() && !w.traits.has("unique"):
			return violated(ruleExisting, nil, "item %d meets a record, and fails as %s", id, failure.Category)
		}
	}
	return nil
}
