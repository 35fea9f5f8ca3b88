package ui

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"

	"github.com/jetferry/jetferry/internal/engine"
)

// A job is a command that runs in the background. The migrations that it is about share it, and Dashboard.mu guards it.
type job struct {
	id   unredacted
	line string
	// origin is the migration whose button started it.
	origin  *migration
	running bool
	err     error
	// lastRun is the number of origin's latest run as the job ended. A later run makes err out of date.
	lastRun  int
	silenced bool
}

type jobView struct {
	ID      unredacted `json:"id"`
	Command string     `json:"command"`
	Running bool       `json:"running"`
	Error   string     `json:"error,omitzero"`
}

// start runs a command in the background, one at a time for each migration.
func (d *Dashboard) start(origin *migration, c command) (*jobView, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	involved := slices.DeleteFunc(slices.Clone(d.migrations), func(m *migration) bool { return !slices.Contains(c.names, m.Name) })
	if i := slices.IndexFunc(involved, (*migration).isBusy); i >= 0 {
		return nil, httpError{http.StatusConflict, fmt.Errorf("`%s` is still running", involved[i].job.line)}
	}
	j := &job{id: unredacted(rand.Text()), line: c.line, origin: origin, running: true}
	for _, m := range involved {
		m.job = j
	}
	d.background.Go(func() {
		_, err := d.execute(d.lifetime, c, engine.New)
		d.finish(j, err)
	})
	return origin.viewOfJob(), nil
}

func (d *Dashboard) finish(j *job, jobErr error) {
	// The latest poll may not have seen the job's own run yet.
	ctx, cancel := context.WithTimeout(d.lifetime, maxSilence)
	defer cancel()
	run, err := j.origin.Store.Run(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		run = j.origin.run
	}
	if run != nil {
		j.lastRun = run.Number
	}
	j.running, j.err = false, jobErr
}

func (m *migration) isBusy() bool { return m.job != nil && m.job.running }

func (m *migration) viewOfJob() *jobView {
	j := m.job
	if j == nil {
		return nil
	}
	v := &jobView{ID: j.id, Command: j.line, Running: j.running}
	outdated := m.run != nil && m.run.Number > j.lastRun
	if j.origin == m && !j.silenced && !outdated {
		v.Error = errorText(j.err)
	}
	return v
}

func (d *Dashboard) silenceJob(m *migration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.job != nil {
		m.job.silenced = true
	}
}

// dismiss has a job's error shown no more, in any tab.
func (d *Dashboard) dismiss(r *http.Request, m *migration) (struct{}, error) {
	body, err := readBody[struct {
		Job unredacted `json:"job"`
	}](r)
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.job != nil && m.job.id == body.Job {
		m.job.silenced = true
	}
	return struct{}{}, err
}
