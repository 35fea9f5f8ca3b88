package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

func (a *app) rollbackCommand() *cobra.Command {
	var o engine.RollbackOptions
	cmd := &cobra.Command{Use: "rollback NAME…", Short: "Undo: delete what was created, and restore what was there before"}
	flags := cmd.Flags()
	all := flags.Bool("all", false, "all migrations, in place of names")
	a.addPlanFlags(cmd)
	ids := flags.StringArray("id", nil, "only the item with this identity; repeats")
	flags.BoolVar(&o.IgnoreDependents, "ignore-dependents", false, "also delete records that others refer to, and go ahead although dependents still have records")
	flags.IntVar(&o.Run, "run", 0, "put back only what run `N` changed")
	flags.BoolVar(&o.Force, "force", false, "also undo records that were edited at the destination")
	flags.BoolVar(&o.Rebind, "rebind", false, "the destination is the same one at a new address")
	cmd.RunE = a.action(func(ctx context.Context, names []string) (err error) {
		switch {
		case *all == (len(names) > 0):
			return engine.Usagef("name the migrations to roll back, or give --all, but not both")
		case flags.Changed("run") && o.Run < 1:
			return engine.Usagef("--run must be 1 or more; `jetferry runs` lists the runs")
		}
		o.IDs, err = parseIdentities(*ids)
		if err != nil {
			return err
		}
		return a.finishWrites(a.engine.Rollback(ctx, names, o))
	})
	return cmd
}

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget NAME", Short: "Drop tracking and leave the destination as it is", Args: cobra.ExactArgs(1)}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask; required where there is no terminal")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if !*yes && !term.IsTerminal(int(os.Stdin.Fd())) {
			return engine.Usagef("what %s wrote could never be rolled back after `forget`, and there is no terminal to ask at; if that is meant, add --yes", names[0])
		}
		// There is no point in asking about a migration that cannot be opened.
		_, err := a.engine.Open(ctx, names)
		if err == nil && !*yes {
			err = confirm(ctx, fmt.Sprintf("What %s wrote can then never be rolled back. Forget it?", names[0]))
		}
		if err != nil {
			return a.finish(nil, err)
		}
		return a.finish(a.engine.Forget(ctx, names[0]))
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

func (a *app) resolveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resolve NAME --id ID (--key JSON | --absent)", Short: "Say what became of an ambiguous create, or which record a failed one stands for", Args: cobra.ExactArgs(1)}
	flags := cmd.Flags()
	typed := flags.String("id", "", "the item's identity")
	keyText := flags.String("key", "", "the key of the record that was made, as `JSON` such as 42 or {\"id\":42}")
	absent := flags.Bool("absent", false, "no record was made")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if *typed == "" || *absent == (*keyText != "") {
			return engine.Usagef("give --id, and either --key or --absent")
		}
		ids, err := parseIdentities([]string{*typed})
		if err != nil {
			return err
		}
		var key any
		if !*absent {
			key, err = item.Decode([]byte(*keyText))
			if err != nil || key == nil {
				return engine.Usagef(`--key %s must be JSON, such as 42, '"cus_1"' or '{"id":42}'`, *keyText)
			}
		}
		return a.finish(a.engine.Resolve(ctx, names[0], ids[0], key))
	})
	return cmd
}
