package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/process"
	"github.com/jetferry/jetferry/internal/rollback"
)

// A Role works in the background until ctx ends. wait returns once what was in flight is settled.
type Role func(ctx context.Context) (wait func())

// play starts roles. stop ends them all at once, and waits for them.
func play(ctx context.Context, roles []Role) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var waits []func()
	for _, role := range roles {
		waits = append(waits, role(ctx))
	}
	return func() {
		cancel()
		for _, wait := range slices.Backward(waits) {
			wait()
		}
	}
}

// hooks has a command play roles for the length of its run, and report its progress. worker, unless it is nil, takes the run's batches.
func (e *Engine) hooks(ctx context.Context, progress func(coord.Report), worker Role, roles ...Role) coord.Hooks {
	if simulated := e.config.Simulation.DuringRun; simulated != nil {
		roles = slices.Insert(roles, 0, simulated)
	}
	hooks := coord.Hooks{Serve: func() func() { return play(ctx, roles) }, Progress: progress}
	if worker != nil {
		hooks.ServeBatches = func() func() { return play(ctx, []Role{worker}) }
	}
	return hooks
}

func processor(m *coord.Migration) Role {
	return func(ctx context.Context) func() { return process.Serve(ctx, m) }
}

// rollbacker gives the role that serves rollback commands. When the role's own context ends, it
// takes no more commands. A rollback that is under way goes on until ctx ends.
func (e *Engine) rollbacker(ctx context.Context, m *coord.Migration) Role {
	commander := rollback.Commander{Migration: m, Done: func(report coord.Report) {
		e.config.CommandServed(report)
		if err := e.releaseUndone(ctx, []*coord.Migration{m}); err != nil {
			slog.Warn("a source may still keep its log for a follower; end that with `jetferry stop --release`", "migration", m.Name, "error", err)
		}
	}}
	return func(accepting context.Context) func() {
		commander.Run = func(ctx context.Context, o rollback.Options) (coord.Report, error) {
			return e.serveCommand(ctx, accepting, m, o)
		}
		serving, stopUndos := context.WithCancel(ctx)
		waitForUndos := rollback.ServeUndos(serving, m)
		var commands sync.WaitGroup
		commands.Go(func() { commander.Serve(ctx, accepting) })
		return func() {
			commands.Wait()
			stopUndos()
			waitForUndos()
		}
	}
}

// StartProcessor writes the queued items of the named migrations, or of all, in the background.
// It returns once other replicas can see that. stop returns once what was in flight is settled.
func (e *Engine) StartProcessor(ctx context.Context, names []string) (stop func(), err error) {
	return e.startService(ctx, names, func(_ context.Context, m *coord.Migration) Role { return processor(m) })
}

// StartRollbacker is StartProcessor for rollback commands and undo batches.
func (e *Engine) StartRollbacker(ctx context.Context, names []string) (stop func(), err error) {
	return e.startService(ctx, names, e.rollbacker, refuseStrays)
}

// refuseStrays gives the role that answers the commands for unknown migrations in m's namespace.
func refuseStrays(m *coord.Migration) Role {
	return func(ctx context.Context) func() {
		var refusing sync.WaitGroup
		refusing.Go(func() { rollback.RefuseStrays(ctx, m) })
		return refusing.Wait
	}
}

type roleBuilder func(context.Context, *coord.Migration) Role

// startService plays a role for each migration, and those of once for the first.
func (e *Engine) startService(ctx context.Context, names []string, roleFor roleBuilder, once ...func(*coord.Migration) Role) (stop func(), err error) {
	migrations, err := e.connect(ctx, names)
	if err != nil {
		return nil, err
	}
	if err := e.noteEarlierRuns(ctx, migrations); err != nil {
		return nil, err
	}
	// A service that stops cuts short the rollback under way too.
	ctx, cancel := context.WithCancel(ctx)
	roles := make([]Role, len(migrations))
	for i, m := range migrations {
		roles[i] = roleFor(ctx, m)
	}
	for _, build := range once {
		roles = append(roles, build(migrations[0]))
	}
	stopRoles := play(ctx, roles)
	stop = func() {
		e.active.Store(nil)
		cancel()
		stopRoles()
	}
	if err := e.node.Heartbeat.Announce(ctx); err != nil {
		stop()
		return nil, err
	}
	e.active.Store(&migrations)
	slog.Info("ready", "program", e.config.NATS.Name, "version", e.config.Version, "namespace", e.config.NATS.Namespace, "migrations", len(migrations))
	return stop, nil
}
