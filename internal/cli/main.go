// Package cli turns command lines into runs, and runs into output and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
)

// drainLimit is within the 30 s that deploy/ gives a service between SIGTERM and SIGKILL.
const drainLimit = 25 * time.Second

// Version is set at build time with -ldflags -X. Otherwise it is the module's.
var Version string

var (
	errInterrupted = errors.New("interrupted; what was in flight is settled, and the same command finishes the job")
	// errItemsFailed has no text of its own, since the summary says it all.
	errItemsFailed = errors.New("some items failed")
)

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A Program builds one of the four binaries' commands.
type Program func(*app) *cobra.Command

// Main runs a program with the process's arguments, and gives its exit code.
func Main(program Program, registry definition.Registry) int {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		Version = info.Main.Version
	}
	paceCollector()
	broker.RemoveAbandoned(os.TempDir(), planPrefix)
	a := &app{console: newConsole(), registry: registry}
	root := a.root(program)
	// Usage lines and completion scripts must name the file that the user runs, which may be a custom build.
	root.Use = strings.Replace(root.Use, root.Name(), strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"), 1)

	ctx, stop := interruptible()
	defer stop()
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = usagef("%w\nSee `%s --help`", err, cmd.CommandPath())
	}
	code := exitCode(ctx, err)
	if code == 130 {
		err = errInterrupted
	}
	if err != nil && code != 3 {
		a.console.fail(err)
	}
	return code
}

// root builds a program's commands, with their common flags, examples and completions.
func (a *app) root(program Program) *cobra.Command {
	root := program(a)
	root.Version, root.SilenceErrors, root.SilenceUsage = Version, true, true
	a.program = root.Name()
	a.addCommonFlags(root)
	a.assist(root)
	return root
}

func exitCode(ctx context.Context, err error) int {
	_, badUsage := errors.AsType[usageError](err)
	_, badDefinition := errors.AsType[*definition.Error](err)
	switch {
	case err == nil:
		return 0
	case badUsage, badDefinition:
		return 2
	case errors.Is(err, errItemsFailed):
		return 3
	case ctx.Err() != nil:
		return 130
	}
	return 1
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
		os.Exit(130)
	}()
	return ctx, cancel
}

// Jetferry is the operator's tool.
func Jetferry(a *app) *cobra.Command {
	root := &cobra.Command{Use: "jetferry", Short: "Move records between systems, know what happened to each, and undo it"}
	root.AddCommand(a.runCommand(), a.statusCommand(), a.itemsCommand(), a.replayCommand(), a.rollbackCommand(), a.resolveCommand(), a.forgetCommand())
	root.AddCommand(a.verifyCommand(), a.runsCommand(), a.exportCommand(), a.importCommand())
	root.AddCommand(a.controlCommands()...)
	root.AddCommand(a.uiCommand())
	root.AddCommand(Discoverer(a), Processor(a), Rollbacker(a), a.probeCommand())
	root.AddCommand(a.initCommand(), a.checkCommand(), a.schemaCommand())
	return root
}
