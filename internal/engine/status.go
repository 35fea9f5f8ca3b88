package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/tracking"
)

// Status is where some migrations stand, and who works on them. Its JSON is what `status --json` prints.
type Status struct {
	Migrations []MigrationStatus `json:"migrations"`
	Replicas   []ReplicaStatus   `json:"replicas"`
}

// MigrationStatus is a migration's items by state, and its latest run.
type MigrationStatus struct {
	Name     string     `json:"name"`
	Migrated int        `json:"migrated"`
	Skipped  int        `json:"skipped"`
	Failed   int        `json:"failed"`
	Pending  int        `json:"pending"`
	Run      *RunStatus `json:"latest_run,omitzero"`
	// Follower is nil unless the migration is followed, or has been.
	Follower *follow.Status `json:"follower,omitzero"`
}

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

// ReplicaStatus is a process that leads a run or takes work.
type ReplicaStatus struct {
	Program string   `json:"program"`
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Version string   `json:"version"`
	Doing   []string `json:"doing"`
}

// History is a migration's runs, newest first.
type History struct {
	Name string       `json:"name"`
	Runs []*RunStatus `json:"runs"`
}

// Status reports on the named migrations, or on all of them.
func (e *Engine) Status(ctx context.Context, names []string) (Status, error) {
	migrations, err := e.Open(ctx, names)
	if err != nil {
		return Status{}, err
	}
	// Services may lack the permission to create streams, and rely on this command for them.
	if slices.ContainsFunc(migrations, func(m *coord.Migration) bool { return m.Def.StoresTokens() }) {
		if _, err := kv.OpenTokens(ctx, e.node.Conn); err != nil {
			return Status{}, err
		}
	}
	replicas, err := e.node.Heartbeat.Replicas(ctx)
	if err != nil {
		return Status{}, err
	}
	followers, err := e.followStatuses(ctx, migrations, replicas)
	if err != nil {
		return Status{}, err
	}
	follow.AddHeld(ctx, e.file, followers)
	var status Status
	var runs []LatestRun
	for i, m := range migrations {
		s, err := m.Status(ctx)
		if err != nil {
			return Status{}, fmt.Errorf("%s: %w", m.Name, err)
		}
		latest := LatestRun{m, s.Run}
		runs = append(runs, latest)
		status.Migrations = append(status.Migrations, MigrationStatus{m.Name, s.Migrated, s.Skipped, s.Failed, s.Pending, latest.Status(replicas), followers[i]})
	}
	status.Replicas = DescribeReplicas(replicas, runs)
	return status, nil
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

// DescribeReplicas lists the replicas that lead or take work, and notes those whose definition keeps them from a live run.
func DescribeReplicas(replicas []*lease.Replica, runs []LatestRun) []ReplicaStatus {
	var list []ReplicaStatus
	for _, r := range replicas {
		doing := slices.Clone(r.Doing)
		for _, l := range runs {
			if fingerprint, serves := r.Serves[l.queue()]; serves && l.Run.Live() && fingerprint != l.Run.Fingerprint {
				doing = append(doing, "taking no work of "+l.Migration.Name+": its definition differs")
			}
		}
		if len(r.Serves)+len(doing) > 0 {
			list = append(list, ReplicaStatus{r.Program, r.Host, r.PID, r.Version, doing})
		}
	}
	return list
}

// maxSorted is how many items are listed by identity. More come in the order in which they were written.
const maxSorted = 100_000

// ListItems calls each for a migration's tracked items and failed rows: those in a state, or else
// all but the pruned. If there are ids, it takes only those items.
func ListItems(ctx context.Context, m *coord.Migration, state tracking.State, ids []item.Identity, each func(*tracking.Item) error) error {
	wanted := func(t *tracking.Item) bool { return t.State == state || state == "" && t.State != tracking.Pruned }
	emit := func(t *tracking.Item) error {
		// A process that knew fewer secrets may have stored the message.
		if t.Error != nil {
			t.Error.Message = secret.Redact(t.Error.Message)
		}
		return each(t)
	}
	emitAll := func(list []*tracking.Item, err error) error {
		for _, t := range list {
			if err == nil && wanted(t) {
				err = emit(t)
			}
		}
		return err
	}
	if ids != nil {
		if err := m.UpdateIndex(ctx); err != nil {
			return err
		}
		return emitAll(m.Lookup(ctx, ids...))
	}
	status, err := m.Status(ctx)
	if err != nil {
		return err
	}
	if status.Migrated+status.Failed+status.Pending > maxSorted {
		return m.Each(ctx, wanted, emit)
	}
	return emitAll(m.Tracked(ctx, wanted))
}
