package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/process"
	"github.com/jetferry/jetferry/internal/sources"
)

func (a *app) runCommand() *cobra.Command {
	return a.discoverCommand("run [NAME…]", "Migrate what is new or changed; with no name, all migrations", true)
}

// Discoverer is the program that leads runs for processors elsewhere.
func Discoverer(a *app) *cobra.Command {
	return a.discoverCommand("discoverer [NAME…]", "Read the source, queue what is new or changed, and wait for the processors", false)
}

// writeFlags adds the flags that run and replay share. Call the result once they are parsed.
func writeFlags(cmd *cobra.Command, o *discover.Options) (finish func() error) {
	flags := cmd.Flags()
	flags.BoolVar(&o.Force, "force", false, "write over records that were edited or deleted at the destination")
	flags.BoolVar(&o.Rebind, "rebind", false, "the destination is the same one at a new address")
	ceiling := flags.Int("max-failures", 0, "stop once more than `N` items have failed (default: no ceiling)")
	return func() error {
		if *ceiling < 0 {
			return usagef("--max-failures must be 0 or more")
		}
		if flags.Changed("max-failures") {
			o.MaxFailures = ceiling
		}
		return nil
	}
}

func (a *app) discoverCommand(use, short string, allRoles bool) *cobra.Command {
	var o discover.Options
	cmd := &cobra.Command{Use: use, Short: short}
	flags, finish := cmd.Flags(), writeFlags(cmd, &o)
	ids := flags.StringArray("id", nil, "take only the item with this identity; repeats, and takes a composite as a JSON array")
	flags.BoolVar(&o.Failed, "failed", false, "take only items that failed or were left pending")
	flags.IntVar(&o.Limit, "limit", 0, "take only `N` items that need a write")
	flags.BoolVar(&o.Update, "update", false, "write unchanged items too")
	if !allRoles {
		flags.BoolVar(&o.NoWait, "no-wait", false, "exit once all is queued")
	}
	cmd.RunE = a.action(func(ctx context.Context, names []string) (err error) {
		if flags.Changed("limit") && o.Limit < 1 {
			return usagef("--limit must be 1 or more")
		}
		if o.IDs, err = parseIdentities(*ids); err != nil {
			return err
		}
		if err := finish(); err != nil {
			return err
		}
		return a.discover(ctx, names, o, allRoles)
	})
	return cmd
}

func (a *app) discover(ctx context.Context, names []string, o discover.Options, allRoles bool) error {
	defs, err := a.file.Select(names)
	if err != nil {
		return err
	}
	built := map[string]sources.Source{}
	for _, def := range defs {
		if err := def.SourceReady(); err != nil {
			return err
		}
		if built[def.Name], err = connectors.Source(def, sources.Scope{}); err != nil {
			return &definition.Error{Message: fmt.Sprintf("%s: source: %v", def.Name, err)}
		}
		for _, other := range defs {
			if o.NoWait && slices.Contains(a.file.Dependents(def.Name), other.Name) {
				return usagef("--no-wait cannot queue %s, which has to wait for %s; name one at a time", other.Name, def.Name)
			}
		}
	}
	health, err := a.serveHealth()
	if err != nil {
		return err
	}
	defer health.close()
	migrations, err := a.open(ctx, defs, true)
	health.watch(a.node, migrations)
	return a.leadEach(kv.Migrate, migrations, err, func(m *coord.Migration, progress func(coord.Report)) (coord.Report, error) {
		o.Progress = progress
		if allRoles {
			commander, err := a.commander(ctx, m)
			if err != nil {
				return coord.Report{Name: m.Name}, err
			}
			o.Serve = serving(ctx, m, process.Serve, func(accepting context.Context, _ *coord.Migration) func() {
				// Nobody can publish a command to an embedded server.
				if a.node.Conn.Embedded() {
					return func() {}
				}
				return serveRollbacks(ctx, accepting, commander)
			})
		}
		return discover.Run(ctx, m, built[m.Name], o)
	})
}

// A role serves a migration until its context ends, and gives the function that waits for that.
type role func(context.Context, *coord.Migration) (wait func())

// serving makes the hook by which a command plays roles for the length of its run.
func serving(ctx context.Context, m *coord.Migration, roles ...role) func() (stop func()) {
	return func() func() {
		ctx, cancel := context.WithCancel(ctx)
		var waits []func()
		for _, serve := range roles {
			waits = append(waits, serve(ctx, m))
		}
		return func() {
			cancel()
			for _, wait := range waits {
				wait()
			}
		}
	}
}

func (a *app) replayCommand() *cobra.Command {
	var o discover.Options
	var filter discover.Filter
	cmd := &cobra.Command{Use: "replay [NAME…]", Short: "Retry failed items from their stored payloads, without reading the source"}
	finish := writeFlags(cmd, &o)
	cmd.Flags().StringArrayVar(&filter.Subjects, "subject", nil, "only failures whose subject matches this `PATTERN`; repeats")
	categories := cmd.Flags().StringSlice("category", nil, "only failures of this category; repeats")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		for _, name := range *categories {
			if !slices.Contains(item.Categories, item.Category(name)) {
				return usagef("--category %q must be one of %s", name, strings.Trim(fmt.Sprint(item.Categories), "[]"))
			}
			filter.Categories = append(filter.Categories, item.Category(name))
		}
		prefix := a.nats.Namespace + ".failed."
		for _, pattern := range filter.Subjects {
			if !broker.Matches(prefix+"*.*.>", pattern) {
				return usagef("--subject %q can match no failure; their subjects are %sMIGRATION.CATEGORY.KEY, so try '%[2]s>'", pattern, prefix)
			}
		}
		if err := finish(); err != nil {
			return err
		}
		defs, err := a.file.Select(names)
		if err != nil {
			return err
		}
		defs = slices.DeleteFunc(defs, func(def *definition.Migration) bool {
			return len(names) == 0 && len(filter.Subjects) > 0 &&
				!slices.ContainsFunc(filter.Subjects, func(pattern string) bool { return broker.Matches(prefix+def.Name+".>", pattern) })
		})
		if len(defs) == 0 {
			return usagef("--subject matches no migration of %s", a.config)
		}
		migrations, err := a.open(ctx, defs, true)
		return a.leadEach(kv.Replay, migrations, err, func(m *coord.Migration, progress func(coord.Report)) (coord.Report, error) {
			o.Hooks = coord.Hooks{Serve: serving(ctx, m, process.Serve), Progress: progress}
			return discover.Replay(ctx, m, filter, o)
		})
	})
	return cmd
}

// leadEach leads a run for each migration until one does not finish, and prints the summary.
// It takes the error from opening them, since a summary is printed even then.
func (a *app) leadEach(kind kv.Kind, migrations []*coord.Migration, err error, lead func(*coord.Migration, func(coord.Report)) (coord.Report, error)) error {
	if exitCode(context.Background(), err) == 2 {
		return err
	}
	var reports []coord.Report
	failed := false
	for i := 0; err == nil && i < len(migrations); i++ {
		meter := a.console.meter()
		var report coord.Report
		if report, err = lead(migrations[i], meter.update); err != nil {
			err = fmt.Errorf("%s: %w", migrations[i].Name, err)
		}
		meter.close()
		report.Kind = kind
		reports, failed = append(reports, report), failed || report.Failed > 0
		a.summarise(report, meter.elapsed())
	}
	if a.json {
		printReports(reports)
	}
	if err == nil && failed {
		return errItemsFailed
	}
	return err
}
