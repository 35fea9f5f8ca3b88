package cli

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runs [NAME…]", Short: "List the runs: who, when, which definition, what counts"}
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		histories, err := a.engine.Runs(ctx, names)
		if err != nil {
			return err
		}
		if a.json {
			printJSON(migrationsJSON[engine.History]{histories})
			return nil
		}
		return printRuns(histories)
	})
	return cmd
}

func printRuns(histories []engine.History) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MIGRATION\tRUN\tKIND\tSTATE\tOPENED\tWHO\tDEFINITION\tCOUNTS")
	for _, m := range histories {
		for _, run := range m.Runs {
			kind, fingerprint := string(run.Kind), "-"
			if run.Undoes > 0 {
				kind += fmt.Sprint(" of ", run.Undoes)
			}
			if run.Fingerprint != (item.Hash{}) {
				fingerprint = run.Fingerprint.String()[:8]
			}
			fmt.Fprint(table, printable(fmt.Sprintf("%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", m.Name, run.Number, kind, run.State,
				run.Opened.Local().Format(time.DateTime), run.User, fingerprint, describeCounts(run.Counts.Report))))
		}
	}
	return table.Flush()
}
