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
}

type migrationView struct {
	Name  unredacted `json:"name"`
	After []string   `json:"after"`
	// Loaded says that the run is known, or that there is none.
	Loaded   bool              `json:"loaded"`
	Run      *engine.RunStatus `json:"run,omitzero"`
	Progress *progress         `json:"progress,omitzero"`
	Tally    *tally            `json:"tally,omitzero"`
	Follower *follow.Status    `json:"follower,omitzero"`
	// Stale says that the tally is from before the run's latest change.
	Stale       bool   `json:"stale"`
	Uncounted   string `json:"uncounted,omitzero"`
	Unreachable string `json:"unreachable,omitzero"`
	Job         *job   `json:"job,omitzero"`
}

// progress is what the bar and the buttons need of a run, beyond its status.
type progress struct {
	RunID      unredacted `json:"run_id"`
	Live       bool       `json:"live"`
	Unattended bool       `json:"unattended"`
	// Processed of Read items have an outcome. Read still grows while Discovering.
	Processed   int  `json:"processed"`
	Read        int  `json:"read"`
	Discovering bool `json:"discovering"`
}

func (d *Dashboard) overview(*http.Request) (overview, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastRequest = time.Now()
	o := overview{
		Definition: filepath.Base(d.options.DefinitionPath), Namespace: d.node.Conn.Namespace,
		Problem: errorText(d.pollErr), Throughput: slices.Clone(d.throughput.samples),
	}
	if o.Problem == "" && time.Since(d.lastPoll) > maxSilence {
		o.Problem = "NATS is not answering"
	}
	var runs []engine.LatestRun
	for _, m := range d.migrations {
		v := migrationView{
			Name: unredacted(m.Name), Loaded: m.run != nil, Tally: m.tally, Stale: m.stale(),
			Uncounted: errorText(m.countErr), Unreachable: errorText(m.connectErr), Job: m.shownJob(),
			Follower: follow.Describe(d.followers, m.Name, d.replicas, d.node.Heartbeat.Now()),
		}
		for _, earlier := range m.Def.Before {
			v.After = append(v.After, earlier.Name)
		}
		if run := m.run; run != nil && run.Number > 0 {
			latest := engine.LatestRun{Migration: m.Migration, Run: run}
			runs = append(runs, latest)
			v.Run = latest.Status(d.replicas)
			v.Progress = &progress{
				RunID: unredacted(run.ID), Live: run.Live(), Unattended: v.Run.Unattended,
				Processed: run.Counts.Processed(), Read: run.Counts.Read, Discovering: run.Phase == kv.Discovering,
			}
		}
		o.Migrations = append(o.Migrations, v)
	}
	o.Replicas = engine.DescribeReplicas(d.replicas, runs)
	return o, nil
}

// shownJob gives the latest job. Its error is left out once a run has opened since, whose own reason says why it ended.
func (m *migration) shownJob() *job {
	if m.job == nil || m.run == nil || !m.run.Opened.After(m.job.started) {
		return m.job
	}
	return &job{Command: m.job.Command, Running: m.job.Running}
}
