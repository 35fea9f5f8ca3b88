package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
)

type statusJSON struct {
	Migrations []migrationStatus `json:"migrations"`
	Replicas   []replicaStatus   `json:"replicas"`
}

type migrationStatus struct {
	Name     string     `json:"name"`
	Migrated int        `json:"migrated"`
	Skipped  int        `json:"skipped"`
	Failed   int        `json:"failed"`
	Pending  int        `json:"pending"`
	Run      *runStatus `json:"latest_run,omitzero"`
}

type replicaStatus struct {
	Program string   `json:"program"`
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Version string   `json:"version"`
	Doing   []string `json:"doing"`
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NAME…]", Short: "Show counts by state, the latest run and the replicas"}
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		migrations, err := a.openNamed(ctx, names, false)
		if err != nil {
			return err
		}
		// Services may lack the permission to create streams, and rely on this command for them.
		if slices.ContainsFunc(migrations, func(m *coord.Migration) bool { return m.Def.StoresTokens() }) {
			if _, err := kv.OpenTokens(ctx, a.node.Conn); err != nil {
				return err
			}
		}
		replicas, err := a.node.Heartbeat.Replicas(ctx)
		if err != nil {
			return err
		}
		var out statusJSON
		for _, m := range migrations {
			status, err := statusOf(ctx, m, replicas)
			if err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
			out.Migrations = append(out.Migrations, status)
		}
		for _, r := range replicas {
			if len(r.Serves)+len(r.Doing) > 0 {
				out.Replicas = append(out.Replicas, replicaStatus{r.Program, r.Host, r.PID, r.Version, r.Doing})
			}
		}
		if a.json {
			printJSON(out)
		} else {
			out.print()
		}
		return nil
	})
	return cmd
}

// statusOf also notes on each replica whether its definition keeps it from the live run.
func statusOf(ctx context.Context, m *coord.Migration, replicas []*lease.Replica) (migrationStatus, error) {
	s, err := m.Status(ctx)
	out := migrationStatus{Name: m.Name, Migrated: s.Migrated, Skipped: s.Skipped, Failed: s.Failed, Pending: s.Pending}
	if err != nil || s.Run.Number == 0 {
		return out, err
	}
	out.Run = runStatusOf(m.Name, s.Run)
	attended := false
	for _, r := range replicas {
		fingerprint, serves := r.Serves[m.Queue(s.Run.Kind).Subject]
		attended = attended || r.ID == s.Run.Owner.ID || s.Run.Phase == kv.Sealed && fingerprint == s.Run.Fingerprint
		if s.Run.Live() && serves && fingerprint != s.Run.Fingerprint {
			r.Doing = append(r.Doing, "taking no work of "+m.Name+": its definition differs")
		}
	}
	if s.Run.Live() && !attended {
		if out.Run.Reason = "nobody is working on it; the next run or rollback takes over"; s.Run.Phase == kv.Sealed && s.Run.Kind != kv.Rollback {
			out.Run.Reason = "nobody is working on it; start a processor, or the next run or rollback takes over"
		}
	}
	return out, nil
}

func (s statusJSON) print() {
	for _, m := range s.Migrations {
		fmt.Printf("%s: %s migrated, %s skipped, %s failed, %s pending\n", m.Name, grouped(m.Migrated), grouped(m.Skipped), grouped(m.Failed), grouped(m.Pending))
		if run := m.Run; run != nil {
			fmt.Printf("  run %d, %s, opened %s: %s, %s\n", run.Number, run.Kind, run.Opened.Local().Format(time.DateTime), run.State, describe(run.Counts.Report, true))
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
		doing := strings.Join(r.Doing, "; ")
		if doing == "" {
			doing = "idle"
		}
		fmt.Fprint(table, printable(fmt.Sprintf("%s\t%s\t%d\t%s\t%s\n", r.Program, r.Host, r.PID, r.Version, doing)))
	}
	_ = table.Flush()
}
