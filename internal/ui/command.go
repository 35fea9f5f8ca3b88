package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// A command is what a button does.
type command struct {
	// line is what would do the same in a terminal, and names the migrations that it is about.
	line  string
	names []string
	call  func(context.Context, *engine.Engine) ([]engine.Result, error)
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

func (d *Dashboard) run(r *http.Request, m *migration) (*jobView, error) {
	if _, err := readBody[struct{}](r); err != nil {
		return nil, err
	}
	names := []string{m.Name}
	return d.start(m, command{"jetferry run " + m.Name, names, func(ctx context.Context, e *engine.Engine) ([]engine.Result, error) {
		return e.Run(ctx, names, engine.RunOptions{})
	}})
}

func (d *Dashboard) replay(r *http.Request, m *migration) (*jobView, error) {
	body, err := readBody[struct {
		Category item.Category `json:"category"`
	}](r)
	if err != nil {
		return nil, err
	}
	line, names, filter := "jetferry replay "+m.Name, []string{m.Name}, discover.Filter{}
	if body.Category != "" {
		if !slices.Contains(item.Categories, body.Category) {
			return nil, httpError{http.StatusBadRequest, fmt.Errorf("%q is no category of failure", body.Category)}
		}
		line += " --category " + string(body.Category)
		filter.Categories = []item.Category{body.Category}
	}
	return d.start(m, command{line, names, func(ctx context.Context, e *engine.Engine) ([]engine.Result, error) {
		return e.Replay(ctx, names, filter, discover.Options{})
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
	control.Run = func(stopped *coord.Migration, ctx context.Context, run *kv.Run) error {
		// A follower has many runs, and its button names none.
		if body.Run == followerRun {
			return kv.ErrEnded
		}
		if run.ID != body.Run {
			return httpError{http.StatusConflict, errors.New("that run has ended, and another has begun since")}
		}
		// The error with which a job ends on being stopped is no news to whoever stopped it.
		d.silenceJob(m)
		return stopped.Stop(ctx, run)
	}
	return d.options.Engine.Control(d.lifetime, []string{m.Name}, control)
}

func (d *Dashboard) resume(r *http.Request, m *migration) ([]engine.ControlResult, error) {
	if _, err := readBody[struct{}](r); err != nil {
		return nil, err
	}
	return d.options.Engine.Control(d.lifetime, []string{m.Name}, engine.Resume)
}
