package rollback

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// ServeUndos works on a migration's undo batches until ctx ends. The returned function
// waits until what was in flight is settled.
func ServeUndos(ctx context.Context, m *coord.Migration) (wait func()) {
	return batch.Serve(ctx, m, m.Undos, work)
}

func work(ctx context.Context, b *batch.Batch) error {
	ctx = withLeaving(ctx, b)
	var all []batch.Step
	referred := map[*batch.Item]*tracking.References{}
	for _, it := range b.Items {
		if it.Entry.Reinstate {
			it.Tracking.Version = it.Entry.Version
			it.Finish(batch.Cleared, tracking.Migrated)
			continue
		}
		it.Failure = it.Entry.Error
		steps := plan(b, it, it.Entry.Vacate)
		if former := addFormerReferences(it.Tracking, steps); former != nil {
			referred[it] = former
		}
		all = append(all, steps...)
	}
	err := b.Undo(ctx, all)
	if err == nil {
		err = retryMoved(ctx, b)
	}
	for _, it := range b.Items {
		switch {
		case !it.Active():
		case err != nil && (it.Entry.Vacate || it.Entry.Unlink || hasSteps(b, it)):
			// The run is stopping, and only what is undone in full is counted.
		case it.Entry.Vacate:
			it.Outcome = batch.Cleared
		default:
			if former := referred[it]; former != nil {
				it.Tracking.Refers, it.Tracking.Uses = former.Refers, former.Uses
			}
			finish(it, b.Run.UndoRun)
		}
	}
	return err
}

// addFormerReferences gives what an item will refer to once its steps are taken, or nil if that stays the same.
// Until then it may refer to both, which is what it adds to tracking.
func addFormerReferences(t *tracking.Item, steps []batch.Step) (former *tracking.References) {
	for _, step := range steps {
		if r := step.Prior.Referred; r != nil && step.Action == batch.Revert {
			former = cmp.Or(former, &tracking.References{})
			former.Refers, former.Uses = tracking.Union(former.Refers, r.Refers), tracking.Union(former.Uses, r.Uses)
			t.Refers, t.Uses = tracking.Union(t.Refers, r.Refers), tracking.Union(t.Uses, r.Uses)
		}
	}
	return former
}

func hasAction(steps []batch.Step, action batch.Action) bool {
	return slices.ContainsFunc(steps, func(step batch.Step) bool { return step.Action == action })
}

func hasSteps(b *batch.Batch, it *batch.Item) bool {
	steps, failure := stepsFor(b.Migration, it.Tracking, b.Run.UndoRun)
	return steps != nil || failure != nil
}

// plan gives the steps that an item has left. With vacate, it gives only those that free a key.
func plan(b *batch.Batch, it *batch.Item, vacate bool) (steps []batch.Step) {
	if it.Entry.Unlink || it.Failure != nil {
		return nil
	}
	steps, it.Failure = stepsFor(b.Migration, it.Tracking, b.Run.UndoRun)
	for i := range steps {
		steps[i].Item = it
	}
	return slices.DeleteFunc(steps, func(step batch.Step) bool { return vacate && step.Action != batch.Undo })
}

// retryMoved tries the blocked items that had moved again. It undoes the new record before it puts
// the old one back, since the two may share a unique value.
func retryMoved(ctx context.Context, b *batch.Batch) error {
	var moved []*batch.Item
	for _, it := range b.Items {
		if !it.Blocked() || it.Entry.Vacate || it.Entry.Unlink {
			continue
		}
		steps, _ := stepsFor(b.Migration, it.Tracking, b.Run.UndoRun)
		if slices.ContainsFunc(steps, putsRecordBack) && hasAction(steps, batch.Undo) {
			it.Failure = nil
			moved = append(moved, it)
		}
	}
	if len(moved) == 0 {
		return nil
	}
	for _, vacate := range []bool{true, false} {
		var steps []batch.Step
		for _, it := range moved {
			steps = append(steps, plan(b, it, vacate)...)
		}
		if err := b.Undo(ctx, steps); err != nil {
			return err
		}
	}
	return nil
}

// finish gives an item that is undone its outcome and its new state.
func finish(it *batch.Item, undoRun int) {
	outcome, state := batch.Deleted, tracking.State("")
	if it.Restored {
		outcome = batch.Restored
	}
	if it.Entry.Drop {
		outcome = batch.Cleared
	}
	if undoRun > 0 && len(it.Tracking.Held()) > 0 {
		// With no version, the next run maps the item again.
		state, it.Tracking.Version = tracking.Migrated, item.Hash{}
		if it.Tracking.New {
			state = tracking.Pending
		}
	} else if undoRun > 0 && len(it.Tracking.Records) > 0 {
		// What an earlier run released can still be put back.
		state, it.Tracking.Version = tracking.Pruned, item.Hash{}
	}
	it.Finish(outcome, state)
}

// stepsFor plans the undo of an item: of all of it if run is 0, or else of what that run did to it.
func stepsFor(m *coord.Migration, t *tracking.Item, run int) (steps []batch.Step, failure *item.Failure) {
	if run > 0 && !slices.ContainsFunc(t.Records, func(r *tracking.Record) bool { return mayHaveWritten(r, run) }) {
		return nil, nil
	}
	for _, r := range t.Records {
		step := batch.Step{Action: batch.Undo, Prior: r}
		switch {
		case run == 0 && !r.State.Held(), run > r.LastRun():
			continue
		case m.Target(r.Destination) == nil:
			return nil, item.Fail(item.Conflict, "it has a record in destination %q, which the definition no longer has; put that back", r.Destination)
		case run == 0, r.AllOfRun(run):
			// It goes back to how it was before jetferry.
		case r.LastRun() > run:
			return nil, item.Fail(item.Conflict, "run %d wrote it again, so it is left; roll that run back first", r.LastRun())
		case r.Previous == nil:
			return nil, item.Fail(item.Conflict, "its values from before run %d are not kept, so it is left: "+
				"only those before its latest update are, and none under `owned`", run)
		default:
			step.Action = batch.Revert
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// mayHaveWritten allows for a record of many runs, where a 0 stands for those that are no longer listed.
func mayHaveWritten(r *tracking.Record, run int) bool {
	return slices.Contains(r.Runs, run) || r.Runs[0] == 0 && (len(r.Runs) == 1 || run < r.Runs[1])
}
