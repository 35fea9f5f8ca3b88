package httpdest

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *destination) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error {
		keyed := filter(jobs, func(j *job) bool { return j.Key != nil })
		if err := d.read(ctx, keyed); err != nil {
			return err
		}
		for _, j := range keyed {
			d.keepTag(j.Key, j)
			if d.settings.Await != nil && j.result.Record != nil {
				// The engine reads back what a task has written.
				d.visible.Store(true)
			}
			d.normalization.observe(d.match, nil, j.result.Record)
			// The engine's witness is read with FailedBefore set, and may be under a key that the API assigned.
			if j.Tracked && !j.FailedBefore && j.result.Record != nil {
				d.keys.tracked.Store(true)
			}
		}
		return d.inGroups(ctx, filter(jobs, func(j *job) bool { return j.Key == nil }), 1, d.readByMatch)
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
	build := func() (httpclient.Request, error) { return d.reader.request(j.Key, j.Key, nil) }
	sent, err := d.send(ctx, "read", jobs, build, func(reply reply, err error) error {
		switch {
		case gone(err):
			return nil
		case unsupported(err):
			return fmt.Errorf("%w. Records are read first so that they can be restored; %s", err, ownedRemedy)
		case err != nil:
			return classify(err)
		}
		found, err = d.recordAt(j.Key, reply)
		if err != nil {
			return deny(item.Rejected, "the reply to a %s of %s %v, so the record cannot be saved for undo; check url, or %s",
				d.reader.Method, item.Preview(j.Key), err, ownedRemedy)
		}
		j.etag = reply.header.Get("Etag")
		return nil
	})
	sent.result.Record, sent.result.Raw = found.record, d.rawOf(found.raw)
	j.end(sent.result)
	return err
}

// recordAt picks the record with a key from a reply. Its error continues "the reply …".
func (d *destination) recordAt(key item.Object, r reply) (entry, error) {
	entries, err := d.reader.records(r, false, nil)
	for _, e := range entries {
		switch {
		case d.reader.Items == nil || e.record != nil && hasValues(e.record, key):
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

// rawOf returns a Result's Raw, which is kept only if the destination has a view.
func (d *destination) rawOf(raw any) any {
	if d.traits.View == "" {
		return nil
	}
	return raw
}

// readDistinct reads a batch with each key only once, since answers are matched to jobs by key.
// The engine may ask for its witness several times in one batch.
func (d *destination) readDistinct(ctx context.Context, jobs []*job) error {
	first := make(map[string]*job, len(jobs))
	var distinct []*job
	for _, j := range jobs {
		if name := joinFields(j.Key, d.traits.Key); first[name] == nil {
			first[name] = j
			distinct = append(distinct, j)
		}
	}
	err := d.readBatch(ctx, distinct)
	for _, j := range jobs {
		j.result = first[joinFields(j.Key, d.traits.Key)].result
	}
	return err
}

// readBatch asks again for the records that a reply leaves out, and calls them absent only if a reply
// has none of them. Otherwise an API that caps its replies would have unsaved records overwritten.
func (d *destination) readBatch(ctx context.Context, jobs []*job) error {
	o, keys := d.reader, keysOf(jobs)
	sent, err := d.sendKeys(ctx, "read", o, jobs, keys)
	switch {
	case err != nil:
		return err
	case gone(sent.refusal) && !calledMissing(sent.refusal):
		return fmt.Errorf("%w; check %s.url. If that is how the API says that a record is absent, call it \"missing\" in `outcome`", sent.refusal, o.name)
	case sent.maySplit(jobs):
		return inHalves(ctx, jobs, d.readBatch)
	case gone(sent.refusal):
		jobs[0].end(connector.Result{Done: true, Absence: sent.result.Absence})
		return nil
	case !sent.result.Done:
		endAll(jobs, sent.result)
		return nil
	}
	answers := d.matchAnswers(o, sent.reply, jobs, keys)
	if answers.unreadable != nil {
		return fmt.Errorf("the reply to %s %w, so records cannot be saved for undo", o.name, answers.unreadable)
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
	case answers.unmatched > 0:
		endAll(left, connector.Result{Failure: item.Fail(item.Rejected,
			"%s gave records that were not asked for; check its url and body, and that `record` gives the key", o.name)})
	case answers.otherError != "" && !notFound.MatchString(answers.otherError):
		endAll(left, connector.Result{Failure: item.Fail(item.Unavailable, "%s: %s", o.name, answers.otherError)})
	default:
		endAll(left, connector.Result{Done: true})
	}
	return nil
}
