package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
)

func (a *app) controlCommands() []*cobra.Command {
	return []*cobra.Command{
		a.stopCommand(),
		{Use: "pause [NAME…]", Short: "Have all replicas settle what is in flight and wait", RunE: a.action(a.control(engine.Pause, "paused", "the follower is paused"))},
		{Use: "resume [NAME…]", Short: "Go on with a paused run or follower", RunE: a.action(a.control(engine.Resume, "resumed", "following may go on"))},
	}
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop [NAME…]", Short: "End the live run or follower; the next finishes the job"}
	release := cmd.Flags().Bool("release", false, "also drop what a follower has made at the source; following again then takes a scan")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if err := a.control(engine.Stop, "stopped", "the follower is stopped")(ctx, names); err != nil || !*release {
			return err
		}
		return a.engine.ReleaseLogs(ctx, names)
	})
	return cmd
}

// control is given the new state of a run, and what to say of a follower.
func (a *app) control(control engine.Control, runState, ofFollower string) handler {
	return func(ctx context.Context, names []string) error {
		results, err := a.engine.Control(ctx, names, control)
		if a.json {
			if err == nil {
				printJSON(migrationsJSON[engine.ControlResult]{results})
			}
			return err
		}
		for _, r := range results {
			switch {
			case r.Follower:
				fmt.Printf("%s: %s\n", r.Name, ofFollower)
			case r.Changed:
				fmt.Printf("%s: run %d is %s\n", r.Name, r.Run, runState)
			default:
				fmt.Printf("%s: no run is live\n", r.Name)
			}
		}
		return err
	}
}
