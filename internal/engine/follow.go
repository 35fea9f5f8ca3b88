package engine

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/sources"
)

// follow runs the migrations, and then keeps applying their sources' changes.
func (e *Engine) follow(ctx context.Context, migrations []*coord.Migration, o RunOptions) ([]Result, error) {
	var roles []Role
	for _, m := range migrations {
		// Commands are served between runs too.
		roles = append(roles, e.rollbackersBeside(ctx, m, o)...)
	}
	defer play(ctx, roles)()
	e.follows.Store(true)
	defer e.follows.Store(false)
	lead := func(ctx context.Context, runs []follow.MigrationRun, first bool) ([]coord.Report, error) {
		return e.leadRound(ctx, runs, first, o.DiscoverOnly)
	}
	reports, err := follow.Run(ctx, follow.Env{Migrations: migrations, Lead: lead, Applied: e.config.ChangesApplied}, o.Options, *o.Following)
	var results []Result
	for _, report := range reports {
		results = append(results, Result{Report: report})
	}
	return results, err
}

// leadRound is follow.Env.Lead.
func (e *Engine) leadRound(ctx context.Context, runs []follow.MigrationRun, first, discoverOnly bool) (reports []coord.Report, _ error) {
	ctx, endSources := sources.WithCommand(ctx)
	defer endSources()
	e.inWindow = !first
	defer func() { e.inWindow = false }()
	migrations := make([]*coord.Migration, len(runs))
	for i, run := range runs {
		migrations[i] = run.Migration
	}
	results, err := e.schedule(ctx, kv.Migrate, migrations, func(t *task) (coord.Report, error) {
		return e.migrate(ctx, t, RunOptions{Options: runs[slices.Index(migrations, t.migration)].Options, DiscoverOnly: discoverOnly})
	})
	for _, result := range results {
		reports = append(reports, result.Report)
	}
	return reports, err
}

// Wait returns once the followers of the named migrations, or of all, have applied every change from before the call.
func (e *Engine) Wait(ctx context.Context, names []string) ([]follow.CaughtUp, error) {
	migrations, err := e.Open(ctx, names)
	if err != nil {
		return nil, err
	}
	migrations = slices.DeleteFunc(migrations, func(m *coord.Migration) bool { return !follow.IsExclusive(m.Def) })
	if len(migrations) == 0 {
		return nil, Usagef("a migration that only creates tables has no changes to wait for")
	}
	return follow.Wait(ctx, migrations)
}

// ReleaseLogs drops what the stopped followers of the named migrations, or of all, have made at their sources.
func (e *Engine) ReleaseLogs(ctx context.Context, names []string) error {
	migrations, err := e.Open(ctx, names)
	if err != nil {
		return err
	}
	others, err := e.followedBeside(ctx, migrations)
	if err != nil {
		return err
	}
	return follow.Release(ctx, append(migrations, others...))
}

// followedBeside opens the other migrations of the followers that some migrations have.
func (e *Engine) followedBeside(ctx context.Context, migrations []*coord.Migration) ([]*coord.Migration, error) {
	fs, err := migrations[0].Followers().Read(ctx)
	if err != nil {
		return nil, err
	}
	named := definitionsOf(migrations)
	return e.open(ctx, slices.DeleteFunc(slices.Clone(e.file.Migrations), func(def *definition.Migration) bool {
		record := fs.Of(def.Name)
		return record == nil || slices.Contains(named, def) || !slices.ContainsFunc(named, func(other *definition.Migration) bool { return fs.Of(other.Name) == record })
	}))
}

// releaseUndone is ReleaseLogs for those migrations whose latest run has undone or forgotten all, since no log can then spare them a scan.
func (e *Engine) releaseUndone(ctx context.Context, migrations []*coord.Migration) error {
	if e.plan != nil || ctx.Err() != nil {
		return nil
	}
	fs, err := migrations[0].Followers().Read(ctx)
	if err != nil || len(fs.List) == 0 {
		return err
	}
	var undone []*coord.Migration
	for _, m := range migrations {
		run, err := m.Store.Run(ctx)
		if err != nil {
			return err
		}
		if run.Whole || run.Kind == kv.Forget {
			undone = append(undone, m)
		}
	}
	if undone == nil {
		return nil
	}
	return follow.Release(ctx, undone)
}

// followStatuses has an entry for each migration, which is nil unless that is followed.
func (e *Engine) followStatuses(ctx context.Context, migrations []*coord.Migration, replicas []*lease.Replica) ([]*follow.Status, error) {
	fs, err := migrations[0].Followers().Read(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]*follow.Status, len(migrations))
	for i, m := range migrations {
		statuses[i] = follow.Describe(fs, m.Name, replicas, m.Heartbeat.Now())
	}
	return statuses, nil
}
