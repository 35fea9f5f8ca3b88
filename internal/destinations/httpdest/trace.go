package httpdest

import (
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *destination) Trace(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return serve(requests, func(jobs []*job) error {
		endAll(jobs, connector.Result{Unsure: true})
		doubtful := only(jobs, func(j *job) bool { return d.spellings.doubt(j.Match) != "" })
		if err := d.inGroups(ctx, jobs, 1, d.trace); err != nil {
			return err
		}
		// The records that were found may have shown that the API keeps values like those of the others.
		return d.inGroups(ctx, only(doubtful, func(j *job) bool { return j.result.Failure != nil && d.spellings.doubt(j.Match) == "" }), 1, d.trace)
	})
}

func (d *destination) trace(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	doubt := uncertainty{cause: unrecorded()}
	if d.creator == nil {
		return d.giveUp(j, doubt, "the definition has no create any more")
	}
	replays := d.replaysAlone() && d.repeatable(jobs)
	var s sighting
	var err error
	// Looking comes first where it can settle the matter, since a repeat makes a record that was not there.
	if !replays || d.finder != nil && d.settings.Find.Consistent {
		if s, err = d.look(ctx, j); err != nil || s.unfinished {
			return err
		}
	}
	if replays && s.key == nil && !s.absent {
		if s, err = d.replay(ctx, jobs, &doubt); err != nil || s.unfinished {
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
		return d.giveUp(j, doubt, "the token of a batch cannot be used for one record, and "+s.why)
	case !replays && d.replaysAlone():
		return d.giveUp(j, doubt, "its token is older than create.idempotency_window or was sent under other settings, and "+s.why)
	default:
		return d.giveUp(j, doubt, s.why)
	}
	return nil
}

// asCreated gives a record as its create left it. In one that was read since, a value that is
// not ours in another spelling may be someone's edit, and is left to be found as a conflict.
func (d *destination) asCreated(j *job, s sighting) item.Object {
	if s.replayed || d.settings.Create.ThenUpdate {
		return s.record
	}
	record := overlay(nil, s.record)
	for name, ours := range j.Record {
		if stored, has := record[name]; has && !respells(stored, ours) {
			record[name] = ours
		}
	}
	return record
}

// replay repeats a create under its token, and looks for the record if that shows nothing.
func (d *destination) replay(ctx context.Context, jobs []*job, doubt *uncertainty) (sighting, error) {
	j := jobs[0]
	p, err := d.post(ctx, jobs, true)
	if j.result.Interrupted = p.cutOff; err != nil || p.result.Unfinished() {
		return sighting{unfinished: true}, err
	}
	stored := d.creator.echo(p.reply)
	key := d.keyOf(j, stored, p.header.Get("Location"))
	switch {
	case p.status/100 == 2 && key != nil:
		j.heard(p.reply, stored)
		if d.owned || d.echoed(j) {
			return sighting{key: key, record: stored, replayed: true}, nil
		}
		read := j.lookup(key)
		err = d.read(ctx, []*job{read})
		j.result.Key = key
		return sighting{key: key, record: overlay(stored, read.result.Record)}, err
	case p.result.Done:
		doubt.cause = item.Fail(item.Rejected, "the reply to create has no key")
	case !p.unsure:
		return sighting{absent: true, absence: p.result.Absence}, nil
	default:
		doubt.cause, doubt.cutOff = p.result.Failure, p.cutOff
	}
	s, err := d.look(ctx, j)
	s.absent = false
	return s, err
}
