package ui

import (
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/follow"
	"github.com/jetferry/jetferry/internal/kv"
)

// An overview is all that the page shows without being asked. Building one reads nothing from NATS.
type overview struct {
	Definition string                 `json:"definition"`
	Namespace  string                 `json:"namespace"`
	Problem    string                 `json:"problem,omitzero"`
	Migrations []migrationView        `json:"migrations"`
	Replicas   []engine.ReplicaStatus `json:"replicas"`
	Throughput []sample               `json:"throughput"`
	// Strays lists the names that no migration has, and for which rollback commands wait.
	Strays []string `json:"strays"`
}

type migrationView struct {
	Name  unredacted `json:"name"`
	After []string   `json:"after"`
	// State is empty until it is known.
	State    engine.State   `json:"state,omitzero"`
	Next     *engine.Remedy `json:"next,omitzero"`
	Buttons  []button       `json:"buttons"`
	Run      *runView       `json:"run,omitzero"`
	Progress *progress      `json:"progress,omitzero"`
	Follower *follow.Status `json:"follower,omitzero"`
	// Followed says that the follower is there, so that Stop is for it.
	Followed bool `json:"followed"`
	engine.Commands

	// Tally is nil until the first count. Stale says that it is from before the run's latest change, and CausesStale that Causes is.
	Tally       *tally      `json:"tally,omitzero"`
	Stale       bool        `json:"stale"`
	Causes      []causeView `json:"causes"`
	CausesStale bool        `json:"causes_stale"`
	Uncounted   string      `json:"uncounted,omitzero"`
	Unreachable string      `json:"unreachable,omitzero"`
	Job         *jobView    `json:"job,omitzero"`
}

type button struct {
	Action  engine.Action `json:"action"`
	Enabled bool          `json:"enabled"`
}

type tally struct {
	Migrated int `json:"migrated"`
	Skipped  int `json:"skipped"`
	Failed   int `json:"failed"`
	Pending  int `json:"pending"`
}

type runView struct {
	Number      int         `json:"number"`
	FirstWindow int         `json:"first_window,omitzero"`
	What        string      `json:"what"`
	State       string      `json:"state"`
	Reason      string      `json:"reason,omitzero"`
	Opened      time.Time   `json:"opened"`
	Counts      []countView `json:"counts"`
}

type countView struct {
	Name string `json:"name"`
	N    int    `json:"n"`
}

func viewOfRun(run *engine.RunStatus) runView {
	return runView{run.Number, run.FirstWindow, run.What(), run.State, run.Reason, run.Opened, viewOfCounts(run.Counts)}
}

func viewOfCounts(r engine.Result) (counts []countView) {
	for _, c := range r.Named(r.Kind) {
		counts = append(counts, countView(c))
	}
	return counts
}

// progress is what the bar and the Stop button need of a run.
type progress struct {
	RunID unredacted `json:"run_id"`
	Live  bool       `json:"live"`
	// Advanced of Read items are written or have an outcome. Read still grows while Discovering.
	Advanced    int  `json:"advanced"`
	Failed      int  `json:"failed"`
	Read        int  `json:"read"`
	Discovering bool `json:"discovering"`
}

func (d *Dashboard) overview(*http.Request) (overview, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastRequest = time.Now()
	o := overview{
		Definition: filepath.Base(d.options.DefinitionPath), Namespace: d.node.Conn.Namespace,
		Problem: errorText(d.pollErr), Throughput: slices.Clone(d.throughput.samples), Strays: d.strays,
	}
	if o.Problem == "" && time.Since(d.lastPoll) > maxSilence {
		o.Problem = "NATS is not answering"
	}
	var runs []engine.LatestRun
	for _, m := range d.migrations {
		o.Migrations = append(o.Migrations, d.viewOf(m))
		if m.run != nil {
			runs = append(runs, engine.LatestRun{Migration: m.Migration, Run: m.run})
		}
	}
	o.Replicas = engine.DescribeReplicas(d.replicas, runs)
	return o, nil
}

func (d *Dashboard) viewOf(m *migration) migrationView {
	v := migrationView{
		Name: unredacted(m.Name), Commands: m.commands, Stale: m.countedAt != m.revision, CausesStale: m.groupedAt != m.revision,
		Uncounted: errorText(m.countErr), Unreachable: errorText(m.connectErr), Job: m.viewOfJob(),
	}
	for _, earlier := range m.Def.Before {
		v.After = append(v.After, earlier.Name)
	}
	run, counted := m.run, m.counted
	if run == nil {
		return v
	}
	if counted.Run == nil || v.Stale {
		counted.Run = run
	}
	s := engine.Describe(m.Migration, counted, d.replicas, follow.Describe(d.followers, m.Name, d.replicas, d.node.Heartbeat.Now()))
	v.Follower, v.Followed = s.Follower, s.IsFollowed()
	if m.counted.Run != nil {
		v.Tally = &tally{s.Migrated, s.Skipped, s.Failed, s.Pending}
	}
	if s.Run != nil {
		v.Run = new(viewOfRun(s.Run))
		v.Progress = &progress{
			RunID: unredacted(run.ID), Live: run.Live(), Discovering: run.Phase == kv.Discovering,
			Advanced: m.advanced, Failed: run.Counts.Failed, Read: max(run.Counts.Read, m.advanced),
		}
	}
	for _, g := range m.failures {
		v.Causes = append(v.Causes, viewOfCause(g))
	}
	// Once a run has ended, the state depends on the counts.
	if v.Stale && !run.Live() && !v.Followed {
		return v
	}
	v.State, v.Next = s.State, s.Next
	for _, action := range s.Actions(m.failures) {
		v.Buttons = append(v.Buttons, button{action, action.IsControl() || m.connectErr == nil && !m.isBusy()})
	}
	return v
}
