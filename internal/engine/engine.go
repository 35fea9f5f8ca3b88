// Package engine carries out jetferry's commands for the CLI, the dashboard and the simulator.
// It opens migrations, decides their order, and starts the roles that do the work. It knows
// nothing of flags, terminals or exit codes.
//
// Start at [Engine.Run] in run.go. scheduler.go orders the migrations of one command, and
// plan.go runs a command on a fork of tracking.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/compose"
)

// Config says where an engine keeps tracking, and whom it tells of its progress.
type Config struct {
	// NATS.Name is the program that `status` shows. StateDir defaults to .jetferry beside the definition.
	NATS    broker.Options
	Version string
	// Lease is how long a silent replica keeps its batches.
	Lease time.Duration
	// QueueBytes sets the work queue's size limit, unless it is 0.
	QueueBytes int64

	// Watch, if set, is called as each migration's part of a command starts.
	Watch func() Watcher
	// CommandServed is told of each rollback that a command from NATS led to. A rollbacker needs it.
	CommandServed func(coord.Report)
	// ChangesApplied is told now and then of what a follower has done. Following needs it.
	ChangesApplied func(coord.Report)

	Simulation Simulation
}

// A Watcher follows one migration through one command. Its calls come one at a time.
type Watcher interface {
	Progress(coord.Report)
	Ended(Result)
}

// Simulation replaces what lies outside the engine. Each field is optional, and only the simulator sets them.
type Simulation struct {
	// Source and Destination replace the connectors.
	Source      func(*definition.Migration, sources.Scope) (sources.Reader, error)
	Destination func(*definition.Destination, connector.Destination) connector.Destination
	// Scratch is where a plan keeps its fork of tracking, in place of a temporary folder.
	Scratch *broker.Options
	// DuringRun is played beside the engine's own roles, for the length of each run.
	DuringRun Role
}

// A UsageError says that a command's arguments make no sense, together or for this definition.
type UsageError struct{ error }

// Usagef builds a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// An Engine carries out commands on one definition, as one replica with its own heartbeat.
// It leads one command at a time. Once it has joined, its queries and Control are safe for concurrent use.
type Engine struct {
	config Config
	file   *definition.File
	// node is nil until Join.
	node *coord.Node
	// plan is nil unless the engine comes from NewPlan.
	plan *plan
	// active holds the migrations that the engine serves or discovers, for Ready and its metrics.
	active atomic.Pointer[[]*coord.Migration]
	// earlierRuns holds the ID of each migration's latest run as a service began. It is set before active, and nil for a leader.
	earlierRuns map[*coord.Migration]string
	// follows says that its command is a follower, and inWindow that the follower is past its first runs.
	follows  atomic.Bool
	inWindow bool
}

// New builds an engine, which connects at its first command. The caller must close it.
func New(config Config, file *definition.File) *Engine {
	config.NATS.StateDir = cmp.Or(config.NATS.StateDir, filepath.Join(file.Dir, ".jetferry"))
	return &Engine{config: config, file: file}
}

// Config gives the engine's settings, from which another engine reaches the same tracking.
func (e *Engine) Config() Config { return e.config }

// Close closes the destinations, leaves the namespace, and removes a plan's scratch copy.
func (e *Engine) Close() {
	if e.node != nil {
		e.node.Close()
	}
	if e.plan != nil {
		e.plan.close()
	}
}

// Join connects to NATS and starts the heartbeat, unless that is done. Every command calls it.
func (e *Engine) Join(ctx context.Context) (*coord.Node, error) {
	if e.node != nil {
		return e.node, nil
	}
	if e.plan != nil {
		return e.joinScratch(ctx)
	}
	node, err := coord.Join(ctx, e.config.NATS, e.config.Version, e.config.Lease)
	if err != nil {
		return nil, err
	}
	node.QueueBytes, node.Wrap = e.config.QueueBytes, e.config.Simulation.Destination
	e.node = node
	return node, nil
}

// Open opens the named migrations, or all of them, in dependency order. It builds no destination.
func (e *Engine) Open(ctx context.Context, names []string) ([]*coord.Migration, error) {
	defs, err := e.file.Select(names)
	if err != nil {
		return nil, err
	}
	return e.open(ctx, defs)
}

func (e *Engine) open(ctx context.Context, defs []*definition.Migration) ([]*coord.Migration, error) {
	node, err := e.Join(ctx)
	if err != nil {
		return nil, err
	}
	migrations := make([]*coord.Migration, len(defs))
	for i, def := range defs {
		migrations[i], err = node.Open(ctx, def)
		if err != nil {
			return nil, err
		}
	}
	return migrations, nil
}

// connect is Open, and builds the destinations too. A plan also gets its fork of tracking here.
func (e *Engine) connect(ctx context.Context, names []string) ([]*coord.Migration, error) {
	defs, err := e.file.Select(names)
	if err != nil {
		return nil, err
	}
	return e.connectTo(ctx, defs)
}

func (e *Engine) connectTo(ctx context.Context, defs []*definition.Migration) ([]*coord.Migration, error) {
	// An unset variable is reported before anything is created in NATS.
	for _, def := range defs {
		if err := def.DestinationsReady(); err != nil {
			return nil, err
		}
	}
	migrations, err := e.open(ctx, defs)
	if err != nil {
		return nil, err
	}
	for _, m := range migrations {
		if m.Targets != nil {
			continue
		}
		if err := m.Connect(); err != nil {
			return nil, err
		}
	}
	if e.plan != nil {
		err = e.forkTracking(ctx, migrations)
	}
	return migrations, err
}

// joinReadOnly gives a node that stores nothing, not even a heartbeat. It is nil if there is no state folder to read.
func (e *Engine) joinReadOnly(ctx context.Context) (*coord.Node, error) {
	options := e.config.NATS
	if _, err := os.Stat(options.StateDir); options.URL == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	options.ReadOnly = true
	node, err := coord.JoinReadOnly(ctx, options)
	if err != nil {
		return nil, err
	}
	return node, nil
}

// eachTracked calls each for those of defs that have tracking at a node, which may be nil.
func eachTracked(ctx context.Context, node *coord.Node, defs []*definition.Migration, each func(*coord.Migration) error) error {
	if node == nil {
		return nil
	}
	visit := func(def *definition.Migration) error {
		found, err := kv.Exists(ctx, node.Conn, def.Name)
		if !found {
			return err
		}
		m, err := node.Open(ctx, def)
		if err != nil {
			return err
		}
		return each(m)
	}
	for _, def := range defs {
		if err := visit(def); err != nil {
			return fmt.Errorf("%s: %w", def.Name, err)
		}
	}
	return nil
}

// source builds a migration's source. It does no I/O.
func (e *Engine) source(def *definition.Migration, scope sources.Scope) (sources.Reader, error) {
	if simulated := e.config.Simulation.Source; simulated != nil {
		return simulated(def, scope)
	}
	return compose.Items(def, scope)
}
