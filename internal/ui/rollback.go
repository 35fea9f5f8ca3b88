package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

const planLifetime = 10 * time.Minute

// A scope says what to undo: by default, all that one migration wrote.
type scope struct {
	Run uint32 `json:"run"`
	// Dependents adds the migrations that depend on it, and All every other.
	Dependents bool `json:"dependents"`
	All        bool `json:"all"`
}

func (s scope) options() engine.RollbackOptions { return engine.RollbackOptions{Run: int(s.Run)} }

// choices is what the page needs to offer each scope.
type choices struct {
	Dependents []string `json:"dependents"`
	Others     []string `json:"others"`
	// Runs lists those that can be undone, newest first.
	Runs []runView `json:"runs"`
}

func (d *Dashboard) rollbackChoices(r *http.Request, m *migration) (c choices, _ error) {
	histories, err := d.options.Engine.Runs(r.Context(), []string{m.Name})
	if err != nil {
		return c, err
	}
	for _, run := range histories[0].Runs {
		if run.Undoable() {
			c.Runs = append(c.Runs, viewOfRun(run))
		}
	}
	together := engine.WithDependents(m.Def)
	c.Others = slices.DeleteFunc(m.Def.File.Names(), func(name string) bool { return slices.Contains(together, name) })
	c.Dependents = slices.DeleteFunc(together, func(name string) bool { return name == m.Name })
	return c, nil
}

func rollbackCommand(m *migration, s scope) command {
	names := []string{m.Name}
	if s.Dependents {
		names = engine.WithDependents(m.Def)
	}
	line, named := "jetferry rollback "+strings.Join(names, " "), names
	if s.All {
		line, names, named = "jetferry rollback --all", m.Def.File.Names(), nil
	}
	if s.Run > 0 {
		line += fmt.Sprint(" --run ", s.Run)
	}
	return command{line, names, func(ctx context.Context, e *engine.Engine) ([]engine.Result, error) {
		return e.Rollback(ctx, named, s.options())
	}}
}

// A plan is what a rollback would do. Only its ID starts that rollback, and only once. It has none if it would undo nothing.
type plan struct {
	ID      unredacted `json:"id,omitzero"`
	Command string     `json:"command"`
	Parts   []planPart `json:"parts"`

	rollback command
	basis    basis
	made     time.Time
}

// A basis is what a plan depends on. The plan is out of date once that has changed.
type basis struct {
	revisions  []revision
	definition item.Hash
}

func (b basis) equal(other basis) bool {
	return b.definition == other.definition && slices.Equal(b.revisions, other.revisions)
}

// readBasis asks NATS, since the latest poll may be a moment old.
func (d *Dashboard) readBasis(ctx context.Context, c command) (b basis, _ error) {
	migrations, err := d.options.Engine.Open(ctx, c.names)
	if err != nil {
		return b, err
	}
	for _, m := range migrations {
		monitor, err := m.Monitor(ctx)
		if err != nil {
			return b, err
		}
		if monitor.Run.Live() && !monitor.Finished() {
			return b, httpError{http.StatusConflict, fmt.Errorf("run %d of %s is live, so no plan would hold; stop it first", monitor.Run.Number, m.Name)}
		}
		b.revisions = append(b.revisions, revisionOf(monitor))
	}
	text, err := os.ReadFile(d.options.DefinitionPath)
	b.definition = item.HashText(string(text))
	return b, err
}

func (d *Dashboard) plan(r *http.Request, m *migration) (*plan, error) {
	s, err := readBody[scope](r)
	if err != nil {
		return nil, err
	}
	c := rollbackCommand(m, s)
	// The basis comes first, so that a change during the planning makes the plan out of date.
	basis, err := d.readBasis(r.Context(), c)
	if err != nil {
		return nil, err
	}
	results, err := d.execute(r.Context(), c, func(config engine.Config, file *definition.File) *engine.Engine {
		return engine.NewPlan(config, file, shownChanges)
	})
	if err != nil {
		return nil, err
	}
	p := &plan{Command: c.line, rollback: c, basis: basis, made: time.Now()}
	for _, result := range results {
		if !slices.Contains(c.names, result.Name) {
			return nil, httpError{http.StatusConflict, fmt.Errorf("the definition has gained %s since the dashboard started; restart `jetferry ui`", result.Name)}
		}
		p.Parts = append(p.Parts, partOf(result))
	}
	if s.options().UndoesNothing(results) {
		return p, nil
	}
	p.ID = unredacted(rand.Text())
	d.mu.Lock()
	defer d.mu.Unlock()
	// The page has given up on a plan that it no longer waits for, and may have asked for another.
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	m.planned = p
	return p, nil
}

func (d *Dashboard) rollback(r *http.Request, m *migration) (*jobView, error) {
	body, err := readBody[struct {
		Plan unredacted `json:"plan"`
	}](r)
	if err != nil {
		return nil, err
	}
	p := d.takePlan(m, body.Plan)
	if p == nil {
		return nil, httpError{http.StatusConflict, errors.New("this rollback was not planned, or its plan was used or replaced; plan it again")}
	}
	now, err := d.readBasis(r.Context(), p.rollback)
	if err != nil {
		return nil, err
	}
	if !now.equal(p.basis) || time.Since(p.made) > planLifetime {
		return nil, httpError{http.StatusConflict, errors.New("the plan is out of date, so nothing was changed; plan it again")}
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
