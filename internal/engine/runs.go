package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/secret"
)

// RunStatus is a run as `status`, `runs` and the dashboard show it.
type RunStatus struct {
	Number int     `json:"number"`
	Kind   kv.Kind `json:"kind"`
	Undoes int     `json:"undoes,omitzero"`
	// FirstWindow is set for a follower's runs. In a history, the entry sums those from that number on.
	FirstWindow int `json:"first_window,omitzero"`
	// State is the run's phase, or "paused".
	State  string    `json:"state"`
	Reason string    `json:"reason,omitzero"`
	Opened time.Time `json:"opened"`
	Ended  time.Time `json:"ended,omitzero"`
	User   string    `json:"user"`
	Owner  string    `json:"owner"`
	// Definition is the file's path, and Fingerprint a hash of what it said.
	Definition  string    `json:"definition"`
	Fingerprint item.Hash `json:"fingerprint,omitzero"`
	Counts      Result    `json:"counts"`
	// Unattended says that the run is live and nobody is working on it. Reason says so too.
	Unattended bool `json:"-"`
}

// History is a migration's runs, newest first.
type History struct {
	Name string       `json:"name"`
	Runs []*RunStatus `json:"runs"`
}

// Runs gives the history of the named migrations, or of all of them.
func (e *Engine) Runs(ctx context.Context, names []string) ([]History, error) {
	migrations, err := e.Open(ctx, names)
	if err != nil {
		return nil, err
	}
	histories := make([]History, len(migrations))
	for i, m := range migrations {
		runs, err := m.Runs(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		histories[i].Name = m.Name
		for _, run := range slices.Backward(runs) {
			histories[i].Runs = append(histories[i].Runs, describeRun(m.Name, run))
		}
	}
	return histories, nil
}

func describeRun(migration string, run *kv.Run) *RunStatus {
	state := string(run.Phase)
	if run.Live() && run.Paused {
		state = "paused"
	}
	return &RunStatus{
		Number: run.Number, Kind: run.Kind, Undoes: run.UndoRun, FirstWindow: run.Series, State: state, Reason: secret.Redact(run.Reason),
		Opened: run.Opened.Truncate(time.Second), Ended: run.Ended.Truncate(time.Second), User: run.User, Owner: run.Owner.String(),
		Definition: run.Definition, Fingerprint: run.Fingerprint,
		Counts: Result{Report: coord.Report{Name: migration, Run: run.Number, Kind: run.Kind, Counts: run.Counts}},
	}
}

// A LatestRun is a migration's latest run as it was read. Run.Number is 0 if there has been none.
type LatestRun struct {
	Migration *coord.Migration
	Run       *kv.Run
}

// Status describes the run, given the replicas that are alive. It is nil if there has been no run.
func (l LatestRun) Status(replicas []*lease.Replica) *RunStatus {
	if l.Run.Number == 0 {
		return nil
	}
	status := describeRun(l.Migration.Name, l.Run)
	status.Unattended = l.Run.Live() && !slices.ContainsFunc(replicas, l.attendedBy)
	switch {
	case status.Unattended && l.Run.Phase == kv.Sealed && l.Run.Kind != kv.Rollback:
		status.Reason = "nobody is working on it; start a processor, or the next run or rollback takes over"
	case status.Unattended:
		status.Reason = "nobody is working on it; the next run or rollback takes over"
	}
	return status
}

// attendedBy reports whether a replica leads the run, or can finish it without a leader.
func (l LatestRun) attendedBy(r *lease.Replica) bool {
	return r.ID == l.Run.Owner.ID || l.Run.Phase == kv.Sealed && r.Serves[l.queue()] == l.Run.Fingerprint
}

// queue is the key of the run's queue in Replica.Serves.
func (l LatestRun) queue() string { return l.Migration.Queue(l.Run.Kind).Subject }

// What says in a few words what the run was for.
func (r *RunStatus) What() string {
	switch {
	case r.FirstWindow > 0:
		return "follow"
	case r.Undoes > 0:
		return fmt.Sprint(r.Kind, " of run ", r.Undoes)
	}
	return string(r.Kind)
}
