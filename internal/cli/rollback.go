package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
)

func (a *app) rollbackCommand() *cobra.Command {
	var o engine.RollbackOptions
	cmd := &cobra.Command{Use: "rollback NAME…", Short: "Undo: delete what was created, and restore what was there before"}
	flags := cmd.Flags()
	all := flags.Bool("all", false, "all migrations, in place of names")
	a.addPlanFlags(cmd)
	ids := flags.StringArray("id", nil, "only the item with this identity; repeats")
	flags.BoolVar(&o.IgnoreDependents, "ignore-dependents", false, "go ahead although migrations that depend on it still have records")
	flags.IntVar(&o.Run, "run", 0, "put back only what run `N` changed")
	flags.BoolVar(&o.Force, "force", false, "also undo records that were edited at the destination")
	flags.BoolVar(&o.Rebind, "rebind", false, "the destination is the same one at a new address")
	cmd.RunE = a.action(func(ctx context.Context, names []string) (err error) {
		switch {
		case *all == (len(names) > 0):
			return usagef("name the migrations to roll back, or give --all, but not both")
		case flags.Changed("run") && o.Run < 1:
			return usagef("--run must be 1 or more; `jetferry runs` lists the runs")
		}
		o.IDs, err = parseIdentities(*ids)
		if err != nil {
			return err
		}
		return a.finish(a.engine.Rollback(ctx, names, o))
	})
	return cmd
}
