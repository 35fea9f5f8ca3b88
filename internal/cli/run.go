package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/process"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/compose"
)

func (a *app) runCommand() *cobra.Command {
	return a.discoverCommand("run [NAME…]", "Migrate what is new or changed; with no name, all migrations", true)
}

// Discoverer is the program that leads runs for processors elsewhere.
func Discoverer(a *app) *cobra.Command {
	return a.asRole(a.discoverCommand("discoverer [NAME…]", "Read the source, queue what is new or changed, and wait for the processors", false))
}

// writeFlags adds the flags that run and replay share. Call the result once they are parsed.
func (a *app) writeFlags(cmd *cobra.Command, o *discover.Options) (finish func() error) {
	a.plan.bind(cmd)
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
	flags, finish := cmd.Flags(), a.writeFlags(cmd, &o)
	ids := flags.StringArray("id", nil, "take only the item with this identity; repeats, and takes a composite as a JSON array")
	flags.BoolVar(&o.OnlyFailed, "failed", false, "take only items that failed or were left pending")
	flags.IntVar(&o.Limit, "limit", 0, "take only `N` items that need a write")
	flags.BoolVar(&o.Update, "update", false, "write unchanged items too")
	flags.BoolVar(&o.Full, "full", false, "ignore the high-water mark and any resume point")
	flags.BoolVar(&o.Prune, "prune", false, "undo the items that the source no longer has")
	maxPrune := flags.Int("max-prune", 0, "let --prune undo up to `N` items, whatever their share")
	if !allRoles {
		flags.BoolVar(&o.NoWait, "no-wait", false, "exit once all is queued")
	}
	cmd.RunE = a.action(func(ctx context.Context, names []string) (err error) {
		if flags.Changed("limit") && o.Limit < 1 {
			return usagef("--limit must be 1 or more")
		}
		if flags.Changed("max-prune") {
			if o.MaxPrune = maxPrune; !o.Prune || *maxPrune < 0 {
				return usagef("--max-prune goes with --prune, and must be 0 or more")
			}
		}
		if o.Prune && (o.Limit > 0 || len(*ids) > 0 || o.OnlyFailed || o.NoWait) {
			return usagef("--prune needs a complete scan and its end, so it cannot go with --limit, --id, --failed or --no-wait")
		}
		if o.IDs, err = parseIdentities(*ids); err != nil {
			return err
		}
		if err := finish(); err != nil {
			return err
		}
		o.NoWait, a.plan.prunes = o.NoWait && !a.plan.wanted, o.Prune
		return a.discover(ctx, names, o, allRoles || a.plan.wanted)
	})
	return cmd
}

func (a *app) discover(ctx context.Context, names []string, o discover.Options, allRoles bool) error {
	defs, err := a.file.Select(names)
	if err != nil {
		return err
	}
	for _, def := range defs {
		if err := def.SourceReady(); err != nil {
			return err
		}
		if _, err := compose.Items(def, sources.Scope{}); err != nil {
			return &definition.Error{Message: fmt.Sprintf("%s: source: %v", def.Name, err)}
		}
		if o.NoWait && def.InPasses() {
			return usagef("--no-wait cannot queue %s, whose items wait for those that they refer to", def.Name)
		}
		for _, other := range defs {
			if o.NoWait && other.Needs(def) {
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
	return a.leadEach(ctx, kv.Migrate, migrations, err, func(t *turn) (coord.Report, error) {
		m, o := t.Migration, o
		o.Progress, o.Company = t.progress, t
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
		return discover.Run(ctx, m, func(scope sources.Scope) (sources.Reader, error) { return compose.Items(m.Def, scope) }, o)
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
	finish := a.writeFlags(cmd, &o)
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
		return a.leadEach(ctx, kv.Replay, migrations, err, func(t *turn) (coord.Report, error) {
			o := o
			o.Hooks, o.Company = coord.Hooks{Serve: serving(ctx, t.Migration, process.Serve), Progress: t.progress}, t
			return discover.Replay(ctx, t.Migration, filter, o)
		})
	})
	return cmd
}
