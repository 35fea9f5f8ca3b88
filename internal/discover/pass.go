package discover

import "context"

// The ways to wait, each of which includes the one before it.

// flush hands the leader every entry but those of waiters and contenders.
func (d *discovery) flush(ctx context.Context) error {
	return runSteps(ctx, d.checker.flush, d.reorder.flush)
}

// endPass waits until those entries are settled, and learns the keys that they got.
func (d *discovery) endPass(ctx context.Context) error {
	if err := d.flush(ctx); err != nil {
		return err
	}
	if !d.def.RefersLate(d.def) {
		return d.leader.EndPass(ctx, nil)
	}
	return d.leader.EndPass(ctx, d.refs.learnOwn)
}

// awaitWrites also writes the contenders whose keys the pass has freed.
func (d *discovery) awaitWrites(ctx context.Context) error {
	return runSteps(ctx, d.endPass, d.resolveContenders)
}

// awaitMigrations then lets other migrations go on, and waits for those that this one refers to
// late or, with dependents, for its dependents.
func (d *discovery) awaitMigrations(ctx context.Context, dependents bool) error {
	if err := d.awaitWrites(ctx); err != nil {
		return err
	}
	if d.leader.FinishedScan != nil {
		// While items still wait, the mark must stay where it was.
		allSettled := len(d.waiters.left) == 0 && len(d.contenders.left) == 0
		if err := d.leader.SaveScanEnd(ctx, allSettled); err != nil {
			return err
		}
	}
	return d.opts.Scheduler.Await(ctx, dependents)
}
