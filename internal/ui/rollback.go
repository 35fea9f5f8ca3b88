package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

const planLifetime = 10 * time.Minute

// A plan is what a rollback would do. Only its ID starts that rollback, and only once.
type plan struct {
	ID      unredacted    `json:"id"`
	Command string        `json:"command"`
	Counts  engine.Result `json:"counts"`

	rollback command
	basis    basis
	made     time.Time
}

// A basis is what a plan depends on. The plan is out of date once that has changed.
type basis struct {
	revision   revision
	definition item.Hash
}

// readBasis asks NATS, since the latest poll may be a moment old.
func (d *Dashboard) readBasis(ctx context.Context, m *migration) (basis, error) {
	run, err := m.Store.Run(ctx)
	if err != nil {
		return basis{}, err
	}
	monitor := m.Store.Monitor(run)
	if err := monitor.Sync(ctx); err != nil {
		return basis{}, err
	}
	if monitor.Run.Live() && !monitor.Finished() {
		return basis{}, httpError{http.StatusConflict, fmt.Errorf("run %d is live, so no plan would hold; stop it first", run.Number)}
	}
	text, err := os.ReadFile(d.options.DefinitionPath)
	return basis{revisionOf(monitor), item.HashText(string(text))}, err
}

func rollbackCommand(name string, run int) command {
	line := "jetferry rollback " + name
	if run > 0 {
		line += fmt.Sprint(" --run ", run)
	}
	return command{line, func(ctx context.Context, e *engine.Engine) ([]engine.Result, error) {
		return e.Rollback(ctx, []string{name}, engine.RollbackOptions{Run: run})
	}}
}

func (d *Dashboard) plan(r *http.Request, m *migration) (*plan, error) {
	body, err := readBody[struct {
		// Run is the one to undo, or 0 for all.
		Run uint32 `json:"run"`
	}](r)
	if err != nil {
		return nil, err
	}
	// The basis comes first, so that a change during the planning makes the plan out of date.
	basis, err := d.readBasis(r.Context(), m)
	if err != nil {
		return nil, err
	}
	c := rollbackCommand(m.Name, int(body.Run))
	results, err := d.execute(r.Context(), c, func(config engine.Config, file *definition.File) *engine.Engine {
		return engine.NewPlan(config, file, 0)
	})
	if err != nil {
		return nil, err
	}
	p := &plan{ID: unredacted(rand.Text()), Command: c.line, Counts: results[0], rollback: c, basis: basis, made: time.Now()}
	d.mu.Lock()
	defer d.mu.Unlock()
	m.planned = p
	return p, nil
}

func (d *Dashboard) rollback(r *http.Request, m *migration) (job, error) {
	body, err := readBody[struct {
		Plan unredacted `json:"plan"`
	}](r)
	if err != nil {
		return job{}, err
	}
	p := d.takePlan(m, body.Plan)
	if p == nil {
		return job{}, httpError{http.StatusConflict, errors.New("this rollback was not planned, or its plan was used or replaced; plan it again")}
	}
	now, err := d.readBasis(r.Context(), m)
	if err != nil {
		return job{}, err
	}
	if now != p.basis || time.Since(p.made) > planLifetime {
		return job{}, httpError{http.StatusConflict, errors.New("the plan is out of date, so nothing was changed; plan it again")}
	}
	return d.start(m, p.rollback)
}

func (d *Dashboard) takePlan(m *migration, id unredacted) (p *plan) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.planned != nil && m.planned.ID == id {
		p, m.planned = m.planned, nil
	}
	return p
}

// undoableRuns lists the runs that may have written, newest first.
func (d *Dashboard) undoableRuns(r *http.Request, m *migration) ([]*engine.RunStatus, error) {
	histories, err := d.options.Engine.Runs(r.Context(), []string{m.Name})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(histories[0].Runs, func(run *engine.RunStatus) bool { return run.Kind != kv.Migrate && run.Kind != kv.Replay }), nil
}
