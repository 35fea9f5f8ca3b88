// Package cli turns command lines into calls of package engine, and their results into output
// and exit codes. Start at Main. app.go has what the commands share.
package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
)

// drainLimit is within the 30 s that deploy/ gives a service between SIGTERM and SIGKILL.
const drainLimit = 25 * time.Second

// The exit codes, as docs/commands.md gives them.
const (
	exitOK          = 0
	exitUnfinished  = 1
	exitBadInput    = 2
	exitItemsFailed = 3
	exitInterrupted = 130
)

// Version is set at build time with -ldflags -X. Otherwise it is the module's.
var Version string

var (
	errInterrupted = errors.New("interrupted; what was in flight is settled, and the same command finishes the job")
	// errItemsFailed is never printed, since the summary names the failures.
	errItemsFailed = errors.New("some items failed")
)

// A Program builds one of the four binaries' commands.
type Program func(*app) *cobra.Command

// ProgramByName gives the role that the process was started as, or else Jetferry. So one file and three links are all four programs.
func ProgramByName() Program {
	switch programName() {
	case "discoverer":
		return Discoverer
	case "processor":
		return Processor
	case "rollbacker":
		return Rollbacker
	}
	return Jetferry
}

func programName() string { return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") }

// Main runs a program with the process's arguments, and gives its exit code.
func Main(program Program, registry definition.Registry) int {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		Version = info.Main.Version
	}
	paceCollector()
	engine.RemoveAbandonedPlans()
	a := &app{console: newConsole(), registry: registry}
	root := a.root(program)
	// Usage lines and completion scripts must name the file that the user runs, which may be a custom build.
	root.Use = strings.Replace(root.Use, root.Name(), programName(), 1)

	ctx, stop := interruptible()
	defer stop()
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.parsed {
		err = engine.Usagef("%w\nSee `%s --help`", err, cmd.CommandPath())
	}
	code := exitCode(ctx, err)
	if code == exitInterrupted {
		err = errInterrupted
	}
	if err != nil && !errors.Is(err, errItemsFailed) {
		a.console.fail(err)
	}
	return code
}

// root builds a program's commands, with their common flags, examples and completions.
func (a *app) root(program Program) *cobra.Command {
	root := program(a)
	root.Version, root.SilenceErrors, root.SilenceUsage = Version, true, true
	a.nats.Name = root.Name()
	a.addCommonFlags(root)
	a.addHelp(root)
	return root
}

func exitCode(ctx context.Context, err error) int {
	switch {
	case err == nil:
		return exitOK
	case isBadInput(err):
		return exitBadInput
	case errors.Is(err, errItemsFailed), onlyBrokenKeys(err):
		return exitItemsFailed
	case ctx.Err() != nil:
		return exitInterrupted
	}
	return exitUnfinished
}

// isBadInput reports whether the command line or the definition is at fault.
func isBadInput(err error) bool {
	_, badUsage := errors.AsType[engine.UsageError](err)
	_, badDefinition := errors.AsType[*definition.Error](err)
	return badUsage || badDefinition
}

// interruptible ends the context at the first signal, and the process at the second or
// after drainLimit. Both are safe, since an intent precedes every write.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		slog.Info("stopping: settling what is in flight")
		cancel()
		select {
		case <-signals:
		case <-time.After(drainLimit):
		}
		slog.Warn("stopping now; whoever comes next takes over what is in flight")
		os.Exit(exitInterrupted)
	}()
	return ctx, cancel
}

// Jetferry is the operator's tool.
func Jetferry(a *app) *cobra.Command {
	root := &cobra.Command{Use: "jetferry", Short: "Move records between systems, know what happened to each, and undo it"}
	root.AddCommand(a.runCommand(), a.waitCommand(), a.statusCommand(), a.itemsCommand(), a.replayCommand(), a.rollbackCommand(), a.resolveCommand(), a.forgetCommand())
	root.AddCommand(a.verifyCommand(), a.compareCommand(), a.runsCommand(), a.exportCommand(), a.importCommand())
	root.AddCommand(a.controlCommands()...)
	root.AddCommand(a.uiCommand())
	root.AddCommand(Discoverer(a), Processor(a), Rollbacker(a), a.probeCommand())
	root.AddCommand(a.initCommand(), a.checkCommand(), a.schemaCommand())
	return root
}

const (
	// Between collections the heap may grow by spareFactor times its memory that has pointers, which is what a collection must
	// scan, within these bounds. Nearly all that is allocated lives for one batch, so a small heap would otherwise be collected
	// very often. More room costs page faults.
	spareFactor   = 8
	minSpareBytes = 32 << 20
	maxSpareBytes = 160 << 20
	// sparePercent lets a large heap grow by this share of that memory. A share of the whole heap would keep rising,
	// since the NATS server's buffers count as live for several cycles after their use.
	sparePercent = 60
	maxGCPercent = 800
)

// paceCollector sets the garbage collector's target after each cycle, unless GOGC does.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	var pace func(struct{})
	pace = func(struct{}) {
		metrics.Read(heap)
		live, scanned := heap[0].Value.Uint64(), heap[1].Value.Uint64()
		spare := max(min(spareFactor*scanned, maxSpareBytes), minSpareBytes, sparePercent*scanned/100)
		debug.SetGCPercent(int(min(1+100*spare/max(live, 1), maxGCPercent)))
		// The next collection frees this object, and so calls pace again.
		runtime.AddCleanup(new([32]byte), pace, struct{}{})
	}
	pace(struct{}{})
}
