package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
)

func (a *app) controlCommands() []*cobra.Command {
	return []*cobra.Command{
		a.controlCommand("stop", "End the live run; the next run finishes the job", "stopped", (*engine.Engine).Stop),
		a.controlCommand("pause", "Have all replicas settle what is in flight and wait", "paused", (*engine.Engine).Pause),
		a.controlCommand("resume", "Go on with a paused run", "resumed", (*engine.Engine).Resume),
	}
}

type controlFunc func(*engine.Engine, context.Context, []string) ([]engine.ControlResult, error)

func (a *app) controlCommand(name, short, newState string, control controlFunc) *cobra.Command {
	return &cobra.Command{Use: name + " [NAME…]", Short: short, RunE: a.action(func(ctx context.Context, names []string) error {
		results, err := control(a.engine, ctx, names)
		if a.json {
			if err == nil {
				printJSON(migrationsJSON[engine.ControlResult]{results})
			}
			return err
		}
		for _, r := range results {
			if r.Changed {
				fmt.Printf("%s: run %d is %s\n", r.Name, r.Run, newState)
			} else {
				fmt.Printf("%s: no run is live\n", r.Name)
			}
		}
		return err
	})}
}
