package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/rollback"
	"github.com/jetferry/jetferry/internal/secret"
)

// Status is where some migrations stand, and who works on them. Its JSON is what `status --json` prints.
type Status struct {
	Migrations []MigrationStatus `json:"migrations"`
	Replicas   []ReplicaStatus   `json:"replicas"`
	// Unknown lists the names that no migration has, and for which rollback commands wait.
	Unknown []string `json:"commands_for_unknown,omitempty"`
}

// MigrationStatus is where a migration stands: its items by state, and its latest run.
type MigrationStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Complete says that the latest scan has reached the end of the source, and that nothing is pending.
	Complete bool `json:"complete"`
	// Next is nil if nothing is to be done.
	Next     *Remedy    `json:"next,omitzero"`
	Migrated int        `json:"migrated"`
	Skipped  int        `json:"skipped"`
	Failed   int        `json:"failed"`
	Pending  int        `json:"pending"`
	Run      *RunStatus `json:"latest_run,omitzero"`
	// Follower is nil unless the migration is followed, or has been.
	Follower *follow.Status `json:"follower,omitzero"`
	Commands
}

// ReplicaStatus is a process that leads a run or takes work.
type ReplicaStatus struct {
	Program string   `json:"program"`
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Version string   `json:"version"`
	Doing   []string `json:"doing"`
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
		s, latest, err := readStatus(ctx, m, replicas, followers[i])
		if err != nil {
			return Status{}, fmt.Errorf("%s: %w", m.Name, err)
		}
		status.Migrations, runs = append(status.Migrations, s), append(runs, latest)
	}
	status.Replicas = DescribeReplicas(replicas, runs)
	status.Unknown, err = rollback.Strays(ctx, migrations[0])
	return status, err
}

func readStatus(ctx context.Context, m *coord.Migration, replicas []*lease.Replica, follower *follow.Status) (MigrationStatus, LatestRun, error) {
	counted, err := m.Status(ctx)
	if err != nil {
		return MigrationStatus{}, LatestRun{}, err
	}
	status := Describe(m, counted, replicas, follower)
	status.Commands, err = ReadCommands(ctx, m, counted.Run)
	return status, LatestRun{m, counted.Run}, err
}

// Describe gives all of a migration's status but its Commands. It is given the replicas that are alive, and reads nothing.
func Describe(m *coord.Migration, counted coord.Status, replicas []*lease.Replica, follower *follow.Status) MigrationStatus {
	s := MigrationStatus{
		Name: m.Name, Complete: counted.Run.State.ReadToEnd && !counted.Run.State.Importing && counted.Pending == 0,
		Migrated: counted.Migrated, Skipped: counted.Skipped, Failed: counted.Failed, Pending: counted.Pending,
		Run: LatestRun{m, counted.Run}.Status(replicas), Follower: follower,
	}
	s.State = stateOf(s, counted.Run)
	s.Next = nextStep(s, counted.Run)
	return s
}

// Commands is what is known of a migration's rollback commands.
type Commands struct {
	// Waiting counts those that no rollbacker is serving yet.
	Waiting int `json:"commands_waiting"`
	// Refused is the latest one if that was refused, until a run has ended since.
	Refused *events.Result `json:"command_refused,omitzero"`
}

// ReadCommands is given the migration's latest run.
func ReadCommands(ctx context.Context, m *coord.Migration, run *kv.Run) (c Commands, err error) {
	if m.Node.Results == nil {
		return c, nil
	}
	c.Waiting, err = m.Commands.Waiting(ctx)
	if err != nil {
		return c, err
	}
	// A command is acknowledged only after its run.
	if run.Command.Seq > 0 && run.Live() {
		c.Waiting = max(c.Waiting-1, 0)
	}
	latest, err := m.Node.Results.Latest(ctx, m.Name)
	if latest.State == events.Refused {
		latest.Reason = secret.Redact(latest.Reason)
		c.Refused = &latest
	}
	return c, err
}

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
