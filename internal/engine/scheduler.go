package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

// maxParallel is how many migrations one command works on at once.
const maxParallel = 4

// A scheduler orders the migrations of one command. In a run or a replay, those that neither
// depend on each other nor share a destination go in parallel. Other commands take one at a time.
type scheduler struct {
	engine *Engine
	kind   kv.Kind
	lead   func(*task) (coord.Report, error)
	tasks  []*task
	// slots holds one value for each task that is working.
	slots chan struct{}
}

// A task is one migration's part in a command.
type task struct {
	scheduler *scheduler
	migration *coord.Migration
	// progress is nil if nobody watches.
	progress func(coord.Report)

	// written closes once other migrations may build on this one's records.
	written     chan struct{}
	markWritten func()
	// ended closes once the fields below are final.
	ended   chan struct{}
	started bool
	result  Result
	err     error
}

// schedule leads a run for each migration, and gives the results of those that started, in the
// same order. The results are valid beside an error. That items failed is no error.
func (e *Engine) schedule(ctx context.Context, kind kv.Kind, migrations []*coord.Migration, lead func(*task) (coord.Report, error)) ([]Result, error) {
	s := &scheduler{engine: e, kind: kind, lead: lead, slots: make(chan struct{}, maxParallel)}
	for _, m := range migrations {
		t := &task{scheduler: s, migration: m, written: make(chan struct{}), ended: make(chan struct{})}
		t.markWritten = sync.OnceFunc(func() { close(t.written) })
		s.tasks = append(s.tasks, t)
	}
	var group sync.WaitGroup
	for i, t := range s.tasks {
		group.Go(func() { s.run(ctx, t, s.tasks[:i]) })
	}
	group.Wait()

	var results []Result
	var err error
	for _, t := range s.tasks {
		if t.started {
			results = append(results, t.result)
			err = errors.Join(err, t.err)
		}
	}
	if err == nil && len(results) < len(s.tasks) {
		err = context.Cause(ctx)
	}
	return results, err
}

// run waits for the earlier tasks that t follows and for a free slot, and then leads t's run.
// It never starts if one of those tasks does not finish.
func (s *scheduler) run(ctx context.Context, t *task, earlier []*task) {
	defer close(t.ended)
	for _, other := range earlier {
		if s.follows(t, other) && !other.awaitWritten() {
			return
		}
	}
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	if ctx.Err() != nil {
		return
	}
	t.started = true
	if watch := s.engine.config.Watch; watch != nil {
		watcher := watch()
		t.progress = watcher.Progress
		defer func() { watcher.Ended(t.result) }()
	}
	report, err := s.lead(t)
	if err != nil {
		t.err = fmt.Errorf("%s: %w", t.migration.Name, err)
	}
	report.Name, report.Kind = t.migration.Name, s.kind
	t.result = Result{Report: report}
	if plan := s.engine.plan; plan != nil {
		t.result.Plan = plan.findings(t.migration, s.kind)
	}
}

// follows reports whether t must wait for a task that comes earlier in the command.
func (s *scheduler) follows(t, earlier *task) bool {
	if s.kind != kv.Migrate && s.kind != kv.Replay {
		return true
	}
	return t.migration.Def.Needs(earlier.migration.Def) || t.migration.Overlaps(earlier.migration)
}

// awaitWritten waits until others may build on t's records, and reports false if t ends without that.
func (t *task) awaitWritten() bool {
	select {
	case <-t.written:
		return true
	case <-t.ended:
		return t.finished()
	}
}

// finished reports whether a task that has ended went through to its end.
func (t *task) finished() bool { return t.started && t.err == nil }

// Await implements discover.Scheduler. The task gives up its slot while it waits.
func (t *task) Await(ctx context.Context, dependents bool) error {
	s, def := t.scheduler, t.migration.Def
	t.markWritten()
	<-s.slots
	defer func() { s.slots <- struct{}{} }()
	for _, other := range s.tasks {
		// A dependent must end, so for one this stays nil and is never ready.
		var written chan struct{}
		switch {
		case dependents && other.migration.Def.Needs(def):
		case !dependents && other != t && def.RefersLate(other.migration.Def):
			written = other.written
		default:
			continue
		}
		select {
		case <-written:
		case <-other.ended:
			if !other.finished() {
				return fmt.Errorf("it waits for %s, which did not finish", other.migration.Name)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
