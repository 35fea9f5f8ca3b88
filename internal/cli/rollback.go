package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/rollback"
)

func (a *app) rollbackCommand() *cobra.Command {
	var o rollback.Options
	cmd := &cobra.Command{Use: "rollback NAME…", Short: "Undo: delete what was created, and restore what was there before"}
	flags := cmd.Flags()
	all := flags.Bool("all", false, "all migrations, in place of names")
	a.plan.bind(cmd)
	ids := flags.StringArray("id", nil, "only the item with this identity; repeats")
	ignoreDependents := flags.Bool("ignore-dependents", false, "go ahead although migrations that depend on it still have records")
	flags.IntVar(&o.Run, "run", 0, "put back only what run `N` changed")
	flags.BoolVar(&o.Force, "force", false, "also undo records that were edited at the destination")
	flags.BoolVar(&o.Rebind, "rebind", false, "the destination is the same one at a new address")
	cmd.RunE = a.action(func(ctx context.Context, names []string) (err error) {
		switch {
		case *all == (len(names) > 0):
			return usagef("name the migrations to roll back, or give --all, but not both")
		case flags.Changed("run") && o.Run < 1:
			return usagef("--run must be 1 or more; `jetferry runs` lists the runs")
		case o.Run > 0 && len(names) != 1 && len(a.file.Migrations) > 1:
			return usagef("--run takes one migration, since each numbers its runs by itself")
		}
		if o.IDs, err = parseIdentities(*ids); err != nil {
			return err
		}
		o.All = o.Run == 0 && len(o.IDs) == 0
		migrations, err := a.openNamed(ctx, names, true)
		slices.Reverse(migrations)
		return a.leadEach(ctx, kv.Rollback, migrations, err, func(t *turn) (coord.Report, error) {
			m, progress := t.Migration, t.progress
			commander, err := a.commander(ctx, m)
			if err == nil && !*ignoreDependents {
				// Those that are named too have just had their turn, or are unlinked below. Only a whole one must have left nothing.
				dependents := slices.DeleteFunc(commander.Dependents, func(d *coord.Migration) bool {
					return slices.Contains(migrations, d) && (!o.All || !d.Def.Needs(m.Def))
				})
				err = rollback.CheckDependents(ctx, m, dependents)
			}
			if err != nil {
				return coord.Report{Name: m.Name}, err
			}
			for _, other := range migrations {
				if o.All && other != m && other.Def.RefersLate(m.Def) {
					o.Hooks = coord.Hooks{Serve: serving(ctx, other, rollback.ServeUndos)}
					if _, err := rollback.Unlink(ctx, other, o); err != nil {
						return coord.Report{Name: m.Name}, fmt.Errorf("clear the references of %s: %w", other.Name, err)
					}
				}
			}
			o.Hooks = coord.Hooks{Serve: serving(ctx, m, rollback.ServeUndos), Progress: progress}
			return rollback.Run(ctx, m, o)
		})
	})
	return cmd
}

func (a *app) commander(ctx context.Context, m *coord.Migration) (c rollback.Commander, err error) {
	c = rollback.Commander{Migration: m, Done: func(report coord.Report) { logReport("rollback ended", report) }}
	c.Dependents, err = a.open(ctx, m.Def.Dependents(), false)
	return c, err
}

// serveRollbacks takes commands until accepting ends. The returned function waits for the
// rollback under way, which only the end of ctx cuts short.
func serveRollbacks(ctx, accepting context.Context, c rollback.Commander) (wait func()) {
	undoing, cancel := context.WithCancel(ctx)
	undone := rollback.ServeUndos(undoing, c.Migration)
	served := make(chan struct{})
	go func() {
		defer close(served)
		c.Serve(ctx, accepting)
	}()
	return func() {
		<-served
		cancel()
		undone()
	}
}

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget NAME", Short: "Drop tracking and leave the destination as it is", Args: cobra.ExactArgs(1)}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask; required where there is no terminal")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if !*yes && !term.IsTerminal(int(os.Stdin.Fd())) {
			return usagef("what %s wrote could never be rolled back after `forget`, and there is no terminal to ask at; if that is meant, add --yes", names[0])
		}
		migrations, err := a.openNamed(ctx, names, false)
		if err == nil && !*yes {
			err = confirm(ctx, fmt.Sprintf("What %s wrote can then never be rolled back. Forget it?", names[0]))
		}
		return a.leadEach(ctx, kv.Forget, migrations, err, func(t *turn) (coord.Report, error) {
			return rollback.Forget(ctx, t.Migration)
		})
	})
	return cmd
}

func confirm(ctx context.Context, question string) error {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answered := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
