package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

func (a *app) controlCommands() []*cobra.Command {
	return []*cobra.Command{
		a.controlCommand("stop", "End the live run; the next run finishes the job", "stopped", (*coord.Migration).Stop),
		a.controlCommand("pause", "Have all replicas settle what is in flight and wait", "paused", (*coord.Migration).Pause),
		a.controlCommand("resume", "Go on with a paused run", "resumed", (*coord.Migration).Resume),
	}
}

func (a *app) controlCommand(name, short, done string, act func(*coord.Migration, context.Context, *kv.Run) error) *cobra.Command {
	type result struct {
		Name    string `json:"name"`
		Run     int    `json:"run"`
		Changed bool   `json:"changed"`
	}
	return &cobra.Command{Use: name + " [NAME…]", Short: short, RunE: a.action(func(ctx context.Context, names []string) error {
		migrations, err := a.openNamed(ctx, names, false)
		if err != nil {
			return err
		}
		var results []result
		for _, m := range migrations {
			run, err := m.Store.Run(ctx)
			if err == nil {
				err = act(m, ctx, run)
			}
			line := fmt.Sprintf("%s: run %d is %s", m.Name, run.Number, done)
			if errors.Is(err, kv.ErrEnded) {
				line = m.Name + ": no run is live"
			} else if err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
			if results = append(results, result{m.Name, run.Number, err == nil}); !a.json {
				fmt.Println(line)
			}
		}
		if a.json {
			printJSON(migrationsJSON[result]{results})
		}
		return nil
	})}
}
