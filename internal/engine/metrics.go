package engine

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/metrics"
)

var runStates = []string{string(Running), string(Paused), string(Unattended), string(kv.Done), string(kv.Stopped)}

// UpdateMetrics sets the gauges from what is stored, so that any service shows a run or a follower whose process has died.
// What it cannot read, it leaves out. Its calls must come one at a time.
func (e *Engine) UpdateMetrics(ctx context.Context) {
	for _, gauge := range []*prometheus.GaugeVec{
		metrics.QueueDepth, metrics.RunState, metrics.Complete, metrics.Failed, metrics.Pending, metrics.WaitingCommands, metrics.Lag, metrics.HeldLog,
	} {
		gauge.Reset()
	}
	obstacle, _ := e.Ready(ctx)
	for _, o := range obstacles {
		metrics.Unable.WithLabelValues(string(o)).Set(oneIf(o == obstacle))
	}
	migrations := e.active.Load()
	if migrations == nil || obstacle == NoNATS {
		return
	}
	replicas, err := e.node.Heartbeat.Replicas(ctx)
	if err != nil {
		return
	}
	replicas = append(replicas, e.node.Heartbeat.Self())
	followers, err := e.followStatuses(ctx, *migrations, replicas)
	if err != nil {
		return
	}
	if e.follows.Load() {
		follow.AddHeld(ctx, e.file, followers)
	}
	for i, m := range *migrations {
		// A counter that begins at 1 shows no increase.
		metrics.RefusedCommands.WithLabelValues(m.Name)
		setQueueMetrics(ctx, m)
		setFollowMetrics(m.Name, followers[i])
		if status, latest, err := readStatus(ctx, m, replicas, followers[i]); err == nil {
			setStatusMetrics(status, latest.Run)
		}
	}
}

func setQueueMetrics(ctx context.Context, m *coord.Migration) {
	for name, depth := range map[string]func(context.Context) (uint64, error){"items": m.Items.Depth, "undo": m.Undos.Depth} {
		if n, err := depth(ctx); err == nil {
			metrics.QueueDepth.WithLabelValues(m.Name, name).Set(float64(n))
		}
	}
}

func setFollowMetrics(migration string, s *follow.Status) {
	if s != nil && s.LagSeconds != nil {
		metrics.Lag.WithLabelValues(migration).Set(*s.LagSeconds)
	}
	if s != nil && s.HeldBytes != nil {
		metrics.HeldLog.WithLabelValues(s.Slot).Set(float64(*s.HeldBytes))
	}
}

func setStatusMetrics(s MigrationStatus, run *kv.Run) {
	metrics.Complete.WithLabelValues(s.Name).Set(oneIf(s.Complete))
	metrics.Failed.WithLabelValues(s.Name).Set(float64(s.Failed))
	metrics.Pending.WithLabelValues(s.Name).Set(float64(s.Pending))
	metrics.WaitingCommands.WithLabelValues(s.Name).Set(float64(s.Waiting))
	current := string(run.Phase)
	switch {
	case s.State == Paused || s.State == Unattended:
		current = string(s.State)
	case run.Live():
		current = string(Running)
	}
	for _, state := range runStates {
		metrics.RunState.WithLabelValues(s.Name, state).Set(oneIf(state == current))
	}
}

func oneIf(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
