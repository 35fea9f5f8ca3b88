package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/ui"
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
		printMigration(m)
	}
	for _, name := range s.Unknown {
		fmt.Printf("A rollback command waits for %q, which is no migration. A rollbacker will refuse it.\n", name)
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

func printMigration(m engine.MigrationStatus) {
	fmt.Printf("%s: %s migrated, %s skipped, %s failed, %s pending: %s\n", m.Name, grouped(m.Migrated), grouped(m.Skipped), grouped(m.Failed), grouped(m.Pending), m.State)
	if m.Follower != nil {
		printFollowing(m.Follower)
	}
	if run := m.Run; run != nil {
		fmt.Printf("  run %d, %s, opened %s: %s, %s\n", run.Number, run.What(), run.Opened.Local().Format(time.DateTime), run.State, describeCounts(run.Counts.Report))
		if run.Reason != "" {
			fmt.Printf("  %s\n", printable(run.Reason))
		}
	}
	if m.Waiting > 0 {
		fmt.Printf("  rollback commands that wait for a rollbacker: %s\n", grouped(m.Waiting))
	}
	if m.Refused != nil {
		fmt.Printf("  the latest rollback command was refused: %s\n", printable(m.Refused.Reason))
	}
	if m.Next != nil {
		fmt.Printf("  Next: %s\n", m.Next.Text)
	}
}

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
			number, fingerprint := strconv.Itoa(run.Number), "-"
			if run.FirstWindow > 0 && run.FirstWindow < run.Number {
				number = fmt.Sprint(run.FirstWindow, "-", run.Number)
			}
			if run.Fingerprint != (item.Hash{}) {
				fingerprint = run.Fingerprint.String()[:8]
			}
			fmt.Fprint(table, printable(fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", m.Name, number, run.What(), run.State,
				run.Opened.Local().Format(time.DateTime), run.User, fingerprint, describeCounts(run.Counts.Report))))
		}
	}
	return table.Flush()
}

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ui [NAME…]", Short: "Serve a dashboard to this machine until signalled"}
	listen := cmd.Flags().String("listen", "127.0.0.1:0", "a loopback `ADDRESS`; port 0 takes any that is free")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		address, err := ui.Loopback(*listen)
		if err != nil {
			return engine.Usagef("--listen %w", err)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close()
		dashboard, err := ui.New(ctx, ui.Options{Engine: a.engine, Names: names, DefinitionPath: a.configPath, Load: a.loadDefinition})
		if err != nil {
			return err
		}
		if url := dashboard.URL(listener); a.json {
			printJSON(map[string]string{"url": url})
		} else {
			fmt.Println(url)
		}
		slog.Info("ready; open the link in a browser, and keep it to yourself")
		return dashboard.Serve(ctx, listener)
	})
	return cmd
}
