package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// RunOptions narrow a run, or widen what it may do. The engine sets Hooks and Await.
type RunOptions struct {
	discover.Options
	// DiscoverOnly leaves the writes to processors elsewhere, and NoWait then returns once all is queued.
	// A plan ignores both, since no other process sees its queue.
	DiscoverOnly bool
	// Following, unless nil, keeps applying the sources' changes afterwards.
	Following *follow.Options
}

// Run migrates what is new or changed in the named migrations, or in all of them.
func (e *Engine) Run(ctx context.Context, names []string, o RunOptions) ([]Result, error) {
	switch partial := o.Limit > 0 || len(o.IDs) > 0 || o.OnlyFailed || o.NoWait; {
	case partial && o.Prune:
		return nil, Usagef("--prune needs a complete scan and its end, so it cannot go with --limit, --id, --failed or --no-wait")
	case o.Following != nil && (partial || e.plan != nil):
		return nil, Usagef("--follow applies every change, so it cannot go with --limit, --id, --failed, --no-wait or --plan")
	}
	if e.plan != nil {
		o.DiscoverOnly, o.NoWait = false, false
		e.plan.prunes = o.Prune
	}
	defs, err := e.file.Select(names)
	if err != nil {
		return nil, err
	}
	defs = e.withSchema(defs, o)
	for _, def := range defs {
		if err := e.checkSource(def); err != nil {
			return nil, err
		}
	}
	if o.NoWait {
		if err := checkNoWait(defs); err != nil {
			return nil, err
		}
	}
	if err := e.readSchema(ctx, defs); err != nil {
		return nil, err
	}
	if err := e.checkForeignKeys(ctx, defs); err != nil {
		return nil, err
	}
	migrations, err := e.connectTo(ctx, defs)
	if err != nil {
		return nil, err
	}
	if err := e.trySourceOfSchema(ctx, migrations); err != nil {
		return nil, err
	}
	ctx, endSources := sources.WithCommand(ctx)
	defer endSources()
	forget, err := e.node.FindUnrelated(ctx, migrations)
	if err != nil {
		return nil, err
	}
	defer forget()
	e.active.Store(&migrations)
	if o.Following != nil {
		return e.follow(ctx, migrations, o)
	}
	if err := follow.Admit(ctx, migrations); err != nil {
		return nil, err
	}
	results, err := e.schedule(ctx, kv.Migrate, migrations, func(t *task) (coord.Report, error) {
		return e.migrate(ctx, t, o, e.rollbackersBeside(ctx, t.migration, o)...)
	})
	results, err = e.validateKeys(ctx, migrations, results, err)
	return results, cmp.Or(err, checkIdentities(results))
}

// rollbackersBeside gives the role that serves rollback commands beside a run, unless it needs none.
func (e *Engine) rollbackersBeside(ctx context.Context, m *coord.Migration, o RunOptions) []Role {
	// Nobody can publish a command to an embedded server.
	if o.DiscoverOnly || e.node.Conn.Embedded() {
		return nil
	}
	return []Role{e.rollbacker(ctx, m)}
}

// migrate leads one migration's run, and plays roles beside it.
func (e *Engine) migrate(ctx context.Context, t *task, o RunOptions, roles ...Role) (coord.Report, error) {
	m := t.migration
	var worker Role
	if !o.DiscoverOnly {
		worker = processor(m)
	}
	var unasked []string
	if m.Def.IsSchema() && !m.Def.FollowsRows() && t.isNeeded() {
		// The few rows that were asked for need their tables too.
		for _, id := range o.IDs {
			unasked = append(unasked, id.String())
		}
		o.Limit, o.IDs, o.OnlyFailed = 0, nil, false
	}
	o.Hooks, o.Await = e.hooks(ctx, t.progress, worker, roles...), t.Await
	report, err := discover.Run(ctx, m, func(scope sources.Scope) (sources.Reader, error) { return e.source(m.Def, scope) }, o.Options)
	report.Unmatched = append(report.Unmatched, unasked...)
	return report, err
}

// checkSource finds the faults in a source's settings before any run opens.
func (e *Engine) checkSource(def *definition.Migration) error {
	if err := def.SourceReady(); err != nil {
		return err
	}
	if _, err := e.source(def, sources.Scope{}); err != nil {
		return &definition.Error{Message: fmt.Sprintf("%s: source: %v", def.Name, err)}
	}
	return nil
}

// checkNoWait refuses migrations whose items cannot be queued until others are written.
func checkNoWait(defs []*definition.Migration) error {
	for _, def := range defs {
		if def.ChecksAfter() {
			return Usagef("--no-wait cannot queue %s, which has `checks: after`: its foreign keys are validated once it is written", def.Name)
		}
		if def.InPasses() {
			return Usagef("--no-wait cannot queue %s, whose items wait for those that they refer to", def.Name)
		}
		for _, other := range defs {
			if other.Needs(def) {
				return Usagef("--no-wait cannot queue %s, which has to wait for %s; name one at a time", other.Name, def.Name)
			}
		}
	}
	return nil
}

// Replay retries failed items from their stored payloads. With no names, it takes the migrations that the subjects match.
// Of the options, set only Force, Rebind and MaxFailures.
func (e *Engine) Replay(ctx context.Context, names []string, filter discover.Filter, options discover.Options) ([]Result, error) {
	for _, category := range filter.Categories {
		if !slices.Contains(item.Categories, category) {
			return nil, Usagef("--category %q must be one of %s", category, strings.Trim(fmt.Sprint(item.Categories), "[]"))
		}
	}
	prefix := e.config.NATS.Namespace + ".failed."
	for _, pattern := range filter.Subjects {
		if !broker.Matches(prefix+"*.*.>", pattern) {
			return nil, Usagef("--subject %q can match no failure; their subjects are %sMIGRATION.CATEGORY.KEY, so try '%[2]s>'", pattern, prefix)
		}
	}
	if len(names) == 0 && len(filter.Subjects) > 0 {
		names = slices.DeleteFunc(e.file.Names(), func(name string) bool {
			return !slices.ContainsFunc(filter.Subjects, func(pattern string) bool { return broker.Matches(prefix+name+".>", pattern) })
		})
		if len(names) == 0 {
			return nil, Usagef("--subject matches no migration of %s", e.file.Path)
		}
	}
	migrations, err := e.connect(ctx, names)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(definitionsOf(migrations), (*definition.Migration).ChecksAfter) {
		if _, err := readTables(ctx, definitionsOf(migrations)); err != nil {
			return nil, err
		}
	}
	results, err := e.schedule(ctx, kv.Replay, migrations, func(t *task) (coord.Report, error) {
		o := options
		o.Hooks, o.Await = e.hooks(ctx, t.progress, processor(t.migration)), t.Await
		return discover.Replay(ctx, t.migration, filter, o)
	})
	results, err = e.validateKeys(ctx, migrations, results, err)
	return results, cmp.Or(err, checkSubjects(results))
}
