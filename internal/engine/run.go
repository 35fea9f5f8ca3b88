package engine

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/process"
	"github.com/jetferry/jetferry/internal/sources"
)

// WriteOptions are what Run and Replay share.
type WriteOptions struct {
	// Force writes over records that were edited or deleted at the destination.
	Force bool
	// Rebind accepts a new address for the same destination.
	Rebind bool
	// MaxFailures, if set, stops a run once more items than this have failed.
	MaxFailures *int
}

// RunOptions narrow a run, or widen what it may do. Each matches a flag of `jetferry run`.
type RunOptions struct {
	WriteOptions
	// IDs, OnlyFailed and Limit take only those items, failed and pending items, or so many that need a write.
	IDs        []item.Identity
	OnlyFailed bool
	Limit      int

	Update, Full, Prune bool
	MaxPrune            *int

	// DiscoverOnly leaves the writes to processors elsewhere, and NoWait then returns once all is queued.
	// A plan ignores both, since no other process sees its queue.
	DiscoverOnly, NoWait bool
}

// Run migrates what is new or changed in the named migrations, or in all of them.
func (e *Engine) Run(ctx context.Context, names []string, o RunOptions) ([]Result, error) {
	if partial := o.Limit > 0 || len(o.IDs) > 0 || o.OnlyFailed || o.NoWait; partial && o.Prune {
		return nil, badOption("--prune needs a complete scan and its end, so it cannot go with --limit, --id, --failed or --no-wait")
	}
	if e.plan != nil {
		o.DiscoverOnly, o.NoWait = false, false
		e.plan.prunes = o.Prune
	}
	defs, err := e.file.Select(names)
	if err != nil {
		return nil, err
	}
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
	migrations, err := e.connect(ctx, defs)
	if err != nil {
		return nil, err
	}
	e.active.Store(&migrations)
	return e.schedule(ctx, kv.Migrate, migrations, func(t *task) (coord.Report, error) { return e.migrate(ctx, t, o) })
}

func (e *Engine) migrate(ctx context.Context, t *task, o RunOptions) (coord.Report, error) {
	m := t.migration
	var roles []role
	if !o.DiscoverOnly {
		rollbacker, err := e.rollbacker(ctx, m)
		if err != nil {
			return coord.Report{}, err
		}
		roles = append(roles, process.Serve)
		// Nobody can publish a command to an embedded server.
		if !e.node.Conn.Embedded() {
			roles = append(roles, rollbacker)
		}
	}
	source := func(scope sources.Scope) (sources.Reader, error) { return e.source(m.Def, scope) }
	return discover.Run(ctx, m, source, discover.Options{
		Force: o.Force, Rebind: o.Rebind, MaxFailures: o.MaxFailures,
		IDs: o.IDs, OnlyFailed: o.OnlyFailed, Limit: o.Limit,
		Update: o.Update, Full: o.Full, Prune: o.Prune, MaxPrune: o.MaxPrune, NoWait: o.NoWait,
		Hooks:     coord.Hooks{Serve: e.duringRun(ctx, m, roles...), Progress: t.progress},
		Scheduler: t,
	})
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
		if def.InPasses() {
			return badOption("--no-wait cannot queue %s, whose items wait for those that they refer to", def.Name)
		}
		for _, other := range defs {
			if other.Needs(def) {
				return badOption("--no-wait cannot queue %s, which has to wait for %s; name one at a time", other.Name, def.Name)
			}
		}
	}
	return nil
}
