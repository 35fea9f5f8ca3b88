package engine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/metrics"
	"github.com/jetferry/jetferry/internal/process"
	"github.com/jetferry/jetferry/internal/rollback"
)

// A role serves a migration in the background until ctx ends. wait returns once what was in flight is settled.
type role func(ctx context.Context, m *coord.Migration) (wait func())

// A roleSet is the roles that are stopped together.
type roleSet struct {
	cancel context.CancelFunc
	waits  []func()
}

func (s *roleSet) stop() {
	s.cancel()
	for _, wait := range s.waits {
		wait()
	}
}

// duringRun gives the hook by which a command plays roles for the length of its run.
func (e *Engine) duringRun(ctx context.Context, m *coord.Migration, roles ...role) func() (stop func()) {
	return func() func() {
		ctx, cancel := context.WithCancel(ctx)
		set := &roleSet{cancel: cancel}
		var ended func()
		if opened := e.config.Simulation.RunOpened; opened != nil {
			ended = opened()
		}
		for _, serve := range roles {
			set.waits = append(set.waits, serve(ctx, m))
		}
		if ended != nil {
			set.waits = append(set.waits, ended)
		}
		return set.stop
	}
}

// rollbacker gives the role that serves rollback commands. When the role's own context ends, it
// takes no more commands. A rollback that is under way goes on until ctx ends.
func (e *Engine) rollbacker(ctx context.Context, m *coord.Migration) (role, error) {
	dependents, err := e.open(ctx, m.Def.Dependents())
	if err != nil {
		return nil, err
	}
	commander := rollback.Commander{Migration: m, Dependents: dependents, Done: func(report coord.Report) {
		if served := e.config.CommandServed; served != nil {
			served(report)
		}
	}}
	return func(accepting context.Context, m *coord.Migration) func() {
		undoing, stopUndos := context.WithCancel(ctx)
		waitForUndos := rollback.ServeUndos(undoing, m)
		served := make(chan struct{})
		go func() {
			defer close(served)
			commander.Serve(ctx, accepting)
		}()
		return func() {
			<-served
			stopUndos()
			waitForUndos()
		}
	}, nil
}

// StartProcessor writes the queued items of the named migrations, or of all, in the background.
// It returns once other replicas can see that. stop returns once what was in flight is settled.
func (e *Engine) StartProcessor(ctx context.Context, names []string) (stop func(), err error) {
	return e.startService(ctx, names, func(context.Context, *coord.Migration) (role, error) { return process.Serve, nil })
}

// StartRollbacker is StartProcessor for rollback commands and undo batches.
func (e *Engine) StartRollbacker(ctx context.Context, names []string) (stop func(), err error) {
	return e.startService(ctx, names, e.rollbacker)
}

func (e *Engine) startService(ctx context.Context, names []string, roleFor func(context.Context, *coord.Migration) (role, error)) (stop func(), err error) {
	migrations, err := e.connectNamed(ctx, names)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	set := &roleSet{cancel: cancel}
	for _, m := range migrations {
		serve, err := roleFor(ctx, m)
		if err != nil {
			set.stop()
			return nil, err
		}
		set.waits = append(set.waits, serve(ctx, m))
	}
	if err := e.node.Heartbeat.Announce(ctx); err != nil {
		set.stop()
		return nil, err
	}
	e.active.Store(&migrations)
	slog.Info("ready", "program", e.config.NATS.Name, "version", e.config.Version, "namespace", e.config.NATS.Namespace, "migrations", len(migrations))
	return func() {
		e.active.Store(nil)
		set.stop()
	}, nil
}

// Ready says why the engine cannot do a role's work now, or gives nil. It is safe for concurrent use.
func (e *Engine) Ready() error {
	switch {
	case e.active.Load() == nil:
		return errors.New("starting or stopping")
	case !e.node.Conn.NATS.IsConnected() || !e.node.Heartbeat.Healthy():
		return errors.New("NATS does not answer")
	}
	return nil
}

// UpdateQueueMetrics reads the depth of each queue that the engine works on. It is safe for concurrent use.
func (e *Engine) UpdateQueueMetrics(ctx context.Context) {
	migrations := e.active.Load()
	if migrations == nil {
		return
	}
	for _, m := range *migrations {
		for name, depth := range map[string]func(context.Context) (uint64, error){"items": m.Items.Depth, "undo": m.Undos.Depth} {
			if n, err := depth(ctx); err == nil {
				metrics.QueueDepth.WithLabelValues(m.Name, name).Set(float64(n))
			} else {
				metrics.QueueDepth.DeleteLabelValues(m.Name, name)
			}
		}
	}
}
