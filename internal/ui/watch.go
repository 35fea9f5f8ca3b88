package ui

import (
	"context"
	"fmt"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	pollEvery = 500 * time.Millisecond
	// restFactor keeps each kind of polling to a tenth of the time, however large the migrations.
	restFactor = 9
	// silence is how long NATS may not answer, or no page ask, before it counts as gone.
	silence = 5 * time.Second
)

// A migration is one that the dashboard follows.
type migration struct {
	*coord.Migration
	// unreachable says why the destinations cannot be used from here.
	unreachable error
	// ledger belongs to the goroutine that looks.
	ledger *kv.Monitor

	// The rest is guarded by Dashboard.mu. run is nil until the first look, and tally until the first count.
	run      *kv.Run
	revision revision
	tally    *tally
	// uncounted is why the last count failed.
	uncounted error
	job       *job
	planned   *plan
}

// A revision changes whenever a migration's run does, or one of its batches.
type revision struct {
	run    string
	latest kv.Revision
}

func revisionOf(ledger *kv.Monitor) revision {
	return revision{ledger.Run.ID, ledger.Revision()}
}

// repeat works until ctx ends, and rests for longer the longer the work took.
func repeat(ctx context.Context, least time.Duration, work func(context.Context) (took time.Duration)) {
	for retry.Sleep(ctx, max(least, restFactor*work(ctx))) == nil {
		continue
	}
}

// look reads what has changed in each run, which costs nothing for each item.
func (d *Dashboard) look(ctx context.Context) time.Duration {
	start := time.Now()
	replicas, err := d.Node.Heartbeat.Replicas(ctx)
	for _, m := range d.migrations {
		if err == nil {
			err = d.follow(ctx, m)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.problem = err; err == nil {
		d.replicas, d.looked = replicas, time.Now()
		d.flow.sample(d.looked)
	}
	// A long look was a wait for NATS, which needs no rest.
	return min(time.Since(start), silence/2/restFactor)
}

func (d *Dashboard) follow(ctx context.Context, m *migration) error {
	latest, err := m.Store.Run(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	if m.ledger == nil || m.ledger.Run.ID != latest.ID {
		m.ledger = m.Store.Monitor(latest)
	}
	if err := m.ledger.Sync(ctx); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	run := m.ledger.Summed()

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.run == nil:
	case m.run.ID == run.ID:
		d.flow.settled += max(run.Counts.Processed()-m.run.Counts.Processed(), 0)
	default:
		d.flow.settled += run.Counts.Processed()
	}
	m.run, m.revision = run, revisionOf(m.ledger)
	return nil
}

// recount counts the items of the migrations that have changed, while a page is open.
func (d *Dashboard) recount(ctx context.Context) (took time.Duration) {
	for _, m := range d.migrations {
		d.mu.Lock()
		at, due := m.revision, m.run != nil && m.stale() && time.Since(d.asked) < silence
		d.mu.Unlock()
		if !due {
			continue
		}
		start := time.Now()
		counted, err := d.count(ctx, m)
		d.mu.Lock()
		if m.uncounted = err; err == nil {
			counted.revision, m.tally = at, counted
			took += time.Since(start)
		} else {
			// A minute's wait for NATS must not earn nine of rest.
			took += pollEvery
		}
		d.mu.Unlock()
	}
	return took
}

func (m *migration) stale() bool { return m.tally == nil || m.tally.revision != m.revision }
