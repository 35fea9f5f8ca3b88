package httpdest

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *destination) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return serve(requests, func(jobs []*job) error {
		keyed := only(jobs, func(j *job) bool { return j.Key != nil })
		if err := d.read(ctx, keyed); err != nil {
			return err
		}
		for _, j := range keyed {
			d.keepTag(j.Key, j)
			d.spellings.saw(d.match, nil, j.result.Record)
			// A witness, which comes as Failing, may be a record under a key that the API assigned.
			if j.Tracked && !j.FailedBefore && j.result.Record != nil {
				d.keys.tracked.Store(true)
			}
		}
		return d.inGroups(ctx, only(jobs, func(j *job) bool { return j.Key == nil }), 1, d.adopt)
	})
}

// read gets records by their keys.
func (d *destination) read(ctx context.Context, jobs []*job) error {
	if d.reader.batched {
		return d.inGroups(ctx, jobs, d.reader.size, d.readDistinct)
	}
	return d.inGroups(ctx, jobs, 1, d.readOne)
}

func (d *destination) readOne(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	var found entry
	var absence string
	result, err := d.try(ctx, "read", jobs, func(ctx context.Context) error {
		request, err := d.reader.request(j.Key, j.Key, nil)
		if err != nil {
			return err
		}
		reply, err := d.call(ctx, request)
		switch {
		case gone(err):
			absence = absenceOf(reply, err, j.Key)
			return nil
		case unsupported(err):
			return fmt.Errorf("%w. Records are read first so that they can be restored; %s", err, ownedRemedy)
		case err != nil:
			return classify(err)
		}
		if found, err = d.recordAt(j.Key, reply); err != nil {
			return deny(item.Rejected, "the reply to a %s of %s %v, so the record cannot be saved for undo; check url, or %s",
				request.Method, item.Preview(j.Key), err, ownedRemedy)
		}
		j.etag = reply.header.Get("Etag")
		return nil
	})
	result.Record, result.Raw, result.Absence = found.record, d.rawOf(found.raw), absence
	result.Unsure, result.Interrupted = false, false
	j.end(result)
	return err
}

// recordAt picks the record with a key from a reply. Its error continues "the reply …".
func (d *destination) recordAt(key item.Object, r reply) (entry, error) {
	entries, err := d.reader.records(r, false, nil)
	for _, e := range entries {
		switch {
		case d.reader.Items == nil || e.record != nil && shows(e.record, key):
			return e, nil
		case e.record != nil && pick(e.record, d.traits.Key) == nil:
			return entry{}, errors.New("lists a record with no key")
		}
	}
	if err == nil && d.reader.Items != nil && d.reader.hasNextPage(r, len(entries)) {
		err = errors.New("is only the first of several pages")
	}
	return entry{}, err
}

// rawOf gives a Result's Raw, which is kept only where there is a view.
func (d *destination) rawOf(raw any) any {
	if d.traits.View == "" {
		return nil
	}
	return raw
}

// readBatch takes a record for absent only once a reply has nothing else to give. An API
// that caps its replies would otherwise have records overwritten that were never saved.
func (d *destination) readBatch(ctx context.Context, jobs []*job) error {
	o, keys := d.reader, keysOf(jobs)
	x, err := d.exchange(ctx, "read", o, jobs, keys)
	switch {
	case err != nil:
		return err
	case gone(x.refusal) && !calledMissing(x.refusal):
		return fmt.Errorf("%w; check %s.url. If that is how the API says that a record is absent, call it \"missing\" in `outcome`", x.refusal, o.name)
	case x.divisible(jobs):
		return inHalves(ctx, jobs, d.readBatch)
	case gone(x.refusal):
		jobs[0].end(connector.Result{Done: true, Absence: x.result.Absence})
		return nil
	case !x.result.Done:
		x.result.Unsure, x.result.Interrupted = false, false
		endAll(jobs, x.result)
		return nil
	}
	answers := d.pair(o, x.reply, jobs, keys)
	if answers.fault != nil {
		return fmt.Errorf("the reply to %s %w, so records cannot be saved for undo", o.name, answers.fault)
	}
	var left []*job
	for _, j := range jobs {
		switch a, answered := answers.of[j]; {
		case !answered:
			left = append(left, j)
		case a.refusal == "":
			j.end(connector.Result{Done: true, Record: a.record, Raw: d.rawOf(a.entry)})
		case notFound.MatchString(a.refusal):
			j.succeed(nil)
		default:
			j.fail(item.Fail(item.Rejected, "%s: %s", o.name, a.refusal))
		}
	}
	switch {
	case len(left) > 0 && len(left) < len(jobs):
		return d.readBatch(ctx, left)
	case answers.strays > 0:
		endAll(left, connector.Result{Failure: item.Fail(item.Rejected,
			"%s gave records that were not asked for; check its url and body, and that `record` gives the key", o.name)})
	case answers.complaint != "" && !notFound.MatchString(answers.complaint):
		endAll(left, connector.Result{Failure: item.Fail(item.Unavailable, "%s: %s", o.name, answers.complaint)})
	default:
		endAll(left, connector.Result{Done: true})
	}
	return nil
}
