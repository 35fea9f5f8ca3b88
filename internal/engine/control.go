package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

// A ControlResult is what Stop, Pause or Resume did to a migration's latest run.
type ControlResult struct {
	Name string `json:"name"`
	Run  int    `json:"run"`
	// Changed is false if no run was live.
	Changed bool `json:"changed"`
}

// Stop ends the live runs of the named migrations, or of all, and waits until what is in flight is settled.
// Beside an error, it gives the results of the migrations before that one.
func (e *Engine) Stop(ctx context.Context, names []string) ([]ControlResult, error) {
	return e.control(ctx, names, (*coord.Migration).Stop)
}

// Pause is like Stop, but the runs stay live and their replicas wait.
func (e *Engine) Pause(ctx context.Context, names []string) ([]ControlResult, error) {
	return e.control(ctx, names, (*coord.Migration).Pause)
}

// Resume ends a pause.
func (e *Engine) Resume(ctx context.Context, names []string) ([]ControlResult, error) {
	return e.control(ctx, names, (*coord.Migration).Resume)
}

func (e *Engine) control(ctx context.Context, names []string, change func(*coord.Migration, context.Context, *kv.Run) error) ([]ControlResult, error) {
	migrations, err := e.Open(ctx, names)
	if err != nil {
		return nil, err
	}
	var results []ControlResult
	for _, m := range migrations {
		run, err := m.Store.Run(ctx)
		if err == nil {
			err = change(m, ctx, run)
		}
		if err != nil && !errors.Is(err, kv.ErrEnded) {
			return results, fmt.Errorf("%s: %w", m.Name, err)
		}
		results = append(results, ControlResult{m.Name, run.Number, err == nil})
	}
	return results, nil
}
