package ui

import (
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
)

// An overview is all that the page shows without being asked. Building one reads nothing from NATS.
type overview struct {
	Definition string          `json:"definition"`
	Namespace  string          `json:"namespace"`
	Problem    string          `json:"problem,omitzero"`
	Migrations []migrationView `json:"migrations"`
	Replicas   []replicaView   `json:"replicas"`
	Throughput []sample        `json:"throughput"`
}

type migrationView struct {
	Name  handle   `json:"name"`
	After []string `json:"after"`
	// Loaded says that the run is known, or that there is none.
	Loaded bool     `json:"loaded"`
	Run    *runView `json:"run,omitzero"`
	Tally  *tally   `json:"tally,omitzero"`
	// Stale says that the tally is from before the run's latest change.
	Stale       bool   `json:"stale"`
	Uncounted   string `json:"uncounted,omitzero"`
	Unreachable string `json:"unreachable,omitzero"`
	Job         *job   `json:"job,omitzero"`
}

type runView struct {
	ID     handle    `json:"id"`
	Number int       `json:"number"`
	Kind   kv.Kind   `json:"kind"`
	Phase  kv.Phase  `json:"phase"`
	Live   bool      `json:"live"`
	Paused bool      `json:"paused"`
	Reason string    `json:"reason,omitzero"`
	Opened time.Time `json:"opened"`
	Counts kv.Counts `json:"counts"`
	// Settled is the number of items that have an outcome.
	Settled int `json:"settled"`
	// Unattended says that the run is live and nobody is working on it.
	Unattended bool `json:"unattended"`
}

type replicaView struct {
	Program string   `json:"program"`
	Host    string   `json:"host"`
	PID     int      `json:"pid"`
	Version string   `json:"version"`
	Doing   []string `json:"doing"`
}

func viewOfRun(run *kv.Run) *runView {
	counts := run.Counts
	counts.Causes = nil
	return &runView{
		ID: handle(run.ID), Number: run.Number, Kind: run.Kind, Phase: run.Phase, Live: run.Live(), Paused: run.Paused,
		Reason: run.Reason, Opened: run.Opened, Counts: counts, Settled: counts.Processed(),
	}
}

func (d *Dashboard) overview(*http.Request) (overview, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asked = time.Now()
	o := overview{
		Definition: filepath.Base(d.Definition), Namespace: d.Node.Conn.Namespace,
		Problem: textOf(d.problem), Throughput: slices.Clone(d.flow.samples),
	}
	if o.Problem == "" && time.Since(d.looked) > silence {
		o.Problem = "NATS is not answering"
	}
	for _, m := range d.migrations {
		v := migrationView{
			Name: handle(m.Name), Loaded: m.run != nil, Tally: m.tally, Stale: m.stale(),
			Uncounted: textOf(m.uncounted), Unreachable: textOf(m.unreachable), Job: m.job,
		}
		for _, earlier := range m.Def.Before {
			v.After = append(v.After, earlier.Name)
		}
		if m.run != nil && m.run.Number > 0 {
			v.Run = viewOfRun(m.run)
			v.Run.Unattended = m.run.Live() && !slices.ContainsFunc(d.replicas, m.attends)
		}
		o.Migrations = append(o.Migrations, v)
	}
	for _, r := range d.replicas {
		doing := slices.Clone(r.Doing)
		for _, m := range d.migrations {
			if m.differs(r) {
				doing = append(doing, "taking no work of "+m.Name+": its definition differs")
			}
		}
		if len(r.Serves)+len(doing) > 0 {
			o.Replicas = append(o.Replicas, replicaView{r.Program, r.Host, r.PID, r.Version, doing})
		}
	}
	return o, nil
}

func (m *migration) attends(r *lease.Replica) bool {
	return r.ID == m.run.Owner.ID || m.run.Phase == kv.Sealed && r.Serves[m.Queue(m.run.Kind).Subject] == m.run.Fingerprint
}

func (m *migration) differs(r *lease.Replica) bool {
	if m.run == nil || !m.run.Live() {
		return false
	}
	fingerprint, serves := r.Serves[m.Queue(m.run.Kind).Subject]
	return serves && fingerprint != m.run.Fingerprint
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
