package discover

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
)

// maxRepairs bounds the runs that follow one, since the records that a repair creates may get keys that are still tracked.
const maxRepairs = 3

// needsRepair reports whether a finished run has given a tracked key to a new record, or has written
// references to keys that changed later. To find out, it waits for the migrations that it refers to late.
func (d *discovery) needsRepair(ctx context.Context, report coord.Report) (bool, error) {
	// A first run retries nothing, though the records that it wrote over may be what blocked others.
	if !d.leader.Run.Retries && report.Blocked > 0 && report.Overwritten > 0 {
		return true, nil
	}
	if d.reused || d.refreshed {
		return true, nil
	}
	if freed, err := d.freedLines(ctx); err != nil || freed {
		return freed, err
	}
	// An item that was blocked gets its key after the items that refer to it are written.
	if d.checker.added > 0 && len(d.waiters.all) > 0 && slices.ContainsFunc(d.m.Targets, d.leader.HadRecords) {
		if err := d.m.Store.Skim(ctx, d.leader.PassBegan(), d.refs.learnOwn); err != nil {
			return false, err
		}
	}
	refersLate := slices.ContainsFunc(d.def.File.Migrations, func(def *definition.Migration) bool { return def != d.def && d.def.RefersLate(def) })
	// A later migration that does not finish reports that itself.
	if !refersLate || d.opts.Await(ctx, false) != nil {
		return d.refs.stale, ctx.Err()
	}
	err := d.refs.loadLate(ctx)
	return d.refs.stale, err
}

// checkReuse sets reused once the run is done, while the leader still has its index.
func (d *discovery) checkReuse(ctx context.Context, _ *coord.Leader) (err error) {
	if d.mayRepair {
		d.reused, err = d.keysReused(ctx)
	}
	return err
}

// keysReused reports whether a record made in this run has the key of an earlier one that was deleted.
func (d *discovery) keysReused(ctx context.Context) (bool, error) {
	mayReuse := func(t *coord.Target) bool { return t.Traits.AssignsKeys && d.leader.HadRecords(t) }
	if !d.checker.creates || !slices.ContainsFunc(d.m.Targets, mayReuse) {
		return false, nil
	}
	return d.leader.KeysReused(ctx)
}

// sumRuns counts a run and the one that repaired it as one, with each item once.
func sumRuns(first, second coord.Report) coord.Report {
	written := second.Created + second.Updated + second.Unchanged
	second.Created = min(first.Created+second.Created, written)
	second.Updated = min(first.Updated+second.Updated, written-second.Created)
	second.Unchanged = written - second.Created - second.Updated
	second.Overwritten = min(first.Overwritten+second.Overwritten, second.Updated)
	second.Linked = min(first.Linked+second.Linked, second.Unchanged)
	second.Repeats = max(first.Repeats, second.Repeats)
	second.Orphaned += first.Pruned
	second.Pruned += first.Pruned
	second.Returned += first.Returned
	second.Altered = second.Altered.With(first.Altered...)
	return second
}
