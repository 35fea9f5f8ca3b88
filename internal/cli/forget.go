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
)

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget NAME", Short: "Drop tracking and leave the destination as it is", Args: cobra.ExactArgs(1)}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask; required where there is no terminal")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if !*yes && !term.IsTerminal(int(os.Stdin.Fd())) {
			return usagef("what %s wrote could never be rolled back after `forget`, and there is no terminal to ask at; if that is meant, add --yes", names[0])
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
