package cli

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
)

// An app is what all commands share: the common flags, the console and the engine.
type app struct {
	console  *console
	registry definition.Registry
	// parsed says that the command line was understood, so that a later error is no usage error.
	parsed bool

	configPath string
	nats       broker.Options
	lease      time.Duration
	queueSize  byteSize
	logFormat  string
	json       bool
	// listen is a flag of the roles, and plan and show of the commands that write.
	listen string
	plan   bool
	show   int

	// engine is set for the length of an action.
	engine *engine.Engine
}

// A handler does the work of a command.
type handler func(ctx context.Context, args []string) error

// action runs a handler with the definition loaded and the engine ready.
func (a *app) action(handle handler) func(*cobra.Command, []string) error {
	return a.actionWithoutEngine(func(ctx context.Context, args []string) error {
		file, err := a.loadDefinition()
		if err != nil {
			return err
		}
		if a.show < 0 || a.show > 0 && !a.plan {
			return engine.Usagef("--show goes with --plan, and must be 0 or more")
		}
		closeEngine := a.openEngine(file)
		defer closeEngine()
		return handle(ctx, args)
	})
}

// actionWithoutEngine is action for a command that can do without a valid definition.
func (a *app) actionWithoutEngine(handle handler) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.applyEnvironment(cmd); err != nil {
			return err
		}
		a.parsed = true
		a.console.startLog(a.logFormat == "json")
		return handle(cmd.Context(), args)
	}
}

func (a *app) loadDefinition() (*definition.File, error) { return a.registry.Load(a.configPath) }

// openEngine builds the engine that the flags ask for.
func (a *app) openEngine(file *definition.File) (closeEngine func()) {
	config := engine.Config{
		NATS: a.nats, Version: Version, Lease: a.lease, QueueBytes: int64(a.queueSize),
		Watch:          func() engine.Watcher { return &meter{app: a, start: time.Now()} },
		CommandServed:  func(report coord.Report) { logReport("rollback ended", report) },
		ChangesApplied: func(report coord.Report) { logReport("changes applied", report) },
	}
	if a.plan {
		a.engine = engine.NewPlan(config, file, a.show)
	} else {
		a.engine = engine.New(config, file)
	}
	releaseTokens := a.engine.StoreTokens()
	return func() {
		releaseTokens()
		a.engine.Close()
	}
}

// finish ends a command that leads runs.
func (a *app) finish(results []engine.Result, err error) error {
	return conclude(a, results, err, func(r engine.Result) bool { return r.Failed > 0 })
}

// conclude ends a command that has printed its text as it went, so it prints only JSON.
// It takes the engine's error, since JSON is printed beside most errors too.
func conclude[T any](a *app, results []T, err error, failed func(T) bool) error {
	if results == nil && isBadInput(err) {
		return err
	}
	if a.json {
		printJSON(migrationsJSON[T]{results})
	}
	if err == nil && slices.ContainsFunc(results, failed) {
		return errItemsFailed
	}
	return err
}

// migrationsJSON is the object that most commands print with --json.
type migrationsJSON[T any] struct {
	Migrations []T `json:"migrations"`
}

func printJSON[T any](value T) {
	// An encoder ends each value with a newline. A closed pipe ends the process by itself.
	_ = json.MarshalEncode(jsontext.NewEncoder(os.Stdout), value, json.Deterministic(true))
}
