package ui

import (
	"context"
	"fmt"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/rollback"
)

const (
	pollEvery = 500 * time.Millisecond
	// restFactor keeps each kind of polling to a tenth of the time, however large the migrations.
	restFactor = 9
	// maxSilence is how long NATS may not answer, or no page ask, before it counts as gone.
	maxSilence = 5 * time.Second
)

// A migration is one that the dashboard follows.
type migration struct {
	*coord.Migration
	// connectErr says why the destinations cannot be used from here.
	connectErr error
	// monitor belongs to the goroutine that polls.
	monitor *kv.Monitor

	// The rest is guarded by Dashboard.mu. run is nil until the first poll.
	run      *kv.Run
	revision revision
	commands engine.Commands
	// advanced is how many of the run's items are written or have an outcome, and charted the most that it has been.
	advanced, charted int
	// counted and failures are each as of a revision. counted has no Run until the first count.
	counted              coord.Status
	failures             []*engine.FailureGroup
	countedAt, groupedAt revision
	// countErr is why the last scan failed.
	countErr error
	job      *job
	planned  *plan
}

// A revision changes whenever a migration's run does, or one of its batches.
type revision struct {
	// read tells the revision of a migration that has had no run from the zero value.
	read   bool
	run    string
	latest kv.Revision
}

func revisionOf(monitor *kv.Monitor) revision {
	return revision{true, monitor.Run.ID, monitor.Revision()}
}

// repeat works until ctx ends, and rests for longer the longer the work took.
func repeat(ctx context.Context, least time.Duration, work func(context.Context) (took time.Duration)) {
	for retry.Sleep(ctx, max(least, restFactor*work(ctx))) == nil {
		continue
	}
}

// poll reads the replicas and what has changed in each run. It reads no items.
func (d *Dashboard) poll(ctx context.Context) time.Duration {
	start := time.Now()
	replicas, err := d.node.Heartbeat.Replicas(ctx)
	var followers *kv.Followers
	if err == nil {
		followers, err = d.migrations[0].Followers().Read(ctx)
	}
	for _, m := range d.migrations {
		if err == nil {
			err = d.pollRun(ctx, m, replicas)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pollErr = err
	if err == nil {
		d.replicas, d.followers, d.lastPoll = replicas, followers, time.Now()
		d.throughput.addSample(d.lastPoll)
	}
	// A slow poll was waiting for NATS, and a long rest after it would look like another outage.
	return min(time.Since(start), maxSilence/2/restFactor)
}

func (d *Dashboard) pollRun(ctx context.Context, m *migration, replicas []*lease.Replica) error {
	latest, err := m.Store.Run(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	if m.monitor == nil || m.monitor.Run.ID != latest.ID {
		m.monitor = m.Store.Monitor(latest)
	}
	if err := m.monitor.Sync(ctx); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	run := m.monitor.Summed()
	advanced := coord.Report{Counts: run.Counts, Unsettled: coord.Unsettled(m.monitor, replicas)}.Advanced()

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.run == nil:
		m.charted = advanced
	case m.run.ID != run.ID:
		m.charted = 0
	}
	if run.Kind.Batched() && advanced > m.charted {
		d.throughput.processed += advanced - m.charted
		m.charted = advanced
	}
	m.run, m.revision, m.advanced = run, revisionOf(m.monitor), advanced
	if run.Tallied {
		m.counted, err = m.StatusAt(ctx, m.monitor)
		m.countedAt = m.revision
	}
	return err
}

func (d *Dashboard) pageIsOpen() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.lastRequest) < maxSilence
}

// pollCommands reads the rollback commands, while a page is open. Where NATS fails, poll says so.
func (d *Dashboard) pollCommands(ctx context.Context) time.Duration {
	if !d.pageIsOpen() {
		return 0
	}
	start := time.Now()
	for _, m := range d.migrations {
		d.mu.Lock()
		run := m.run
		d.mu.Unlock()
		if run == nil {
			continue
		}
		commands, err := engine.ReadCommands(ctx, m.Migration, run)
		if err != nil {
			return 0
		}
		d.mu.Lock()
		m.commands = commands
		d.mu.Unlock()
	}
	if strays, err := rollback.Strays(ctx, d.migrations[0].Migration); err == nil {
		d.mu.Lock()
		d.strays = strays
		d.mu.Unlock()
	}
	return min(time.Since(start), maxSilence/restFactor)
}

// rescan reads the items of the migrations that have changed, while a page is open.
func (d *Dashboard) rescan(ctx context.Context) (took time.Duration) {
	if !d.pageIsOpen() {
		return 0
	}
	for _, m := range d.migrations {
		start := time.Now()
		err := d.scan(ctx, m)
		d.mu.Lock()
		m.countErr = err
		d.mu.Unlock()
		if err == nil {
			took += time.Since(start)
		} else {
			// The scan may have waited a minute for NATS, which must not lead to nine minutes of rest.
			took += pollEvery
		}
	}
	return took
}

// scan counts the items where the run keeps no tally, and groups the failures.
func (d *Dashboard) scan(ctx context.Context, m *migration) (err error) {
	d.mu.Lock()
	at, counted, isCounted := m.revision, m.counted, m.countedAt == m.revision
	due := m.run != nil && m.groupedAt != at
	d.mu.Unlock()
	if !due {
		return nil
	}
	if !isCounted {
		counted, err = m.Status(ctx)
	}
	var failures []*engine.FailureGroup
	if err == nil && counted.Failed > 0 {
		failures, err = engine.GroupFailures(ctx, m.Migration)
	}
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// A poll may have taken newer counts from a tally meanwhile.
	if m.countedAt != m.revision {
		m.counted, m.countedAt = counted, at
	}
	m.failures, m.groupedAt = failures, at
	return nil
}
