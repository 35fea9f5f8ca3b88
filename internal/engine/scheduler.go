package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

// maxParallel is how many migrations one command works on at once.
const maxParallel = 4

// A task is one migration's part in a command.
type task struct {
	migration *coord.Migration
	// all lists the command's tasks, which share slots. It holds one value for each task that is working.
	all   []*task
	slots chan struct{}
	// follows lists the earlier tasks that it has to wait for.
	follows []*task
	// inWindow says that its run is of a few changes, whose failure says nothing of the rest.
	inWindow bool
	// progress is nil if nobody watches.
	progress func(coord.Report)

	// written closes once other migrations may build on this one's records.
	written     chan struct{}
	markWritten func()
	// allFailed says that every item has failed, and that the migration has no records. It is set before others may start.
	allFailed atomic.Bool
	// ended closes once the fields below are final.
	ended   chan struct{}
	started bool
	result  Result
	err     error
}

// schedule leads a run for each migration, and gives the results of those that started, in the
// same order. The results are valid beside an error. That items failed is no error.
func (e *Engine) schedule(ctx context.Context, kind kv.Kind, migrations []*coord.Migration, lead func(*task) (coord.Report, error)) ([]Result, error) {
	tasks, slots := make([]*task, len(migrations)), make(chan struct{}, maxParallel)
	// In a run or a replay, migrations that neither depend on each other nor share a destination go in parallel.
	parallel := kind == kv.Migrate || kind == kv.Replay
	for i, m := range migrations {
		t := &task{migration: m, all: tasks, slots: slots, inWindow: e.inWindow, written: make(chan struct{}), ended: make(chan struct{})}
		t.markWritten = sync.OnceFunc(func() { close(t.written) })
		for _, other := range tasks[:i] {
			if !parallel || m.Def.Needs(other.migration.Def) || m.Overlaps(other.migration) {
				t.follows = append(t.follows, other)
			}
		}
		tasks[i] = t
	}
	var group sync.WaitGroup
	for _, t := range tasks {
		group.Go(func() { e.runTask(ctx, kind, t, lead) })
	}
	group.Wait()

	var results []Result
	var err error
	for _, t := range tasks {
		if t.started {
			results = append(results, t.result)
			err = errors.Join(err, t.err)
		}
	}
	err = errors.Join(err, heldBack(tasks))
	if err == nil && len(results) < len(tasks) {
		err = context.Cause(ctx)
	}
	return results, err
}

// runTask waits for the earlier tasks that t follows and for a free slot, and then leads t's run.
// It never starts if one of those tasks does not finish.
func (e *Engine) runTask(ctx context.Context, kind kv.Kind, t *task, lead func(*task) (coord.Report, error)) {
	defer close(t.ended)
	m := t.migration
	for _, other := range t.follows {
		stage := other.written
		if m.Def.IsSchema() && !other.migration.Def.IsSchema() {
			// An orphan could break a constraint, so the prune comes first.
			stage = nil
		}
		if other.waitFor(ctx, stage) != nil || other.holdsBack(t) {
			return
		}
	}
	t.slots <- struct{}{}
	defer func() { <-t.slots }()
	if ctx.Err() != nil {
		return
	}
	t.started = true
	if !e.follows.Load() {
		// A database allows fewer connections than a definition may have migrations.
		defer m.Close()
	}
	if e.config.Watch != nil && !e.inWindow {
		watcher := e.config.Watch()
		t.progress = watcher.Progress
		defer func() { watcher.Ended(t.result) }()
	}
	report, err := lead(t)
	if err == nil && report.Failed > 0 && kind != kv.Rollback {
		err = t.noteAllFailed(ctx)
	}
	if err != nil {
		t.err = fmt.Errorf("%s: %w", m.Name, err)
	}
	report.Name, report.Kind = m.Name, kind
	t.result = Result{Report: report}
	if e.plan != nil {
		t.result.Plan = e.plan.findings(m, kind)
	}
}

// noteAllFailed sets allFailed, once no item is left to write.
func (t *task) noteAllFailed(ctx context.Context) error {
	if t.inWindow || !t.isNeeded() {
		return nil
	}
	status, err := t.migration.Status(ctx)
	if err != nil || status.Failed == 0 || status.Pending > 0 {
		return err
	}
	hasRecords, err := t.migration.HasRecords(ctx)
	t.allFailed.Store(!hasRecords)
	return err
}

// holdsBack reports whether a dependent must not start, since it would find none of the records that it needs.
func (t *task) holdsBack(dependent *task) bool {
	return t.allFailed.Load() && dependent.migration.Def.Needs(t.migration.Def)
}

// heldBack says which tasks did not start for that reason.
func heldBack(tasks []*task) (err error) {
	for _, t := range tasks {
		var names []string
		for _, other := range tasks {
			if !other.started && t.holdsBack(other) {
				names = append(names, other.migration.Name)
			}
		}
		if names != nil {
			err = errors.Join(err, fmt.Errorf("every item of %s has failed and it has no records, so what depends on it did not start: %s. "+
				"Fix those failures and run again, or name only the dependents to run them all the same", t.migration.Name, strings.Join(names, ", ")))
		}
	}
	return err
}

// waitFor waits until a stage of t is reached or t has ended. A nil stage is never reached.
// It fails if t ends without having finished.
func (t *task) waitFor(ctx context.Context, stage <-chan struct{}) error {
	select {
	case <-stage:
	case <-t.ended:
		if !t.started || t.err != nil {
			return fmt.Errorf("it waits for %s, which did not finish", t.migration.Name)
		}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// Await is for discover.Options. The task gives up its slot while it waits.
func (t *task) Await(ctx context.Context, dependents bool) (err error) {
	if dependents {
		if err := t.noteAllFailed(ctx); err != nil {
			return err
		}
	}
	t.markWritten()
	<-t.slots
	defer func() { t.slots <- struct{}{} }()
	for _, other := range t.all {
		switch {
		case dependents && other.migration.Def.Needs(t.migration.Def) && slices.Contains(t.migration.Def.Dependents(), other.migration.Def):
			err = other.waitFor(ctx, nil)
		case !dependents && other != t && t.migration.Def.RefersLate(other.migration.Def):
			err = other.waitFor(ctx, other.written)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
