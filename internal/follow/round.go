package follow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/kv"
)

// A scope says which work a round takes on.
type scope int

const (
	whatIsDue scope = iota
	// everything includes each commit so far, each polled source and each failed item.
	everything
	// allFailures adds each failed item to what is due.
	allFailures
)

// A plannedRun is a member's part in a round.
type plannedRun struct {
	member  *member
	options discover.Options
	// retries says that it tries all unfinished items.
	retries bool
}

// firstRound runs every migration, since the definition may have changed. Where one needs a scan, all do, so that they agree.
func (f *follower) firstRound(ctx context.Context) error {
	o := f.runOptions
	scan := o.Full || o.Update || o.Force || slices.ContainsFunc(f.members, func(m *member) bool { return m.needsScan })
	var runs []*plannedRun
	for _, m := range f.members {
		run := &plannedRun{member: m, options: o, retries: scan || !m.isLogged()}
		run.options.Full = o.Full || o.Prune
		// A follower that is started again and again adds nothing to the history.
		run.options.Follow = &discover.Follow{Window: !m.isNew && !o.Update && !o.Force, Allowed: f.allowed, Log: m.log}
		if !run.retries {
			run.options.Follow.Changes = noChanges()
		}
		runs = append(runs, run)
	}
	if err := f.lead(ctx, runs, true); err != nil {
		return err
	}
	for _, m := range f.members {
		m.recent, m.toldFailed = kv.Counts{}, m.tally.Failed
	}
	return nil
}

// slowIndex is the number of items from which an index takes a noticeable time to build.
const slowIndex = 20_000

// buildIndexes gives each large table a run with no changes, so that the first real one need not wait for its index.
func (f *follower) buildIndexes(ctx context.Context) error {
	changes := map[*member]*discover.Changes{}
	for _, m := range f.members {
		m.KeepIndex()
		if m.isLogged() && m.tally.Total() >= slowIndex {
			changes[m] = noChanges()
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return f.lead(ctx, f.planRuns(whatIsDue, changes), false)
}

func noChanges() *discover.Changes { return new(changedRows).changes() }

// round applies one window of each log, and polls and retries what the scope takes on.
func (f *follower) round(ctx context.Context, s scope) (err error) {
	if err := f.openLogs(ctx); err != nil {
		return err
	}
	var windows []*window
	defer func() {
		for _, w := range windows {
			w.end(err == nil)
		}
	}()
	changes := map[*member]*discover.Changes{}
	for _, db := range f.databases {
		if s == whatIsDue && time.Until(db.due()) > 0 {
			continue
		}
		w, err := f.nextWindow(ctx, db)
		if err != nil {
			return err
		}
		windows = append(windows, w)
		for m, table := range w.tables {
			changes[m] = table.changes()
		}
	}
	return f.lead(ctx, f.planRuns(s, changes), false)
}

// planRuns is given the changes of each table that has any, which are nil if all its rows are to be read.
func (f *follower) planRuns(s scope, changes map[*member]*discover.Changes) (runs []*plannedRun) {
	now := time.Now()
	// Failed items may wait for those of other migrations, so all are tried together.
	retryDue := s != whatIsDue || f.hadWindows && slices.ContainsFunc(f.members, func(m *member) bool { return !m.retryDue().After(now) })
	for _, m := range f.members {
		rows, changed := changes[m]
		retries := retryDue && m.tally.Unfinished() > 0 && (s != whatIsDue || !m.isPolled())
		polls := m.isPolled() && (s == everything || !m.pollDue().After(now))
		// A key that it refers to may have changed, or arrived.
		refers := m.refsInDoubt || slices.ContainsFunc(runs, m.refersTo)
		if !changed && !retries && !polls && !refers && !m.needsScan {
			continue
		}
		if !changed && m.isLogged() {
			rows = noChanges()
		}
		if rows != nil && retries {
			rows.Reread = m.reread
		}
		o := f.runOptions
		// Only a scan of all shows what is gone.
		prunes := o.Prune && !m.Def.IsSchema() && (m.Def.Incremental == nil || s == everything || !m.nextWhole.After(now))
		runs = append(runs, &plannedRun{member: m, retries: retries || rows == nil, options: discover.Options{
			Prune: prunes, Full: prunes, MaxPrune: o.MaxPrune, MaxFailures: o.MaxFailures,
			Follow: &discover.Follow{Window: true, Afresh: s == everything, Allowed: f.allowed, Log: m.log, Changes: rows},
		}})
	}
	return runs
}

// lead leads a round's runs, and takes in what they did.
func (f *follower) lead(ctx context.Context, runs []*plannedRun, first bool) error {
	if len(runs) == 0 {
		return nil
	}
	began := time.Now()
	list := make([]MigrationRun, len(runs))
	for i, run := range runs {
		list[i] = MigrationRun{run.member.Migration, run.options}
	}
	reports, err := f.env.Lead(ctx, list, first)
	for _, run := range runs {
		i := slices.IndexFunc(reports, func(r coord.Report) bool { return r.Name == run.member.Name })
		if i < 0 {
			continue
		}
		run.member.count(reports[i], run.retries)
		if reports[i].Phase == kv.Done {
			run.member.finish(run, reports[i], began, f.Every)
		}
		if n := reports[i].Counts; n.Created+n.Updated+n.Pruned > 0 {
			// Those that come later in this round have seen the writes, once they are done.
			for _, m := range f.members {
				m.refsInDoubt = m.refsInDoubt || m.refersTo(run)
			}
		}
		if most := cmp.Or(run.options.MaxFailures, run.member.Def.MaxFailures); most != nil && reports[i].Failed > *most && err != nil {
			err = coord.Refuse("%v", err)
		}
	}
	return err
}
