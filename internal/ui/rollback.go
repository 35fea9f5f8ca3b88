package ui

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

const planLifetime = 10 * time.Minute

// A plan is what a rollback would do. Only its ID starts that rollback, and only once.
type plan struct {
	ID      handle  `json:"id"`
	Command string  `json:"command"`
	Counts  outcome `json:"counts"`

	args  []string
	basis basis
	made  time.Time
}

// A basis is all that a plan depends on.
type basis struct {
	revision   revision
	definition item.Hash
}

// basisOf reads afresh, since what the dashboard follows may be a moment old.
func (d *Dashboard) basisOf(ctx context.Context, m *migration) (basis, error) {
	run, err := m.Store.Run(ctx)
	if err != nil {
		return basis{}, err
	}
	ledger := m.Store.Monitor(run)
	if err := ledger.Sync(ctx); err != nil {
		return basis{}, err
	}
	if ledger.Run.Live() && !ledger.Finished() {
		return basis{}, refusal{http.StatusConflict, fmt.Errorf("run %d is live, so no plan would hold; stop it first", run.Number)}
	}
	definition, err := os.ReadFile(d.Definition)
	return basis{revisionOf(ledger), item.HashText(string(definition))}, err
}

func (d *Dashboard) plan(r *http.Request, m *migration) (*plan, error) {
	body, err := bodyOf[struct {
		// Run is the one to undo, or 0 for all.
		Run uint32 `json:"run"`
	}](r)
	if err != nil {
		return nil, err
	}
	p := &plan{ID: handle(rand.Text()), args: []string{"rollback"}}
	if body.Run > 0 {
		p.args = append(p.args, "--run", strconv.Itoa(int(body.Run)))
	}
	// The basis comes first, so that a change during the planning makes the plan out of date.
	if p.basis, err = d.basisOf(r.Context(), m); err != nil {
		return nil, err
	}
	if p.Counts, err = d.command(r.Context(), m, append(slices.Clip(p.args), "--plan")...); err != nil {
		return nil, err
	}
	p.Command, p.made = commandLine(m, p.args), time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	m.planned = p
	return p, nil
}

func (d *Dashboard) rollback(ctx context.Context, r *http.Request, m *migration) (job, error) {
	body, err := bodyOf[struct {
		Plan handle `json:"plan"`
	}](r)
	if err != nil {
		return job{}, err
	}
	p := d.takePlan(m, body.Plan)
	if p == nil {
		return job{}, refusal{http.StatusConflict, errors.New("this rollback was not planned, or its plan was used or replaced; plan it again")}
	}
	now, err := d.basisOf(r.Context(), m)
	if err != nil {
		return job{}, err
	}
	if now != p.basis || time.Since(p.made) > planLifetime {
		return job{}, refusal{http.StatusConflict, errors.New("the plan is out of date, so nothing was changed; plan it again")}
	}
	return d.start(ctx, m, p.args...)
}

func (d *Dashboard) takePlan(m *migration, id handle) (p *plan) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.planned != nil && m.planned.ID == id {
		p, m.planned = m.planned, nil
	}
	return p
}

// undoableRuns lists the runs that may have written, newest first.
func undoableRuns(r *http.Request, m *migration) (views []*runView, err error) {
	runs, err := m.Runs(r.Context())
	for _, run := range slices.Backward(runs) {
		if run.Kind == kv.Migrate || run.Kind == kv.Replay {
			views = append(views, viewOfRun(run))
		}
	}
	return views, err
}
