// Package compare maps the source of a migration, reads its destinations, and finds the records that are
// different, missing or extra. It changes nothing, and reads tracking only for what nothing else can tell.
//
// Start at Run. scan.go streams the source in chunks, check.go compares one chunk with one destination,
// and tally.go counts the outcome. extras.go then looks for extra records. keys.go and refs.go find the keys that a map does not give.
package compare

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
)

// Options say what to compare, and what to report.
type Options struct {
	// Show is how many differences of each migration are named.
	Show int
	// Ignore lists fields that are not compared.
	Ignore []string
	// IgnoreExtra leaves the destinations unlisted.
	IgnoreExtra bool
	// Progress, if set, is given the counts so far. Ended is given each report, in order. Their calls come one at a time.
	Progress, Ended func(Report)
}

// Env is what a comparison needs of the engine. Its functions are safe for concurrent use.
type Env struct {
	// Source builds a migration's whole source.
	Source func(*definition.Migration) (sources.Reader, error)
	// Tracking calls read if the migration has tracking.
	Tracking func(ctx context.Context, def *definition.Migration, read func(*coord.Migration) error) error
	// Parallel is how many migrations are compared at once.
	Parallel int
}

// A command is one call of Run.
type command struct {
	Env
	Options
	// migrations has all of the definition, since any may share a destination with those that are compared.
	migrations []*migration
	// preparing is held while a scan loads keys, which it may do for the targets of other migrations.
	preparing sync.Mutex
	// printing is held during each call of Progress and Ended.
	printing sync.Mutex
}

type migration struct {
	def     *definition.Migration
	targets []*target
	// openErr says why there are no targets.
	openErr  error
	selected bool
	// trackingRead says that the targets have their tracked keys.
	trackingRead bool

	// scan reads the source once: to compare it, or if the migration is not selected, for its keys alone.
	scan   func() error
	report Report
}

// A target is a destination, with what is known of the keys there.
type target struct {
	*coord.Target
	of *migration
	// base is the folder of a connector.Nested destination. A record's name is the hash of this and its canonical key.
	base string
	// tracked is nil unless tracking is needed and has records here. derived stands in for it in `ref`.
	tracked, derived *keyTable
	// claims has the name of each record that belongs to an item. unplaced counts the items whose record is not known.
	claims   compact.Table[claim]
	unplaced int
	probe    probe
}

// Run compares some migrations of one definition, and gives a report for each. One that fails does not stop the others.
func Run(ctx context.Context, defs []*definition.Migration, env Env, o Options) ([]Report, error) {
	c := &command{Env: env, Options: o}
	defer c.close()
	selected, err := c.open(ctx, defs)
	if err != nil {
		return nil, err
	}
	reports, errs := make([]Report, len(selected)), make([]error, len(selected))
	var group errgroup.Group
	group.SetLimit(c.Parallel)
	printed := 0
	for i, m := range selected {
		group.Go(func() error {
			errs[i] = c.compare(ctx, m)
			c.printing.Lock()
			defer c.printing.Unlock()
			reports[i] = m.report
			for ; printed < len(reports) && reports[printed].Name != "" && c.Ended != nil && ctx.Err() == nil; printed++ {
				c.Ended(reports[printed])
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return reports, errors.Join(errs...)
}

func (c *command) open(ctx context.Context, defs []*definition.Migration) (selected []*migration, _ error) {
	if len(defs) == 0 {
		return nil, nil
	}
	for _, def := range defs[0].File.Migrations {
		m := &migration{def: def, report: newReport(def.Name, c.Show)}
		m.scan = sync.OnceValue(func() error { return c.scanMigration(ctx, m) })
		var opened []*coord.Target
		opened, m.openErr = coord.Detached(def)
		for _, t := range opened {
			m.targets = append(m.targets, &target{Target: t, of: m, base: baseOf(t)})
		}
		c.migrations = append(c.migrations, m)
	}
	for _, def := range defs {
		m := c.migration(def)
		if err := errors.Join(def.SourceReady(), m.openErr); err != nil {
			return nil, err
		}
		m.selected, selected = true, append(selected, m)
	}
	return selected, nil
}

func (c *command) migration(def *definition.Migration) *migration {
	for _, m := range c.migrations {
		if m.def == def {
			return m
		}
	}
	return nil
}

func (c *command) close() {
	for _, m := range c.migrations {
		for _, t := range m.targets {
			_ = t.Connector.Close()
		}
	}
}

// compare completes a migration's report.
func (c *command) compare(ctx context.Context, m *migration) error {
	err := m.scan()
	if err == nil {
		err = c.findExtras(ctx, m)
	}
	for _, t := range m.targets {
		if len(c.neighbours(t)) == 0 {
			t.claims = compact.Table[claim]{}
		}
	}
	if err != nil {
		m.report.Error = showMessage(err.Error())
		return fmt.Errorf("%s: %w", m.def.Name, err)
	}
	return nil
}

func (c *command) progress(r *Report) {
	if c.Progress != nil {
		c.printing.Lock()
		defer c.printing.Unlock()
		c.Progress(*r)
	}
}
