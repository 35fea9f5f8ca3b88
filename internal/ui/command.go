package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// A command is what a button does to one migration.
type command struct {
	// line is what would do the same in a terminal.
	line string
	call func(context.Context, *engine.Engine) ([]engine.Result, error)
}

// A job is a command that runs in the background. It is replaced, never changed.
type job struct {
	Command string `json:"command"`
	Running bool   `json:"running"`
	Error   string `json:"error,omitzero"`

	started time.Time
}

// execute runs a command as the CLI would: with the definition as it is now, and in an engine of
// its own, which other processes see as a replica. That items failed is no error.
func (d *Dashboard) execute(ctx context.Context, c command, newEngine func(engine.Config, *definition.File) *engine.Engine) ([]engine.Result, error) {
	file, err := d.options.Load()
	if err != nil {
		return nil, httpError{http.StatusConflict, err}
	}
	config := d.options.Engine.Config()
	// The page shows the progress.
	config.Watch = nil
	e := newEngine(config, file)
	defer e.Close()
	results, err := c.call(ctx, e)
	if err != nil {
		return nil, httpError{http.StatusConflict, err}
	}
	return results, nil
}

// start runs a command in the background, one at a time for each migration.
func (d *Dashboard) start(m *migration, c command) (job, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.job != nil && m.job.Running {
		return job{}, httpError{http.StatusConflict, fmt.Errorf("`%s` is still running", m.job.Command)}
	}
	running := job{Command: c.line, Running: true, started: time.Now()}
	m.job = &running
	d.background.Go(func() {
		_, err := d.execute(d.lifetime, c, engine.New)
		d.mu.Lock()
		defer d.mu.Unlock()
		m.job = &job{Command: c.line, Error: errorText(err), started: running.started}
	})
	return running, nil
}

func (d *Dashboard) replay(r *http.Request, m *migration) (job, error) {
	body, err := readBody[struct {
		Category item.Category `json:"category"`
	}](r)
	if err != nil {
		return job{}, err
	}
	line, filter := "jetferry replay "+m.Name, discover.Filter{}
	if body.Category != "" {
		if !slices.Contains(item.Categories, body.Category) {
			return job{}, httpError{http.StatusBadRequest, fmt.Errorf("%q is no category of failure", body.Category)}
		}
		line += " --category " + string(body.Category)
		filter.Categories = []item.Category{body.Category}
	}
	return d.start(m, command{line, func(ctx context.Context, e *engine.Engine) ([]engine.Result, error) {
		return e.Replay(ctx, []string{m.Name}, filter, discover.Options{})
	}})
}

const followerRun = "follower"

// stop is no job, since it must work beside the job that it stops.
func (d *Dashboard) stop(r *http.Request, m *migration) ([]engine.ControlResult, error) {
	body, err := readBody[struct {
		Run string `json:"run"`
	}](r)
	if err != nil {
		return nil, err
	}
	control := engine.Stop
	control.Run = func(m *coord.Migration, ctx context.Context, run *kv.Run) error {
		// A follower has many runs, and its button names none.
		if body.Run == followerRun {
			return kv.ErrEnded
		}
		if run.ID != body.Run {
			return httpError{http.StatusConflict, errors.New("that run has ended, and another has begun since")}
		}
		return m.Stop(ctx, run)
	}
	return d.options.Engine.Control(d.lifetime, []string{m.Name}, control)
}
