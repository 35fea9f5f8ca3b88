package ui

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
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

	// The rest is guarded by Dashboard.mu. run is nil until the first poll, and tally until the first count.
	run      *kv.Run
	revision revision
	tally    *tally
	// countErr is why the last count failed.
	countErr error
	job      *job
	planned  *plan
}

// A revision changes whenever a migration's run does, or one of its batches.
type revision struct {
	run    string
	latest kv.Revision
}

func revisionOf(monitor *kv.Monitor) revision { return revision{monitor.Run.ID, monitor.Revision()} }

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
			err = d.pollRun(ctx, m)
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

func (d *Dashboard) pollRun(ctx context.Context, m *migration) error {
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

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.run == nil:
	case m.run.ID == run.ID:
		d.throughput.processed += max(run.Counts.Processed()-m.run.Counts.Processed(), 0)
	default:
		d.throughput.processed += run.Counts.Processed()
	}
	m.run, m.revision = run, revisionOf(m.monitor)
	return nil
}

// recount counts the items of the migrations that have changed, while a page is open.
func (d *Dashboard) recount(ctx context.Context) (took time.Duration) {
	for _, m := range d.migrations {
		d.mu.Lock()
		at := m.revision
		pageIsOpen := time.Since(d.lastRequest) < maxSilence
		due := pageIsOpen && m.run != nil && m.stale()
		d.mu.Unlock()
		if !due {
			continue
		}
		start := time.Now()
		counted, err := m.count(ctx)
		d.mu.Lock()
		m.countErr = err
		if err == nil {
			counted.revision, m.tally = at, counted
			took += time.Since(start)
		} else {
			// The count may have waited a minute for NATS, which must not lead to nine minutes of rest.
			took += pollEvery
		}
		d.mu.Unlock()
	}
	return took
}

// stale reports whether the tally is from before the latest change.
func (m *migration) stale() bool { return m.tally == nil || m.tally.revision != m.revision }

const (
	chartSpan = 5 * time.Minute
	// Items are counted a batch at a time, so a rate over less than this would only show spikes.
	smoothing = 5 * time.Second
)

// throughput keeps the recent rate at which items were processed, over all migrations.
type throughput struct {
	processed int
	samples   []sample
}

type sample struct {
	At        time.Time `json:"at"`
	Rate      float64   `json:"rate"`
	processed int
}

// addSample adds a point to the chart, at most one a second.
func (t *throughput) addSample(now time.Time) {
	next := sample{At: now, processed: t.processed}
	for _, earlier := range slices.Backward(t.samples) {
		age := now.Sub(earlier.At)
		if age < time.Second {
			return
		}
		next.Rate = float64(t.processed-earlier.processed) / age.Seconds()
		if age >= smoothing {
			break
		}
	}
	t.samples = append(slices.DeleteFunc(t.samples, func(s sample) bool { return now.Sub(s.At) > chartSpan }), next)
}
