package discover

import (
	"context"
	"log/slog"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// Follow is what a follower adds to the options of a run.
type Follow struct {
	// Window is that of coord.Plan.
	Window bool
	// Allowed is called once the run is open, and its error ends the run.
	Allowed func(context.Context) error
	// Afresh keeps a scan from resuming an unfinished one, whose pages were read before.
	Afresh bool
	// Log stands for the log that has every change from now on. It is zero for a source that is polled.
	Log item.Hash
	// Changes, unless nil, takes the place of a scan, provided that Log has had every change since the last one.
	Changes *Changes
}

// Changes is the rows of a source that a log has named.
type Changes struct {
	// Rows gives those that the source has. It is read once.
	Rows sources.Reader
	// Removed has the key fields of those that were deleted, of which Rows may have some again.
	Removed []item.Object
	// Reread, unless nil, has the failed items tried too. It gives the present rows of those items.
	Reread func(items []item.Object) sources.Reader
}

// takesChanges reports whether the run can do without a scan.
func (o Options) takesChanges(state kv.MigrationState) bool {
	return o.Follow != nil && o.Follow.Changes != nil && state.IsFollowedBy(o.Follow.Log)
}

// readChangesOrScan considers the rows that a follower has brought, or else as much of the source as the run needs.
func (d *discovery) readChangesOrScan(ctx context.Context) error {
	follow := d.opts.Follow
	if follow == nil {
		return d.scanSource(ctx)
	}
	if err := follow.Allowed(ctx); err != nil {
		return err
	}
	if !d.opts.takesChanges(d.leader.Run.State) {
		return d.scanSource(ctx)
	}
	failed, named, err := d.failedItems(ctx)
	if err != nil {
		return err
	}
	if !named {
		slog.Info("reading the whole source, since it has failed rows or pending items", "migration", d.m.Name)
		return d.scanSource(ctx)
	}
	d.changes, d.checker.firstChecked = follow.Changes, true
	// Otherwise the first insert after many updates would wait for all their keys to be named.
	if _, err := d.leader.Holders(ctx, "", d.checker.holders.nameKeys); err != nil {
		return err
	}
	if err := d.readRows(ctx, d.changes.Rows, d.considerRow); err != nil {
		return err
	}
	return runSteps(ctx, d.noteRemoved, func(ctx context.Context) error { return d.retryFailed(ctx, failed) })
}

// failedItems gives the stored items of the failed writes that are to be tried, and reports whether that names all that is unfinished.
func (d *discovery) failedItems(ctx context.Context) (items map[item.Identity]item.Object, named bool, err error) {
	if d.opts.Follow.Changes.Reread == nil {
		return nil, true, nil
	}
	items, named = map[item.Identity]item.Object{}, len(d.census.pending)+len(d.census.failedRows) == 0
	err = d.eachFailure(ctx, func(failure) bool { return named }, func(f failure, row *connector.Row, _ int) error {
		if row != nil {
			items[f.identity], named = row.Value.(item.Object)
		} else {
			named = false
		}
		return nil
	})
	return items, named, err
}

// noteRemoved marks the items whose rows were deleted. Those that the source has again are present, which counts for more.
func (d *discovery) noteRemoved(ctx context.Context) error {
	for _, key := range d.changes.Removed {
		c := candidate{value: key}
		if c.identify(d.def) != nil {
			// Its row has failed for that, and has no record.
			continue
		}
		if err := d.census.lookUp(ctx, d.leader, &c); err != nil {
			return err
		}
		d.census.markRemoved(c.entry.Identity)
	}
	return nil
}

// retryFailed reads the failed items again that the log has not named, and takes up the prunes that have failed.
func (d *discovery) retryFailed(ctx context.Context, failed map[item.Identity]item.Object) error {
	if d.changes.Reread == nil {
		return nil
	}
	var unread []item.Object
	for id, f := range d.census.failures {
		switch known := d.census.known.Get(id); {
		case known.is(present | skipped | removed):
		case f.undo:
			d.census.markRemoved(f.identity)
		default:
			unread = append(unread, failed[f.identity])
		}
	}
	if unread == nil {
		return nil
	}
	return d.readRows(ctx, d.changes.Reread(unread), d.considerRow)
}

// orphansOfChanges passes on the tracking of the items that the changes have shown to be gone.
func (d *discovery) orphansOfChanges(ctx context.Context, each func(kv.Change) error) error {
	for _, identity := range d.census.leaving {
		entry, err := d.leader.Entry(ctx, identity.Token())
		if err != nil {
			return err
		}
		if entry == nil {
			continue
		}
		t, err := entry.Skim()
		if err != nil {
			return err
		}
		if err := each(kv.Change{Token: identity.Token(), Tracking: t, Entry: entry}); err != nil {
			return err
		}
	}
	return nil
}

// saveFollowed comes last, since a log can stand in for a scan only once that scan's orphans are pruned.
func (d *discovery) saveFollowed(ctx context.Context) error {
	switch {
	case d.opts.Follow == nil:
	case d.changes != nil && d.refs.defaulted && d.leader.Run.State.Scan.Arrivals != d.scan.arrivals:
		return d.leader.ChangeState(ctx, func(s *kv.MigrationState) { s.SetArrivals(d.scan.arrivals) })
	case d.leader.FinishedScan != nil && !d.prunePostponed:
		scan := *d.leader.FinishedScan
		scan.Followed = d.opts.Follow.Log
		d.leader.FinishedScan = &scan
	}
	return nil
}
