// Package discover is the discoverer: it compares a source with tracking, and queues what
// needs a write. It alone sees every item, so it also finds duplicates, collisions and orphans.
package discover

import (
	"context"
	"errors"
	"log/slog"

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
	coord.Hooks
	// Company is the other migrations of the same command.
	Company Company
}

// Company lets migrations that run side by side wait for each other.
type Company interface {
	// Await says that those that need this migration may start. It then waits until those that
	// it refers to late have come as far or, with dependents, until its dependents have finished.
	Await(ctx context.Context, dependents bool) error
}

// A Builder builds a migration's source for a scope.
type Builder func(sources.Scope) (sources.Reader, error)

// A discovery is the state of one run's leader.
type discovery struct {
	m       *coord.Migration
	def     *definition.Migration
	leader  *coord.Leader
	opts    Options
	index   *index
	judge   judge
	sifter  *sifter
	refs    *references
	waiters waiters
	scan    scan
	watch   *fieldWatch
	wanted  map[item.Identity]bool
	// unmet holds the fields that the mapping reads and no item has had so far.
	unmet []string

	// position counts the items of the source, and nameless the failed rows that could be any item.
	position, nameless int
	// taken counts the items that need a write, and skipped those that `where` left out.
	taken, skipped int
	// complete says that the run has seen every item of the source.
	complete bool
	// repairs is how many runs may yet follow this one.
	repairs int
}

// Run migrates what is new or changed in the source. Someone must serve the batches.
// Where its own writes put earlier ones out of date, another run follows.
func Run(ctx context.Context, m *coord.Migration, build Builder, o Options) (coord.Report, error) {
	migrate := func(ctx context.Context, d *discovery) error { return d.migrate(ctx, build) }
	d := newDiscovery(m, o)
	if !o.NoWait && o.Limit == 0 && !o.OnlyFailed && len(o.IDs) == 0 {
		d.repairs = maxRepairs
	}
	report, err := d.lead(ctx, m, kv.Migrate, migrate)
	o.Update = false
	for err == nil && d.repairs > 0 {
		if outdated, err := d.outdated(ctx, report); err != nil || !outdated {
			return report, err
		}
		var repair coord.Report
		left := d.repairs - 1
		d = newDiscovery(m, o)
		d.repairs = left
		repair, err = d.lead(ctx, m, kv.Migrate, migrate)
		report = sumRuns(report, repair)
	}
	return report, err
}

func (d *discovery) migrate(ctx context.Context, build Builder) error {
	err := d.readSource(ctx, build)
	if err == nil {
		err = d.confirmOrphans(ctx, build)
	}
	ended := err == nil && len(d.opts.IDs) == 0
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	for _, id := range d.opts.IDs {
		if !d.wanted[id] && d.opts.Limit == 0 {
			slog.Warn("the source has no item with this identity", "migration", d.m.Name, "identity", id.String())
		}
	}
	if ended && !d.opts.OnlyFailed {
		d.leader.FinishedScan = d.scan.reached()
		if d.scan.whole() {
			d.leader.Skipped = &d.skipped
		}
	}
	d.complete = ended && d.scan.whole()
	if err := d.finishItems(ctx); err != nil {
		return err
	}
	if d.leader.FinishedScan != nil {
		// The passes may have taken defaults.
		d.leader.FinishedScan = d.scan.reached()
		if err := d.keepShares(ctx); err != nil {
			return err
		}
	}
	if !d.opts.Prune && !d.awaitsDependents() {
		return nil
	}
	// Dependents must not refer to a key that has changed hands, so the repair comes first.
	if d.repairs > 0 {
		if err := d.settle(ctx); err != nil {
			return err
		}
		if reused, err := d.keysReused(ctx); err != nil || reused {
			return err
		}
	}
	if err := d.await(ctx, true); err != nil {
		return err
	}
	if len(d.def.Dependents()) > 0 {
		d.leader.ResetRetries()
	}
	if d.opts.Prune {
		if err := d.prune(ctx); err != nil {
			return err
		}
	}
	return d.retry(ctx)
}

// finishItems writes the items that had to wait for others, once all are read.
func (d *discovery) finishItems(ctx context.Context) error {
	d.countOrphans()
	for _, step := range []func(context.Context) error{d.passes, d.closeContest, d.dropStale, d.retry} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func newDiscovery(m *coord.Migration, o Options) *discovery {
	return &discovery{m: m, def: m.Def, opts: o, index: newIndex(m), judge: judge{m.Def}, wanted: map[item.Identity]bool{}, unmet: m.Def.ItemMentions()}
}

func (d *discovery) lead(ctx context.Context, m *coord.Migration, kind kv.Kind, work func(context.Context, *discovery) error) (coord.Report, error) {
	o := d.opts
	defer d.waiters.shelf.Close()
	for _, id := range o.IDs {
		d.wanted[id] = false
	}
	if o.MaxFailures == nil {
		o.MaxFailures = m.Def.MaxFailures
	}
	var err error
	if d.refs, err = newReferences(ctx, m); err != nil {
		return coord.Report{Name: m.Name, Phase: kv.Stopped}, err
	}
	report, err := m.Lead(ctx, coord.Plan{
		Run:    kv.Run{Kind: kind, Force: o.Force, Update: o.Update, MaxFailures: o.MaxFailures, Retries: o.Prune},
		Rebind: o.Rebind,
		NoWait: o.NoWait,
		Hooks:  o.Hooks,
		Tracked: func(_ context.Context, change kv.Change) error {
			d.index.add(change)
			return d.refs.learn(m.Def, change)
		},
		Work: func(ctx context.Context, l *coord.Leader) error {
			d.leader, d.sifter = l, newSifter(l, d.index, o.NoWait)
			defer d.sifter.contest.shelf.Close()
			defer d.sifter.strays.shelf.Close()
			if err := d.refs.load(ctx, false); err != nil {
				return err
			}
			if err := d.setBasis(ctx); err != nil {
				return err
			}
			return work(ctx, d)
		},
	})
	if kind == kv.Migrate && d.position > d.nameless && d.scan.whole() {
		report.Unmet = d.unmet
	}
	report.NotLookedAt = d.notLookedAt()
	return report, err
}

// await lets other migrations take their turn, once all that was added is settled.
func (d *discovery) await(ctx context.Context, dependents bool) error {
	if err := d.settle(ctx); err != nil {
		return err
	}
	if d.leader.FinishedScan != nil {
		// Items that still wait are not settled, so the mark stays where it was.
		if err := d.leader.SaveScanEnd(ctx, len(d.waiters.left)+len(d.sifter.contest.all) == 0); err != nil {
			return err
		}
	}
	return d.opts.Company.Await(ctx, dependents)
}

// settle waits for all that was added, and for the contenders that this frees.
func (d *discovery) settle(ctx context.Context) error {
	if err := d.settlePass(ctx); err != nil {
		return err
	}
	return d.settleContest(ctx)
}

func (d *discovery) settlePass(ctx context.Context) error {
	if err := d.sifter.drain(ctx); err != nil {
		return err
	}
	if !d.def.RefersLate(d.def) {
		return d.leader.EndPass(ctx, nil)
	}
	return d.leader.EndPass(ctx, func(change kv.Change) error { return d.refs.learn(d.def, change) })
}
