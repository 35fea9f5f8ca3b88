package httpdest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/connector"
)

// A fatalError holds an error that stops the run, so that other batches do not write while it stops.
type fatalError struct{ latest atomic.Pointer[timedError] }

type timedError struct {
	err error
	at  time.Time
}

func (f *fatalError) set(err error) error {
	f.latest.Store(&timedError{err, time.Now()})
	return err
}

// get returns the error for ten seconds, by when the run has stopped. A later run may find the API fixed.
func (f *fatalError) get() error {
	if latest := f.latest.Load(); latest != nil && time.Since(latest.at) < 10*time.Second {
		return latest.err
	}
	return nil
}

func (d *destination) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error {
		// Current comes from a read, so reads work.
		if slices.ContainsFunc(jobs, func(j *job) bool { return j.Current != nil }) {
			d.visible.Store(true)
		}
		for _, j := range jobs {
			d.prepare(j)
			j.hasFollowers = len(jobs) > 1
			j.fail(d.unsendable(j))
		}
		runs := d.runsOf(filter(jobs, func(j *job) bool { return j.result.Failure == nil }))
		err := d.pool.Times(ctx, len(runs), func(ctx context.Context, i int) error { return d.write(ctx, runs[i]) })
		for _, j := range jobs {
			d.noteReceipt(j)
		}
		return err
	})
}

// runsOf splits jobs into runs that are written one after another. At a concurrency of 1 each run
// is one request, so that all keep their order. Otherwise there is one run.
func (d *destination) runsOf(jobs []*job) (runs [][]*job) {
	if d.traits.Concurrency > 1 {
		return [][]*job{jobs}
	}
	for _, j := range jobs {
		if last := len(runs) - 1; last >= 0 && d.joinsRun(runs[last], j) {
			runs[last] = append(runs[last], j)
		} else {
			runs = append(runs, []*job{j})
		}
	}
	return runs
}

func (d *destination) joinsRun(run []*job, j *job) bool {
	first := run[0]
	switch {
	case d.isNew(first) != d.isNew(j):
		return false
	case !d.isNew(j):
		return len(run) < d.updater.size
	case d.isResent(first) || d.isResent(j):
		// Only a later create can show that the first is safe to send again; see checkResent.
		return d.isResent(first) && d.isResent(j) && d.mayBeStored(first, true)
	}
	named := func(j *job) bool { return j.Key != nil || pick(j.Record, d.match) != nil }
	return len(run) < d.creator.size && named(first) && named(j) && (first.Key == nil) == (j.Key == nil)
}

func (d *destination) write(ctx context.Context, jobs []*job) error {
	creates, updates := filter(jobs, d.isNew), filter(jobs, func(j *job) bool { return !d.isNew(j) })
	err := d.updateAll(ctx, updates)
	for _, j := range updates {
		d.checkMoved(j)
	}
	if err != nil {
		return err
	}
	if d.owned && d.creator != nil {
		// A record that was never read may be tracked and yet not exist.
		creates = append(creates, filter(jobs, func(j *job) bool { return j.missing && d.bringsKey(j) })...)
	}
	return d.createAll(ctx, creates)
}

// isNew reports whether a job needs `create`. Owned records are not read, so there tracking decides.
func (d *destination) isNew(j *job) bool {
	return d.creator != nil && (j.Key == nil || j.Current == nil && (!d.owned || !j.Tracked))
}

func (d *destination) updateAll(ctx context.Context, jobs []*job) (err error) {
	// A whole batch must not be overwritten before a read has shown that it can see records.
	for d.updater.batched && len(jobs) > 0 && !d.readsWork() && ctx.Err() == nil {
		if err := d.writeAndReadBack(ctx, jobs[:1], d.update); err != nil {
			return err
		}
		jobs = jobs[1:]
	}
	return d.inGroups(ctx, jobs, d.updater.size, func(ctx context.Context, group []*job) error {
		if err := d.writeAndReadBack(ctx, group, d.update); err != nil {
			return err
		}
		return d.clearLeftovers(ctx, group)
	})
}

func (d *destination) createAll(ctx context.Context, jobs []*job) error {
	if len(jobs) == 0 {
		return nil
	}
	for _, j := range jobs {
		j.Match = pick(j.Record, d.match)
		j.end(connector.Result{})
	}
	unnamed := func(j *job) bool { return j.Key == nil && j.Match == nil }
	if d.creator.batched && len(d.match) == 0 && slices.ContainsFunc(jobs, unnamed) {
		return errors.New("batch.create cannot tell which new key is whose, as replies may come in any order; set `match` to fields that tell records apart")
	}
	onlyBatchToken := d.creator.batched && d.settings.Create.IdempotencyHeader != "" && !d.traits.Traceable
	if onlyBatchToken && !d.keys.warned.Swap(true) {
		slog.Warn("the token of a batch does not outlive the process: after a kill, the creates in flight may be ambiguous; a consistent find settles them")
	}
	jobs, err := d.createFirstRecords(ctx, jobs)
	if err != nil {
		return err
	}
	// A record with no key and no match values cannot be found in a batch reply, so it goes alone.
	alone, grouped := filter(jobs, unnamed), filter(jobs, func(j *job) bool { return !unnamed(j) })
	if err := d.inGroups(ctx, alone, 1, d.createGroup); err != nil {
		return err
	}
	return d.inGroups(ctx, grouped, d.creator.size, d.createGroup)
}

func (d *destination) createGroup(ctx context.Context, jobs []*job) error {
	// A create with a file is never batched.
	return d.withFile(ctx, jobs[0], func() error {
		err := d.writeAndReadBack(ctx, jobs, func(ctx context.Context, jobs []*job) error { return d.create(ctx, jobs, 0) })
		made := filter(jobs, (*job).ok)
		for _, j := range made {
			j.adoptKeyTypes()
			d.keys.latest.Store(&witness{j.Key, pick(overlay(j.Record, j.result.Record), d.match)})
		}
		return d.thenUpdate(ctx, filter(made, d.needsUpdate), err)
	})
}

// needsUpdate reports whether an update follows a job's create.
func (d *destination) needsUpdate(j *job) bool {
	return d.settings.Create.ThenUpdate || d.updater.Format != RawBody && len(d.leftOut(d.creator, j)) > 0
}

// thenUpdate updates records that were just made. After an error it sends nothing, and leaves them unsure.
func (d *destination) thenUpdate(ctx context.Context, made []*job, err error) error {
	if len(made) == 0 {
		return err
	}
	for _, j := range made {
		j.Upload = false
		if !d.owned {
			j.Current = j.result.Record
		}
		j.end(connector.Result{Unsure: true})
	}
	if err == nil {
		err = d.updateAll(ctx, made)
	}
	if waiting := filter(made, (*job).accepted); err == nil && len(waiting) > 0 {
		// To the engine this is still the create, so it cannot wait for the update's task.
		err = d.await(ctx, waiting)
		if err == nil && !d.owned {
			err = d.readBack(ctx, filter(waiting, (*job).ok))
		}
	}
	for _, j := range made {
		if d.owned {
			j.result.Record = overlay(j.Record, j.Key)
		} else if !j.ok() {
			// Report what the create stored, so that the next run does not mistake it for someone's edit.
			j.result.Record = j.Current
		}
	}
	return err
}
