package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
)

// An Obstacle is a kind of reason why a replica cannot work.
type Obstacle string

// The obstacles, as a metric names them.
const (
	Starting        Obstacle = "starting"
	NoNATS          Obstacle = "nats"
	StaleDefinition Obstacle = "definition"
	MissingStreams  Obstacle = "streams"
)

var obstacles = []Obstacle{Starting, NoNATS, StaleDefinition, MissingStreams}

// Ready says why the engine cannot do a role's work now, or gives nothing. It is safe for concurrent use.
// It waits for NATS until ctx ends.
func (e *Engine) Ready(ctx context.Context) (Obstacle, error) {
	migrations, errSilent := e.active.Load(), errors.New("NATS does not answer")
	if migrations == nil {
		return Starting, errors.New("starting or stopping")
	}
	if !e.node.Conn.NATS.IsConnected() {
		return NoNATS, errSilent
	}
	switch missing, err := e.node.Conn.Missing(ctx); {
	case missing != "":
		return MissingStreams, fmt.Errorf("the stream %s is missing; restore it, or have `jetferry status` make it anew", missing)
	case err != nil || !e.node.Heartbeat.Healthy():
		return NoNATS, errSilent
	}
	for _, m := range *migrations {
		run, err := m.Store.Run(ctx)
		if errors.Is(err, kv.ErrDamaged) {
			return MissingStreams, fmt.Errorf("%s: %w", m.Name, err)
		} else if err != nil {
			return NoNATS, fmt.Errorf("%s: %w", m.Name, err)
		}
		if e.isStaleFor(m, run) {
			return StaleDefinition, fmt.Errorf("run %d of %s has another definition, or other schema files, vars or destination settings; restart this replica with the same",
				run.Number, m.Name)
		}
	}
	return "", nil
}

// isStaleFor passes over a run that had ended when the service began, since the service may be the one with the newer definition.
func (e *Engine) isStaleFor(m *coord.Migration, run *kv.Run) bool {
	earlier, isService := e.earlierRuns[m]
	if !isService || !run.Kind.Batched() || run.Fingerprint == m.Fingerprint {
		return false
	}
	if run.Live() && m.Heartbeat.Serves(m.Queue(run.Kind).Subject) {
		return true
	}
	// A rollbacker leads its runs with its own definition, which may be the stale one.
	return run.ID != earlier && run.Kind != kv.Rollback
}

func (e *Engine) noteEarlierRuns(ctx context.Context, migrations []*coord.Migration) error {
	earlier := map[*coord.Migration]string{}
	for _, m := range migrations {
		run, err := m.Store.Run(ctx)
		// A service outlasts the damage, which Ready reports.
		if err != nil && !errors.Is(err, kv.ErrDamaged) {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		earlier[m] = run.ID
	}
	e.earlierRuns = earlier
	return nil
}
