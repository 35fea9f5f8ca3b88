package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NAME…]", Short: "Show counts by state, the latest run and the replicas"}
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		status, err := a.engine.Status(ctx, names)
		if err != nil {
			return err
		}
		if a.json {
			printJSON(status)
		} else {
			printStatus(status)
		}
		return nil
	})
	return cmd
}

func printStatus(s engine.Status) {
	for _, m := range s.Migrations {
		fmt.Printf("%s: %s migrated, %s skipped, %s failed, %s pending\n", m.Name, grouped(m.Migrated), grouped(m.Skipped), grouped(m.Failed), grouped(m.Pending))
		if run := m.Run; run != nil {
			fmt.Printf("  run %d, %s, opened %s: %s, %s\n", run.Number, run.Kind, run.Opened.Local().Format(time.DateTime), run.State, describeCounts(run.Counts.Report))
			if run.Reason != "" {
				fmt.Printf("    %s\n", printable(run.Reason))
			}
		}
	}
	if len(s.Replicas) == 0 {
		return
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nREPLICA\tHOST\tPID\tVERSION\tDOING")
	for _, r := range s.Replicas {
		doing := cmp.Or(strings.Join(r.Doing, "; "), "idle")
		fmt.Fprint(table, printable(fmt.Sprintf("%s\t%s\t%d\t%s\t%s\n", r.Program, r.Host, r.PID, r.Version, doing)))
	}
	_ = table.Flush()
}
