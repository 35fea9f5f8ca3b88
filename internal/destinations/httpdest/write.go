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

// A verdict is a finding that stops the run, and keeps other batches from writing meanwhile.
type verdict struct{ latest atomic.Pointer[finding] }

type finding struct {
	err error
	at  time.Time
}

func (v *verdict) pass(err error) error {
	v.latest.Store(&finding{err, time.Now()})
	return err
}

// standing holds while the run stops. A later run may find the API mended.
func (v *verdict) standing() error {
	if f := v.latest.Load(); f != nil && time.Since(f.at) < 10*time.Second {
		return f.err
	}
	return nil
}

func (d *destination) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return serve(requests, func(jobs []*job) error {
		if slices.ContainsFunc(jobs, func(j *job) bool { return j.Current != nil }) {
			d.checks.visible.Store(true)
		}
		creates := only(jobs, d.isNew)
		if err := d.updateAll(ctx, only(jobs, func(j *job) bool { return !d.isNew(j) })); err != nil {
			return err
		}
		if d.owned && d.creator != nil {
			// A record that was never read may be tracked and yet not exist.
			creates = append(creates, only(jobs, func(j *job) bool { return j.missing && d.bringsKey(j) })...)
		}
		return d.createAll(ctx, creates)
	})
}

func (d *destination) isNew(j *job) bool {
	return d.creator != nil && (j.Key == nil || j.Current == nil && (!d.owned || !j.Tracked))
}

func (d *destination) updateAll(ctx context.Context, jobs []*job) (err error) {
	// A whole batch must not be overwritten before a read has shown that it can see records.
	for ; d.updater.batched && len(jobs) > 0 && !d.sighted() && ctx.Err() == nil; jobs = jobs[1:] {
		if err := d.writeAndLearn(ctx, jobs[:1], d.update); err != nil {
			return err
		}
	}
	return d.inGroups(ctx, jobs, d.updater.size, func(ctx context.Context, group []*job) error {
		if err := d.writeAndLearn(ctx, group, d.update); err != nil {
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
	if d.creator.batched && d.settings.Create.IdempotencyHeader != "" && !d.traits.Traceable && !d.keys.warned.Swap(true) {
		slog.Warn("the token of a batch does not outlive the process: after a kill, the creates in flight may be ambiguous; a consistent find settles them")
	}
	jobs, err := d.pioneers(ctx, jobs)
	if err != nil {
		return err
	}
	// Only a request of its own tells the key of a record that has no match values.
	alone, grouped := only(jobs, unnamed), only(jobs, func(j *job) bool { return !unnamed(j) })
	if err := d.inGroups(ctx, alone, 1, d.createGroup); err != nil {
		return err
	}
	return d.inGroups(ctx, grouped, d.creator.size, d.createGroup)
}

func (d *destination) createGroup(ctx context.Context, jobs []*job) error {
	err := d.writeAndLearn(ctx, jobs, func(ctx context.Context, jobs []*job) error { return d.create(ctx, jobs, 0) })
	made := only(jobs, (*job).ok)
	for _, j := range made {
		j.adoptKeyTypes()
		d.keys.latest.Store(&witness{j.Key, pick(overlay(j.Record, j.result.Record), d.match)})
	}
	if !d.settings.Create.ThenUpdate {
		return err
	}
	for _, j := range made {
		if !d.owned {
			j.Current = j.result.Record
		}
		j.end(connector.Result{Unsure: true})
	}
	if err == nil {
		err = d.updateAll(ctx, made)
	}
	for _, j := range made {
		if d.owned {
			j.result.Record = overlay(j.Record, j.Key)
		} else if !j.ok() {
			// What the create stored must not pass for someone's edit in the next run.
			j.result.Record = j.Current
		}
	}
	return err
}
