// Package discover is the discoverer: it compares a source with tracking, and queues what
// needs a write. It alone sees every item, so it also finds duplicates, collisions and orphans.
//
// Start at discovery.migrate, which lists the steps of a run. Within the scan, an item goes one way:
//
//	guard          holds rows back until the source has passed its checks    read.go
//	readRows       brings them from the source's goroutine                   read.go
//	evaluate       makes a candidate: identity, where, schema, version       evaluate.go
//	consider       compares it with tracking, and answers its references     consider.go
//	keyChecker     makes sure that no other item has its keys                key_checker.go
//
// Two kinds of item leave that way and join it again in a later pass: a waiter, which refers to an
// item that is not written yet (waiters.go), and a contender, which wants a key that another item
// may give up (contention.go). So does a sharer, which wants a record that other items may have too
// (sharers.go), and an item whose create is refused for a record that it can adopt (adopt.go).
//
// The items of an `ordered` migration wait in lines between consider and the keyChecker (lines.go, waves.go).
//
// Apart from the source and its guard, everything runs on one goroutine.
package discover

import (
	"cmp"
	"context"

	"github.com/jetferry/jetferry/internal/tracking"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// Options narrow a run, or widen what it may do.
type Options struct {
	// OnlyFailed, IDs and Limit take only failed or pending items, those items, or so many that need a write.
	OnlyFailed bool
	IDs        []item.Identity
	Limit      int

	Update, Force, Rebind, NoWait, Full, Prune bool
	MaxFailures, MaxPrune                      *int
	// Follow is nil unless the run is a follower's.
	Follow *Follow

	coord.Hooks
	// Await tells the other migrations of the command that those which need this one may start. It then waits
	// until those that it refers to late have come as far or, with dependents, until its dependents have finished.
	Await func(ctx context.Context, dependents bool) error
}

// takesAll reports whether the run is about every item that needs a write.
func (o Options) takesAll() bool { return o.Limit == 0 && !o.OnlyFailed && len(o.IDs) == 0 }

// A Builder builds a migration's source for a scope.
type Builder func(sources.Scope) (sources.Reader, error)

// A discovery is the state of one run.
type discovery struct {
	m    *coord.Migration
	def  *definition.Migration
	opts Options
	// build is nil in a replay.
	build Builder
	// mayRepair says that another run may follow this one.
	mayRepair bool
	hasher    item.RowHasher

	// What tracking and the source have shown.
	census *census
	refs   *references
	scan   scan
	// changes is set if those take the place of a scan.
	changes *Changes
	// fields is nil until the source is read.
	fields *fieldWatch
	// seenIDs has the identities of opts.IDs, and says which of them the source has given.
	seenIDs map[item.Identity]bool
	// unmatched lists those that it has not, or in a replay the subjects that no failure has.
	unmatched []string
	// unmet holds the fields that the mapping reads and no item has had so far.
	unmet []string
	// position counts the rows of the source, and nameless the failed rows that could be any item.
	position, nameless int
	// taken counts the items that need a write, and skipped those that `where` left out.
	taken, skipped int
	// reused says that the finished run has given a tracked key to a new record.
	reused bool
	// refreshed says that it has changed what `stored` gives for items that only link.
	refreshed bool
	// complete says that the run has seen every item of the source.
	complete bool
	// prunePostponed says that it leaves its orphans to the run that follows.
	prunePostponed bool

	// Where items are on their way to the queue. The pointers are set once the run is open.
	waiters    waiters
	contenders contenders
	sharers    sharers
	lines      lines
	// named has, by item, the records that a destination has named and that are not adopted yet.
	named   map[item.Identity]tracking.Existing
	checker *keyChecker
	leader  *coord.Leader
}

func newDiscovery(m *coord.Migration, build Builder, o Options) *discovery {
	d := &discovery{
		m: m, def: m.Def, opts: o, build: build,
		census: newCensus(m), seenIDs: map[item.Identity]bool{}, unmet: m.Def.ItemMentions(),
		waiters:    waiters{left: map[item.Hash]*waiter{}, unsure: map[item.Hash][]*waiter{}},
		contenders: contenders{details: map[*coord.Contender]contenderDetails{}},
		lines:      lines{left: map[item.Hash]*place{}, blockers: map[item.Identity]bool{}},
		named:      map[item.Identity]tracking.Existing{},
	}
	for _, id := range o.IDs {
		d.seenIDs[id] = false
	}
	return d
}

// Run migrates what is new or changed in the source. Someone must serve the batches.
// Where its own writes put earlier ones out of date, another run follows to repair them.
func Run(ctx context.Context, m *coord.Migration, build Builder, o Options) (coord.Report, error) {
	repairs := 0
	if o.takesAll() && !o.NoWait {
		repairs = maxRepairs
	}
	var total coord.Report
	for left := repairs; ; left-- {
		d := newDiscovery(m, build, o)
		d.mayRepair = left > 0
		report, err := d.lead(ctx, kv.Migrate, d.migrate)
		if left < repairs {
			report = sumRuns(total, report)
		}
		if err != nil || !d.mayRepair {
			return report, err
		}
		if needed, err := d.needsRepair(ctx, report); err != nil || !needed {
			return report, err
		}
		total, o.Update = report, false
		if o.Follow != nil {
			// Any item may need the repair.
			o.Follow = new(*o.Follow)
			o.Follow.Changes = nil
		}
	}
}

// migrate is the work of one run, once tracking is in the census.
func (d *discovery) migrate(ctx context.Context) error {
	return runSteps(ctx,
		d.refs.loadAll,          // read the keys of the migrations that this one refers to
		d.dropStaleScans,        // forget a mark or resume point that no longer holds
		d.readChangesOrScan,     // read the source, and queue what can be written at once
		d.finishItems,           // queue what had to wait for other items
		d.saveScan,              // note what the next run may rely on
		d.finishAfterDependents, // prune, once no dependent needs the old records
		d.saveFollowed,          // note which log has the changes from here on
	)
}

// finishItems writes the items that had to wait for others, once all are read.
func (d *discovery) finishItems(ctx context.Context) error {
	d.countOrphans()
	return runSteps(ctx, d.writeLines, d.writeWaiters, d.finishContenders, d.dropStaleFailures, d.retryBlocked, d.refreshLinks)
}

func runSteps(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finishAfterDependents deletes what dependents may have referred to: orphans, and the old records of items that moved.
func (d *discovery) finishAfterDependents(ctx context.Context) error {
	prunes := d.opts.Prune && (d.changes == nil || d.leader.Counts().Orphaned > 0)
	if !prunes && !d.blockedByDependents() {
		return nil
	}
	// Dependents must not refer to a key that has gone to another item, so the repair run comes first.
	if d.mayRepair {
		if err := d.awaitWrites(ctx); err != nil {
			return err
		}
		if reused, err := d.keysReused(ctx); err != nil || reused {
			d.prunePostponed = true
			return err
		}
	}
	if err := d.awaitMigrations(ctx, true); err != nil {
		return err
	}
	if len(d.def.Dependents()) > 0 {
		d.leader.ResetRetries()
	}
	return runSteps(ctx, d.pruneAll, d.retryBlocked, d.haveOrphansGiveWay)
}

// lead opens a run, reads its tracking into the census, and calls work.
func (d *discovery) lead(ctx context.Context, kind kv.Kind, work func(context.Context) error) (coord.Report, error) {
	refs, err := newReferences(ctx, d.m)
	if err != nil {
		return coord.Report{Name: d.m.Name, Phase: kv.Stopped}, err
	}
	d.refs = refs
	o := d.opts
	scans := kind == kv.Migrate && !o.OnlyFailed && len(o.IDs) == 0 && (o.Follow == nil || o.Follow.Changes == nil)
	report, err := d.m.Lead(ctx, coord.Plan{
		Run:     kv.Run{Kind: kind, Scans: scans, Force: o.Force, Update: o.Update, MaxFailures: cmp.Or(o.MaxFailures, d.def.MaxFailures), Retries: o.Prune},
		Rebind:  o.Rebind,
		NoWait:  o.NoWait,
		Window:  o.Follow != nil && o.Follow.Window,
		Hooks:   o.Hooks,
		Partial: func(state kv.MigrationState) bool { return d.readsFew(kind, state) },
		Done:    d.checkReuse,
		Tracked: func(change kv.Change) error {
			d.census.add(change)
			d.noteLinks(change)
			return d.refs.learnOwn(change)
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			d.leader, d.census.partial = l, !l.SawAll
			d.checker = &keyChecker{
				m: d.m, leader: l, census: d.census, holders: newKeyHolders(l, d.census),
				contenders: &d.contenders, sharers: &d.sharers, force: o.Force, noWait: o.NoWait,
			}
			d.refs.few = !l.SawAll
			defer d.refs.close()
			defer d.waiters.entries.close()
			defer d.contenders.entries.close()
			defer d.sharers.entries.close()
			defer d.lines.entries.close()
			return work(ctx)
		},
	})
	if kind == kv.Migrate && d.position > d.nameless && d.scan.whole() && d.changes == nil {
		report.Unmet = d.unmet
	}
	report.NotLookedAt, report.Unmatched = d.notLookedAt(), d.unmatched
	return report, err
}

// readsFew reports whether the run is likely to meet so few items that it is best to look each one up.
func (d *discovery) readsFew(kind kv.Kind, state kv.MigrationState) bool {
	switch {
	case d.def.RefersLate(d.def), d.watchesLinks():
		// Any item's key may be needed.
		return false
	case kind == kv.Replay, d.opts.takesChanges(state):
		return true
	case len(d.opts.IDs) > 0 || d.opts.OnlyFailed:
		return d.def.Source.Info.Finds && d.def.Ordered == nil
	}
	return state.Scan != nil && state.Scan.Mark != nil && !d.opts.Full && !d.opts.Update
}

// The ways to wait follow, each of which includes the one before it.

// endPass waits until all entries but those of waiters and contenders are settled, and learns the keys that they got.
func (d *discovery) endPass(ctx context.Context) error {
	var changed func(kv.Change) error
	if d.def.RefersLate(d.def) || d.def.Ordered != nil || d.leader.Run.Adopts || d.watchesLinks() {
		changed = d.noteChange
	}
	for {
		err := d.checker.flush(ctx)
		if err == nil {
			err = d.leader.EndPass(ctx, changed)
		}
		switch {
		case err != nil:
		case len(d.named) > 0:
			err = d.adoptNamed(ctx)
		case len(d.sharers.waiting) > 0:
			err = d.queueSharers(ctx)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// noteChange takes in what a pass has made of an item's tracking.
func (d *discovery) noteChange(change kv.Change) error {
	d.lines.noteChange(change, len(d.m.Targets))
	d.noteExisting(change)
	d.noteLinks(change)
	return d.refs.learnOwn(change)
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
	if d.opts.Follow != nil {
		d.leader.PutIndexAside()
	}
	return d.opts.Await(ctx, dependents)
}
