package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/follow"
)

// addFollowFlags adds the flags that run and discoverer follow with. Call read once they are parsed.
func addFollowFlags(cmd *cobra.Command, o *engine.RunOptions) (read func() error) {
	var options follow.Options
	flags := cmd.Flags()
	follows := flags.Bool("follow", false, "then keep applying the source's changes until signalled; with --prune, deletes too")
	flags.DurationVar(&options.Every, "every", 10*time.Second, "with --follow, how often a source with no log is read")
	flags.BoolVar(&options.Poll, "poll", false, "with --follow, use no database's log")
	return func() error {
		switch {
		case !*follows && (flags.Changed("every") || options.Poll):
			return engine.Usagef("--every and --poll go with --follow")
		case options.Every <= 0:
			return engine.Usagef("--every must be more than 0")
		case *follows:
			o.Following = &options
		}
		return nil
	}
}

// finishFollowing ends a follower, for which failed items are no failure of its own.
func (a *app) finishFollowing(results []engine.Result, err error) error {
	return conclude(a, results, err, func(engine.Result) bool { return false })
}

func (a *app) waitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wait [NAME…]", Short: "Return once a follower has applied every change that the source had before the call"}
	timeout := cmd.Flags().Duration("timeout", 0, "give up after so long (default: no limit)")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if *timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *timeout)
			defer cancel()
		}
		began := time.Now()
		results, err := a.engine.Wait(ctx, names)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("the destination has not caught up within %s; `jetferry status` shows the lag", *timeout)
		}
		if err == nil && !a.json {
			printCaughtUp(results, time.Since(began))
		}
		return conclude(a, results, err, isBehind)
	})
	return cmd
}

func isBehind(c follow.CaughtUp) bool { return c.Unfinished > 0 || c.BrokenKeys != "" }

func printCaughtUp(results []follow.CaughtUp, took time.Duration) {
	var broken []string
	for _, c := range results {
		if c.Unfinished > 0 {
			fmt.Printf("%s: %s failed or pending; list them with `jetferry items %[1]s --only failed`\n", c.Name, grouped(c.Unfinished))
		}
		if c.BrokenKeys != "" && !slices.Contains(broken, c.BrokenKeys) {
			broken = append(broken, c.BrokenKeys)
			fmt.Println(printable(c.BrokenKeys))
		}
	}
	if !slices.ContainsFunc(results, isBehind) {
		fmt.Printf("caught up in %s\n", took.Round(10*time.Millisecond))
	}
	if slices.ContainsFunc(results, func(c follow.CaughtUp) bool { return !c.Prunes }) {
		fmt.Println("  Deletes are not applied, since the follower runs without --prune.")
	}
}

// printFollowing prints a migration's line in `status`.
func printFollowing(s *follow.Status) {
	line := "  follower: " + string(s.State)
	if s.By != "" {
		line += ", by " + s.By
	}
	if s.LagSeconds != nil {
		line += ", lag " + time.Duration(*s.LagSeconds*float64(time.Second)).Round(time.Millisecond).String()
	}
	if s.HeldBytes != nil {
		line += fmt.Sprintf("; slot %s holds back %s of the source's log", s.Slot, humanize.IBytes(uint64(*s.HeldBytes)))
	} else if s.Slot != "" {
		line += fmt.Sprintf("; what slot %s holds back is not known (%s)", s.Slot, s.HeldUnknown)
	}
	if s.Reason != "" {
		line += "\n  " + s.Reason
	}
	fmt.Println(printable(line))
}
