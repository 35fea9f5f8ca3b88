package httpdest

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *destination) Trace(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error {
		endAll(jobs, connector.Result{Unsure: true})
		for _, j := range jobs {
			d.prepare(j)
		}
		doubtful := filter(jobs, func(j *job) bool { return d.normalization.whyUnsure(j.Match) != "" })
		if err := d.inGroups(ctx, jobs, 1, d.trace); err != nil {
			return err
		}
		// The records that were just found may have shown that the API keeps such values, so try those jobs again.
		return d.inGroups(ctx, filter(doubtful, func(j *job) bool { return j.result.Failure != nil && d.normalization.whyUnsure(j.Match) == "" }), 1, d.trace)
	})
}

// trace finds out what became of a create whose outcome an earlier process did not record.
func (d *destination) trace(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	doubt := createDoubt{cause: unrecorded()}
	if d.creator == nil {
		return d.failAmbiguous(j, doubt, "the definition has no create any more")
	}
	replays := d.replaysAlone() && d.repeatable(jobs)
	var s lookup
	var err error
	// Search first if that can be conclusive, since a replay creates the record if it was not there.
	if !replays || d.finder != nil && d.settings.Find.Consistent {
		s, err = d.lookUp(ctx, j)
		if err != nil || s.unfinished {
			return err
		}
	}
	if replays && s.key == nil && !s.absent {
		err = d.withFile(ctx, j, func() (err error) {
			s, err = d.replay(ctx, jobs, &doubt)
			return err
		})
		if d.fetcher != nil && j.uploaded == "" {
			// The file could not be had, and withFile has ended the job.
			return err
		}
		if err != nil || s.unfinished {
			return err
		}
	}
	switch {
	case s.key != nil:
		j.Key, j.result = s.key, connector.Result{Done: true, Record: overlay(s.key, d.asCreated(j, s))}
		j.adoptKeyTypes()
	case s.absent:
		j.result = connector.Result{Done: true, Absence: s.absence}
	case d.creator.batched && d.settings.Create.IdempotencyHeader != "":
		return d.failAmbiguous(j, doubt, "the token of a batch cannot be used for one record, and "+s.why)
	case !replays && d.replaysAlone():
		return d.failAmbiguous(j, doubt, "its token is older than create.idempotency_window or was sent under other settings, and "+s.why)
	default:
		return d.failAmbiguous(j, doubt, s.why)
	}
	return nil
}

// asCreated returns a record as its create left it. If the record was read later, a value that is not ours,
// normalised, may be someone's edit. Our value goes in its place, so that the engine finds the conflict.
func (d *destination) asCreated(j *job, s lookup) item.Object {
	if s.replayed || d.needsUpdate(j) {
		return s.record
	}
	record := overlay(nil, s.record)
	for name, ours := range j.Record {
		if stored, has := record[name]; has && !equalFolded(stored, ours) {
			record[name] = ours
		}
	}
	return record
}

// replay repeats a create under its token, and looks for the record if that shows nothing.
func (d *destination) replay(ctx context.Context, jobs []*job, doubt *createDoubt) (lookup, error) {
	j := jobs[0]
	p, err := d.sendCreate(ctx, jobs, true)
	j.result.Interrupted = p.interrupted
	if err != nil || p.result.Unfinished() {
		return lookup{unfinished: true}, err
	}
	if d.isTask(p.exchange) {
		return d.traceTask(ctx, j, p)
	}
	stored := d.creator.echo(p.reply)
	key := d.keyOf(j, stored, p.header.Get("Location"))
	switch {
	case p.status/100 == 2 && key != nil && namedKey(p.refusal) == nil:
		j.keepEcho(p.reply, stored)
		if d.owned || d.echoed(j) {
			return lookup{key: key, record: stored, replayed: true}, nil
		}
		read := j.newRead(key)
		err = d.read(ctx, []*job{read})
		j.result.Key = key
		return lookup{key: key, record: overlay(stored, read.result.Record)}, err
	case p.result.Done:
		doubt.cause = item.Fail(item.Rejected, "the reply to create has no key")
	case !p.unsure:
		return lookup{absent: true, absence: p.result.Absence}, nil
	default:
		doubt.cause, doubt.interrupted = p.result.Failure, p.interrupted
	}
	s, err := d.lookUp(ctx, j)
	s.absent = false
	return s, err
}
