package coord

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/metrics"
	"github.com/jetferry/jetferry/internal/secret"
)

// A run's result is published by its leader, which has the fullest counts. Where that has left, it is
// published by whoever ends the run and, after a crash, by the next leader.

const resultTimeout = 5 * time.Second

// hasResult leaves out a follower's windows that are done, of which there may be many a second.
func (m *Migration) hasResult(run *kv.Run) bool {
	return m.Node.Results != nil && (run.Phase == kv.Stopped || run.Phase == kv.Done && !run.IsWindow())
}

// publishResult only logs a failure, since the run has ended all the same and the next leader tries again.
func (m *Migration) publishResult(ctx context.Context, run *kv.Run, counts kv.Counts) {
	if !m.hasResult(run) {
		return
	}
	result := events.Result{
		ID: run.CommandID, Command: run.Command.Seq, Migration: m.Name, Run: run.Number, Kind: run.Kind,
		State: string(run.Phase), Reason: secret.Redact(run.Reason), Counts: map[string]int{},
	}
	for _, c := range counts.Named(run.Kind) {
		result.Counts[c.Name] = c.N
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resultTimeout)
	defer cancel()
	if err := m.Node.Results.Publish(ctx, run.ID, result); err != nil {
		slog.Warn("the run's result is not published until the next run", "migration", m.Name, "run", run.Number, "error", err)
	}
}

// PublishMissedResult publishes the result of a run that has ended, unless it has one. Its counts must include those of its claims.
func (m *Migration) PublishMissedResult(ctx context.Context, run *kv.Run) error {
	if !m.hasResult(run) {
		return nil
	}
	published, err := m.Node.Results.Has(ctx, m.Name, run.ID)
	if err == nil && !published {
		m.publishResult(ctx, run, run.Counts)
	}
	return err
}

// PublishUnledResult publishes the result of the monitor's run if that has ended, and its leader will not.
func (m *Migration) PublishUnledResult(ctx context.Context, monitor *kv.Monitor) error {
	if !m.hasResult(monitor.Run) || m.Heartbeat.Leads(monitor.Run.ID) {
		return nil
	}
	// A leader that has just died or left still seems to lead, and would give a run that is done the same counts.
	if monitor.Run.Phase == kv.Stopped {
		replicas, err := m.Heartbeat.Replicas(ctx)
		if err != nil || slices.ContainsFunc(replicas, func(r *lease.Replica) bool {
			return r.ID == monitor.Run.Owner.ID && slices.Contains(r.Leads, monitor.Run.ID)
		}) {
			return err
		}
	}
	run := monitor.Summed()
	m.publishResult(ctx, run, run.Counts)
	return nil
}

// PublishRefusal tells the sender of a rollback command why it is not served. The migration need not exist.
func (n *Node) PublishRefusal(ctx context.Context, migration string, body []byte, position kv.CommandPosition, reason error) error {
	command, _ := events.ParseCommand(body) // Only its ID is needed.
	slog.Warn("rollback command refused", "migration", migration, "command", position.Seq, "reason", reason)
	metrics.RefusedCommands.WithLabelValues(migration).Inc()
	return n.Results.Publish(ctx, fmt.Sprint("command.", position.Seq, ".", position.Time.UnixNano()), events.Result{
		ID: command.ID, Command: position.Seq, Migration: migration, Kind: kv.Rollback, State: events.Refused, Reason: item.Shorten(reason.Error(), 4000),
	})
}
