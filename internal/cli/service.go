package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
)

// Processor is the program that writes queued items.
func Processor(a *app) *cobra.Command {
	return a.service("processor [NAME…]", "Write queued items to their destinations until signalled", (*engine.Engine).StartProcessor)
}

// Rollbacker is the program that serves rollback commands.
func Rollbacker(a *app) *cobra.Command {
	return a.service("rollbacker [NAME…]", "Serve rollback commands until signalled", (*engine.Engine).StartRollbacker)
}

// service builds a command that serves until a signal, which is its normal end.
func (a *app) service(use, short string, start func(*engine.Engine, context.Context, []string) (stop func(), err error)) *cobra.Command {
	return a.asRole(&cobra.Command{Use: use, Short: short, RunE: a.action(func(ctx context.Context, names []string) error {
		if a.json {
			// A service prints nothing but its log.
			a.console.startLog(true)
		}
		stopHealth, err := a.serveHealth()
		if err != nil {
			return err
		}
		defer stopHealth()
		stop, err := start(a.engine, ctx, names)
		if err == nil {
			<-ctx.Done()
			stop()
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})})
}

// asRole makes a command act the same as a binary of its own and as a subcommand. It waits for
// NATS, takes --listen, and shows under its own name in `status` and in logs.
func (a *app) asRole(cmd *cobra.Command) *cobra.Command {
	name := cmd.Name()
	cmd.Version = Version
	cmd.Flags().StringVar(&a.listen, "listen", "", "address for /healthz, /readyz and /metrics, such as 127.0.0.1:9090")
	fromEnv(cmd.Flags(), "listen", "JETFERRY_LISTEN")
	cmd.PreRun = func(*cobra.Command, []string) { a.nats.Name, a.nats.Patient = name, true }
	return cmd
}
