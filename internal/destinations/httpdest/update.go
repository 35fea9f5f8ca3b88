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

// outgoing returns the fields that an update sends.
func (d *destination) outgoing(j *job) item.Object {
	switch {
	case d.replaces():
		return j.Merged()
	case !j.Restore && len(j.Unset)+len(j.Shrunk) == 0:
		return j.Record
	}
	patch := overlay(nil, j.Record)
	if j.clearsNested || d.updater.Format.isForm() {
		cleared, _ := withNulls(j.exactFields(), j.Current)
		maps.Copy(patch, cleared)
	}
	for _, name := range j.Unset {
		patch[name] = nil
	}
	return patch
}

// exactFields returns the fields that must be stored exactly as sent, with no nested member left from before.
func (j *job) exactFields() item.Object {
	fields := maps.Clone(j.Record)
	maps.DeleteFunc(fields, func(name string, _ any) bool { return !j.Restore && !slices.Contains(j.Shrunk, name) })
	return fields
}

// withNulls adds a null for each nested field that the stored record has and the wanted one lacks.
func withNulls(wanted, stored item.Object) (patch item.Object, added bool) {
	patch = maps.Clone(wanted)
	for name, value := range wanted {
		inner, nested := value.(item.Object)
		has, _ := stored[name].(item.Object)
		if !nested {
			continue
		}
		inner, deeper := withNulls(inner, has)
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
	if d.replaces() || d.updater.Format.isForm() || d.updater.Format == RawBody {
		return nil
	}
	for _, j := range jobs {
		if j.ok() && (j.Restore || j.Shrunk != nil) {
			_, j.clearsNested = withNulls(j.exactFields(), j.result.Record)
		}
	}
	again := filter(jobs, func(j *job) bool { return j.clearsNested })
	if len(again) == 0 {
		return nil
	}
	for _, j := range again {
		j.Current = j.result.Record
		j.end(connector.Result{Unsure: true})
	}
	return d.writeAndReadBack(ctx, again, d.update)
}

func (d *destination) update(ctx context.Context, jobs []*job) error {
	if d.updater.batched {
		return d.updateBatch(ctx, jobs)
	}
	if d.sendsFile(jobs[0]) {
		return d.withFile(ctx, jobs[0], func() error { return d.updateOrPut(ctx, jobs) })
	}
	return d.updateOrPut(ctx, jobs)
}

func (d *destination) updateOrPut(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	err := d.updateOne(ctx, d.updater, jobs)
	if err == nil && j.missing && j.Current == nil && d.putter != nil {
		// This makes the record, so it needs the file.
		j.Upload = true
		return d.withFile(ctx, j, func() error { return d.updateOne(ctx, d.putter, jobs) })
	}
	return err
}

// namesRecord reports whether an operation's URL holds the whole key.
func (d *destination) namesRecord(o *operation) bool {
	return o.URL == d.settings.URL || len(o.url.Fields()) >= len(d.url.Fields())
}

// input returns what `body` gets for some fields, or what is sent if there is no `body`.
func (d *destination) input(o *operation, key, fields item.Object) item.Object {
	// If the URL does not hold the whole key, the body must.
	if o.Body != nil || !d.namesRecord(o) {
		return overlay(fields, key)
	}
	return fields
}

// updateRequest builds an update. kept lists the fields that it sends back although `record` drops them.
func (d *destination) updateRequest(o *operation, j *job) (r httpclient.Request, kept []string, err error) {
	body, err := o.bodyOf(d.input(o, j.Key, d.outgoing(j)))
	if err != nil {
		return r, nil, err
	}
	if d.mayDrop(j) {
		// If `body` fails on the stored record, unchanged is nil, and the dropped parts have no place.
		unchanged, _ := o.bodyOf(d.input(o, j.Key, j.Current))
		body, kept, err = d.keepDropped(j, body, unchanged)
		if err != nil {
			return r, nil, err
		}
	}
	var f *file
	if d.sendsFile(j) {
		f = j.file
	}
	r, err = o.emptyRequest(j.fieldsFor(o))
	if err == nil {
		err = o.setWriteBody(&r, body, f)
	}
	return r, kept, err
}

func (d *destination) mayDrop(j *job) bool {
	return j.raw != nil && d.reader.Record != nil && d.updater.Format != RawBody
}

func (d *destination) updateOne(ctx context.Context, o *operation, jobs []*job) error {
	j := jobs[0]
	tag, expectsNone := d.takeTag(o, j), d.expectsNone(o, j)
	stale := d.toReread(jobs, tag != "")
	var kept []string
	var absence string
	build := func() (request httpclient.Request, err error) {
		absence, err = d.reread(ctx, stale)
		if err != nil {
			return request, err
		}
		request, kept, err = d.updateRequest(o, j)
		if tag != "" {
			setHeader(&request, "If-Match", tag)
		} else if expectsNone {
			setHeader(&request, "If-None-Match", "*")
		}
		return request, err
	}
	sent, err := d.send(ctx, "write", jobs, build, func(_ reply, refusal error) error {
		noteAttempt(stale, refusal, false)
		return classify(refusal)
	})
	j.end(sent.result)
	d.noteTask(jobs, sent)
	j.missing, j.result.Absence = gone(sent.refusal), cmp.Or(sent.result.Absence, absence)
	if j.ok() && !d.owned {
		j.result.Record = o.echo(sent.reply)
		j.keepEcho(sent.reply, j.result.Record)
	}
	if err != nil {
		return err
	}
	if expectsNone {
		d.noneMatch.observe(sent.result)
	}
	switch status := statusOf(sent.refusal); {
	case expectsNone && d.noneMatch.mayHaveCaused(sent.result, sent.reply):
		return d.afterNoneMatch(ctx, j, func() error { return d.updateOne(ctx, o, jobs) })
	case tag != "" && status == http.StatusPreconditionFailed:
		return d.afterIfMatch(ctx, j, j.landedIn)
	case kept != nil && (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity):
		j.fail(item.Fail(item.Rejected, "%v. The request also had %s, which `record` drops and a PUT would erase; "+
			"if the API does not take that, drop it in `body` and not in `record`", sent.refusal, item.Shorten(strings.Join(kept, ", "), 200)))
	}
	return nil
}

// updateRecords returns the records that a batch of updates sends.
func (d *destination) updateRecords(jobs []*job) (records []any, err error) {
	records = make([]any, len(jobs))
	for i, j := range jobs {
		records[i] = overlay(d.outgoing(j), j.Key)
		if !d.mayDrop(j) {
			continue
		}
		records[i], _, err = d.keepDropped(j, records[i], j.Current)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (d *destination) updateBatch(ctx context.Context, jobs []*job) error {
	o, stale := d.updater, d.toReread(jobs, false)
	var records []any
	var absence string
	build := func() (request httpclient.Request, err error) {
		absence, err = d.reread(ctx, stale)
		if err != nil {
			return request, err
		}
		records, err = d.updateRecords(jobs)
		if err != nil {
			return request, err
		}
		return o.batchRequest(records, "")
	}
	sent, err := d.send(ctx, "write", jobs, build, func(_ reply, refusal error) error {
		noteAttempt(stale, refusal, len(jobs) > 1)
		return o.classify(refusal)
	})
	endAll(jobs, connector.Result{Unsure: sent.result.Unsure, Interrupted: sent.result.Interrupted})
	d.noteTask(jobs, sent)
	switch {
	case d.isTask(sent):
		return nil
	case err == nil && sent.maySplit(jobs):
		return splitRefusedWrite(ctx, jobs, d.updateBatch)
	case !sent.result.Done || sent.hasNoEntries(o):
		jobs[0].missing = gone(sent.refusal) && len(jobs) == 1
		sent.result.Absence = cmp.Or(sent.result.Absence, absence)
		endAll(jobs, sent.result)
		return err
	}
	answers := d.matchAnswers(o, sent.reply, jobs, records)
	for _, j := range jobs {
		switch a, answered := answers.of[j]; {
		case !answered:
			j.failUnsure(answers.unanswered(o))
		case a.refusal != "":
			j.fail(item.Fail(item.Rejected, "%s: %s", o.name, a.refusal))
			j.missing = notFound.MatchString(a.refusal)
		default:
			j.succeed(a.record)
			j.keepEcho(sent.reply, a.record)
		}
	}
	return nil
}
