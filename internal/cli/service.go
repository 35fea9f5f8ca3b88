package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/process"
)

// Processor is the program that writes queued items.
func Processor(a *app) *cobra.Command {
	return a.service("processor [NAME…]", "Write queued items to their destinations until signalled",
		func(ctx context.Context, m *coord.Migration) (func(), error) { return process.Serve(ctx, m), nil })
}

// Rollbacker is the program that serves rollback commands.
func Rollbacker(a *app) *cobra.Command {
	return a.service("rollbacker [NAME…]", "Serve rollback commands until signalled",
		func(ctx context.Context, m *coord.Migration) (func(), error) {
			commander, err := a.commander(ctx, m)
			if err != nil {
				return nil, err
			}
			return serveRollbacks(ctx, ctx, commander), nil
		})
}

// service builds a program that serves each migration until a signal, which is its normal end.
func (a *app) service(use, short string, serve func(context.Context, *coord.Migration) (wait func(), err error)) *cobra.Command {
	run := func(ctx context.Context, names []string) error {
		health, err := a.serveHealth()
		if err != nil {
			return err
		}
		defer health.close()
		migrations, err := a.openNamed(ctx, names, true)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		var waits []func()
		defer func() {
			cancel()
			for _, wait := range waits {
				wait()
			}
		}()
		for _, m := range migrations {
			wait, err := serve(ctx, m)
			if err != nil {
				return err
			}
			waits = append(waits, wait)
		}
		if err := a.node.Heartbeat.Announce(ctx); err != nil {
			return err
		}
		health.watch(a.node, migrations)
		slog.Info("ready", "program", a.program, "version", Version, "namespace", a.nats.Namespace, "migrations", len(migrations))
		<-ctx.Done()
		health.watch(nil, nil)
		return nil
	}
	return a.asRole(&cobra.Command{Use: use, Short: short, RunE: a.action(func(ctx context.Context, names []string) error {
		if a.json {
			a.console.start(true)
		}
		if err := run(ctx, names); ctx.Err() == nil {
			return err
		}
		return nil
	})})
}

// asRole makes a command act the same as a binary of its own and as a subcommand. It waits for
// NATS, takes --listen, and shows under its own name in `status` and in logs.
func (a *app) asRole(cmd *cobra.Command) *cobra.Command {
	name := cmd.Name()
	cmd.Version = Version
	cmd.Flags().StringVar(&a.listen, "listen", "", "address for /healthz, /readyz and /metrics, such as 127.0.0.1:9090")
	fromEnv(cmd.Flags(), "listen", "JETFERRY_LISTEN")
	cmd.PreRun = func(*cobra.Command, []string) { a.program, a.nats.Patient = name, true }
	return cmd
}
