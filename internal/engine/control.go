package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
)

// A ControlResult is what a Control did to a migration.
type ControlResult struct {
	Name string `json:"name"`
	Run  int    `json:"run"`
	// Changed is false if no run was live, and Follower says that a follower was changed.
	Changed  bool `json:"changed"`
	Follower bool `json:"follower,omitzero"`
}

// A Control changes the followers of some migrations, and then their latest runs.
type Control struct {
	Followers follow.Change
	Run       func(*coord.Migration, context.Context, *kv.Run) error
	// others has Run change the runs of those followers' other migrations too.
	others bool
}

// The controls that users have.
var (
	Stop   = Control{follow.Stop, (*coord.Migration).Stop, false}
	Pause  = Control{follow.Pause, (*coord.Migration).Pause, true}
	Resume = Control{follow.Resume, (*coord.Migration).Resume, true}
)

// Control applies to the named migrations, or to all. Beside an error, it gives the results of the migrations before that one.
func (e *Engine) Control(ctx context.Context, names []string, control Control) ([]ControlResult, error) {
	migrations, err := e.Open(ctx, names)
	if err != nil {
		return nil, err
	}
	followed, err := control.Followers(ctx, migrations)
	if err != nil {
		return nil, err
	}
	results, err := changeRuns(ctx, migrations, control.Run, followed)
	if err != nil || !control.others {
		return results, err
	}
	others, err := e.followedBeside(ctx, migrations)
	if err == nil {
		_, err = changeRuns(ctx, others, control.Run, nil)
	}
	return results, err
}

func changeRuns(ctx context.Context, migrations []*coord.Migration, change func(*coord.Migration, context.Context, *kv.Run) error, followed []string) (results []ControlResult, _ error) {
	for _, m := range migrations {
		run, err := m.Store.Run(ctx)
		if err == nil {
			err = change(m, ctx, run)
		}
		if err != nil && !errors.Is(err, kv.ErrEnded) {
			return results, fmt.Errorf("%s: %w", m.Name, err)
		}
		results = append(results, ControlResult{m.Name, run.Number, err == nil, slices.Contains(followed, m.Name)})
	}
	return results, nil
}
