package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "run [NAME…]", Short: "Migrate what is new or changed; with no name, all migrations"}
	a.addRunAction(cmd, &engine.RunOptions{})
	a.addListenFlag(cmd)
	return cmd
}

// Discoverer is the program that leads runs for processors elsewhere.
func Discoverer(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "discoverer [NAME…]", Short: "Read the source, queue what is new or changed, and wait for the processors"}
	o := &engine.RunOptions{DiscoverOnly: true}
	cmd.Flags().BoolVar(&o.NoWait, "no-wait", false, "exit once all is queued")
	a.addRunAction(cmd, o)
	return a.asRole(cmd)
}

// addRunAction gives a command the flags and the action that run and discoverer share.
func (a *app) addRunAction(cmd *cobra.Command, o *engine.RunOptions) {
	flags, readWriteFlags := cmd.Flags(), a.addWriteFlags(cmd, &o.Options)
	ids := flags.StringArray("id", nil, "take only the item with this identity; repeats, and takes a composite as a JSON array")
	flags.BoolVar(&o.OnlyFailed, "failed", false, "take only items that failed or were left pending")
	flags.IntVar(&o.Limit, "limit", 0, "take only `N` items that need a write")
	flags.BoolVar(&o.Update, "update", false, "write unchanged items too")
	flags.BoolVar(&o.Full, "full", false, "ignore the high-water mark and any resume point")
	flags.BoolVar(&o.Prune, "prune", false, "undo the items that the source no longer has")
	maxPrune := flags.Int("max-prune", 0, "let --prune undo up to `N` items, whatever their share")
	readFollowFlags := addFollowFlags(cmd, o)
	cmd.RunE = a.action(func(ctx context.Context, names []string) (err error) {
		if flags.Changed("limit") && o.Limit < 1 {
			return engine.Usagef("--limit must be 1 or more")
		}
		if flags.Changed("max-prune") {
			if !o.Prune || *maxPrune < 0 {
				return engine.Usagef("--max-prune goes with --prune, and must be 0 or more")
			}
			o.MaxPrune = maxPrune
		}
		o.IDs, err = parseIdentities(*ids)
		if err != nil {
			return err
		}
		if err := cmp.Or(readWriteFlags(), readFollowFlags()); err != nil {
			return err
		}
		stopHealth, err := a.serveHealth()
		if err != nil {
			return err
		}
		defer stopHealth()
		if o.Following != nil {
			return a.finishFollowing(a.engine.Run(ctx, names, *o))
		}
		return a.finishWrites(a.engine.Run(ctx, names, *o))
	})
}

func (a *app) replayCommand() *cobra.Command {
	var o discover.Options
	var filter discover.Filter
	cmd := &cobra.Command{Use: "replay [NAME…]", Short: "Retry failed items from their stored payloads, without reading the source"}
	readWriteFlags := a.addWriteFlags(cmd, &o)
	cmd.Flags().StringArrayVar(&filter.Subjects, "subject", nil, "only failures whose subject matches this `PATTERN`; repeats")
	categories := cmd.Flags().StringSlice("category", nil, "only failures of this category; repeats")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		for _, name := range *categories {
			filter.Categories = append(filter.Categories, item.Category(name))
		}
		if err := readWriteFlags(); err != nil {
			return err
		}
		return a.finishWrites(a.engine.Replay(ctx, names, filter, o))
	})
	return cmd
}

// addWriteFlags adds the flags that run and replay share. Call read once they are parsed.
func (a *app) addWriteFlags(cmd *cobra.Command, o *discover.Options) (read func() error) {
	a.addPlanFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.Force, "force", false, "write over records that were edited or deleted at the destination")
	flags.BoolVar(&o.Rebind, "rebind", false, "the destination is the same one at a new address")
	ceiling := flags.Int("max-failures", 0, "stop once more than `N` items have failed (default: no ceiling)")
	return func() error {
		if *ceiling < 0 {
			return engine.Usagef("--max-failures must be 0 or more")
		}
		if flags.Changed("max-failures") {
			o.MaxFailures = ceiling
		}
		return nil
	}
}
