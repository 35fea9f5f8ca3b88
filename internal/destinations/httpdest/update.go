package httpdest

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

// replaces reports whether an update must carry the whole record. A batch sent by POST
// may do either, so it is taken to work like the update of one record.
func (d *destination) replaces() bool {
	method := d.updater.Method
	return method == http.MethodPut || method == http.MethodPost && d.settings.Update.Method == http.MethodPut
}

// outgoing gives the fields that an update sends.
func (d *destination) outgoing(j *job) item.Object {
	switch {
	case d.replaces():
		return j.Merged()
	case !j.Restore && len(j.Unset)+len(j.Shrunk) == 0:
		return j.Record
	}
	patch := overlay(nil, j.Record)
	if j.deep || d.updater.Format == FormBody {
		cleared, _ := clearing(j.exact(), j.Current)
		maps.Copy(patch, cleared)
	}
	for _, name := range j.Unset {
		patch[name] = nil
	}
	return patch
}

// exact gives the fields in which the write is to leave no nested member that it lacks.
func (j *job) exact() item.Object {
	fields := maps.Clone(j.Record)
	maps.DeleteFunc(fields, func(name string, _ any) bool { return !j.Restore && !slices.Contains(j.Shrunk, name) })
	return fields
}

// clearing adds a null for each nested field that the stored record has and the wanted one lacks.
func clearing(wanted, stored item.Object) (patch item.Object, added bool) {
	patch = maps.Clone(wanted)
	for name, value := range wanted {
		inner, nested := value.(item.Object)
		has, _ := stored[name].(item.Object)
		if !nested {
			continue
		}
		inner, deeper := clearing(inner, has)
		added = added || deeper
		for field, leftover := range has {
			if _, kept := inner[field]; !kept && leftover != nil {
				inner[field], added = nil, true
			}
		}
		patch[name] = inner
	}
	return patch, added
}

// clearLeftovers writes again where the API merged nested objects, and so kept fields of ours in them.
func (d *destination) clearLeftovers(ctx context.Context, jobs []*job) error {
	again := only(jobs, func(j *job) bool {
		if (j.Restore || j.Shrunk != nil) && j.ok() && !d.replaces() && d.updater.Format != FormBody {
			_, j.deep = clearing(j.exact(), j.result.Record)
		}
		return j.deep
	})
	if len(again) == 0 {
		return nil
	}
	for _, j := range again {
		j.Current = j.result.Record
		j.end(connector.Result{Unsure: true})
	}
	return d.writeAndLearn(ctx, again, d.update)
}

func (d *destination) update(ctx context.Context, jobs []*job) error {
	if d.updater.batched {
		return d.updateBatch(ctx, jobs)
	}
	j := jobs[0]
	err := d.updateOne(ctx, d.updater, jobs)
	if err == nil && j.missing && j.Current == nil && d.putter != nil {
		return d.updateOne(ctx, d.putter, jobs)
	}
	return err
}

// input gives what `body` gets for some fields, or what is sent where there is no `body`.
func (d *destination) input(o *operation, key, fields item.Object) item.Object {
	// A URL that does not name the record leaves that to the body.
	if o.Body != nil || len(o.url.Fields()) < len(d.url.Fields()) {
		return overlay(fields, key)
	}
	return fields
}

// updateRequest also lists the fields that it sends back although `record` drops them.
func (d *destination) updateRequest(o *operation, j *job) (r httpclient.Request, kept []string, err error) {
	body, err := o.bodyOf(d.input(o, j.Key, d.outgoing(j)))
	if err != nil {
		return r, nil, err
	}
	if d.mayDrop(j) {
		// A `body` that cannot take the stored record shows no place for its fields.
		unchanged, _ := o.bodyOf(d.input(o, j.Key, j.Current))
		if body, kept, err = d.keepDropped(j, body, unchanged); err != nil {
			return r, nil, err
		}
	}
	if r, err = o.at(j.Key); err == nil {
		err = o.setBody(&r, body)
	}
	return r, kept, err
}

func (d *destination) mayDrop(j *job) bool { return j.raw != nil && d.reader.Record != nil }

func (d *destination) updateOne(ctx context.Context, o *operation, jobs []*job) error {
	j := jobs[0]
	tag, expectsNone := d.takeTag(o, j), d.expectsNone(o, j)
	fresh := d.refresherFor(jobs, tag != "")
	var answer reply
	var refusal error
	var kept []string
	result, err := d.try(ctx, "write", jobs, func(attempt context.Context) (err error) {
		answer, refusal = reply{}, nil
		if err := fresh.refresh(ctx); err != nil {
			return err
		}
		var request httpclient.Request
		if request, kept, err = d.updateRequest(o, j); err != nil {
			return err
		}
		if tag != "" {
			setHeader(&request, "If-Match", tag)
		} else if expectsNone {
			setHeader(&request, "If-None-Match", "*")
		}
		answer, refusal = d.call(attempt, request)
		fresh.attempted(refusal, false)
		return classify(refusal)
	})
	j.end(result)
	j.missing, j.result.Absence = gone(refusal), cmp.Or(absenceOf(answer, refusal, j.Key), fresh.absence)
	if j.ok() && !d.owned {
		j.result.Record = o.echo(answer)
		j.heard(answer, j.result.Record)
	}
	switch status := statusOf(refusal); {
	case err != nil:
	case expectsNone && d.noneMatch.weigh(result, answer):
		return d.afterNoneMatch(ctx, j, func() error { return d.updateOne(ctx, o, jobs) })
	case tag != "" && status == http.StatusPreconditionFailed:
		return d.outdated(ctx, j, j.landedIn)
	case kept != nil && (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity):
		j.fail(item.Fail(item.Rejected, "%v. The request also had %s, which `record` drops and a PUT would erase; "+
			"if the API does not take that, drop it in `body` and not in `record`", refusal, item.Shorten(strings.Join(kept, ", "), 200)))
	}
	return err
}

// updateRecords gives the records of a batch of updates.
func (d *destination) updateRecords(jobs []*job) (records []any, err error) {
	records = make([]any, len(jobs))
	for i, j := range jobs {
		records[i] = overlay(d.outgoing(j), j.Key)
		if !d.mayDrop(j) {
			continue
		}
		if records[i], _, err = d.keepDropped(j, records[i], j.Current); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (d *destination) updateBatch(ctx context.Context, jobs []*job) error {
	o, fresh := d.updater, d.refresherFor(jobs, false)
	var records []any
	x, err := d.exchangeWith(ctx, "write", o, jobs, func(previous error) (_ []any, err error) {
		fresh.attempted(previous, len(jobs) > 1)
		if err = fresh.refresh(ctx); err == nil {
			records, err = d.updateRecords(jobs)
		}
		return records, err
	})
	fresh.attempted(x.refusal, len(jobs) > 1)
	switch {
	case err == nil && x.divisible(jobs):
		return bisect(ctx, jobs, d.updateBatch)
	case !x.result.Done || x.silent(o):
		jobs[0].missing = gone(x.refusal) && len(jobs) == 1
		x.result.Absence = cmp.Or(x.result.Absence, fresh.absence)
		endAll(jobs, x.result)
		return err
	}
	answers := d.pair(o, x.reply, jobs, records)
	for _, j := range jobs {
		switch a, answered := answers.of[j]; {
		case !answered:
			j.doubt(answers.unanswered(o))
		case a.refusal != "":
			j.fail(item.Fail(item.Rejected, "%s: %s", o.name, a.refusal))
			j.missing = notFound.MatchString(a.refusal)
		default:
			j.succeed(a.record)
			j.heard(x.reply, a.record)
		}
	}
	return nil
}
