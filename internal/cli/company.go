package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

// sideBySide is how many migrations one command works on at once.
const sideBySide = 4

// A turn is one migration's part in a command. It is that migration's discover.Company.
type turn struct {
	*coord.Migration
	all   []*turn
	slots chan struct{}
	// written closes once others may build on its records, and ended once its run has.
	written, ended chan struct{}
	wrote          func()
	progress       func(coord.Report)

	report  reportJSON
	err     error
	started bool
}

// follows reports whether t must wait for one that comes earlier in the command.
func (t *turn) follows(earlier *turn, kind kv.Kind) bool {
	if kind != kv.Migrate && kind != kv.Replay {
		return true
	}
	return t.Def.Needs(earlier.Migration.Def) || t.Overlaps(earlier.Migration)
}

// Await implements discover.Company.
func (t *turn) Await(ctx context.Context, dependents bool) error {
	t.wrote()
	<-t.slots
	defer func() { t.slots <- struct{}{} }()
	for _, other := range t.all {
		var signal chan struct{}
		switch def := other.Migration.Def; {
		case dependents && other.Def.Needs(t.Migration.Def):
			signal = other.ended
		case !dependents && other != t && t.Def.RefersLate(def):
			signal = other.written
		default:
			continue
		}
		select {
		case <-signal:
		case <-other.ended:
			signal = other.ended
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if signal == other.ended && (other.err != nil || !other.started) {
			return fmt.Errorf("it waits for %s, which did not finish", other.Name)
		}
	}
	return nil
}

// take waits for the turn and leads the run. It gives up if one that it follows does not finish.
func (t *turn) take(ctx context.Context, a *app, kind kv.Kind, lead func(*turn) (coord.Report, error)) {
	defer close(t.ended)
	for _, earlier := range t.all[:slices.Index(t.all, t)] {
		if !t.follows(earlier, kind) {
			continue
		}
		select {
		case <-earlier.written:
		case <-earlier.ended:
			if earlier.err != nil || !earlier.started {
				return
			}
		}
	}
	t.slots <- struct{}{}
	defer func() { <-t.slots }()
	if t.started = ctx.Err() == nil; !t.started {
		return
	}
	meter := a.console.meter()
	t.progress = meter.update
	if t.report.Report, t.err = lead(t); t.err != nil {
		t.err = fmt.Errorf("%s: %w", t.Name, t.err)
	}
	meter.close()
	if t.report.Kind = kind; a.plan.wanted {
		t.report.plan = &planJSON{true, a.plan.changes(t.Name), t.report.Unmet, a.plan.nullsOf(t.Migration.Def), a.plan.unchecked(t.Migration, kind)}
	}
	a.summarise(t.report, meter.elapsed())
}

// leadEach leads a run for each migration, and prints the summary. Migrations that write and
// do not need each other go side by side. It takes the error from opening them, since a
// summary is printed even then.
func (a *app) leadEach(ctx context.Context, kind kv.Kind, migrations []*coord.Migration, err error, lead func(*turn) (coord.Report, error)) error {
	if exitCode(context.Background(), err) == 2 {
		return err
	} else if err != nil {
		migrations = nil
	}
	turns, slots := make([]*turn, len(migrations)), make(chan struct{}, sideBySide)
	for i, m := range migrations {
		t := &turn{Migration: m, all: turns, slots: slots, written: make(chan struct{}), ended: make(chan struct{})}
		turns[i], t.wrote = t, sync.OnceFunc(func() { close(t.written) })
	}
	var group sync.WaitGroup
	for _, t := range turns {
		group.Go(func() { t.take(ctx, a, kind, lead) })
	}
	group.Wait()

	var reports []reportJSON
	for _, t := range turns {
		if t.started {
			reports, err = append(reports, t.report), errors.Join(err, t.err)
		}
	}
	if a.json {
		printJSON(migrationsJSON[reportJSON]{reports})
	}
	switch {
	case err != nil:
		return err
	case len(reports) < len(turns):
		return context.Cause(ctx)
	case slices.ContainsFunc(reports, func(r reportJSON) bool { return r.Failed > 0 }):
		return errItemsFailed
	}
	return nil
}
