package httpdest

import (
	"context"
	"net/http"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *destination) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error {
		remove := d.deleteOne
		if d.deleter.batched {
			remove = d.deleteBatch
		}
		return d.inGroups(ctx, jobs, d.deleter.size, func(ctx context.Context, group []*job) error {
			free, err := d.withoutReferrers(ctx, group)
			if err != nil || len(free) == 0 {
				return err
			}
			return remove(ctx, free)
		})
	})
}

func (d *destination) deleteOne(ctx context.Context, jobs []*job) error {
	o, j := d.deleter, jobs[0]
	tag := d.takeTag(o, j)
	input := j.Key
	if o.Body != nil || o.Headers != nil {
		input = overlay(overlay(j.Current, decodeReceipt(j.Receipt).Fields), j.Key)
	}
	build := func() (httpclient.Request, error) {
		request, err := o.request(input, input, nil)
		if tag != "" {
			setHeader(&request, "If-Match", tag)
		}
		return request, err
	}
	sent, err := d.send(ctx, "delete", jobs, build, func(_ reply, refusal error) error { return classify(refusal) })
	j.end(sent.result)
	d.noteTask(jobs, sent)
	switch {
	case gone(sent.refusal):
		// An API that has no DELETE may answer 404 too, so the engine will read the record again.
		j.end(connector.Result{Done: true, Absence: sent.result.Absence})
	case tag != "" && statusOf(sent.refusal) == http.StatusPreconditionFailed:
		return d.afterIfMatch(ctx, j, func(now item.Object) bool { return now == nil || o.isSoftDeleted(input, now) })
	}
	return err
}

// isSoftDeleted reports whether a record has the values that the body of this delete sets.
func (o *operation) isSoftDeleted(input, record item.Object) bool {
	if o.Body == nil {
		return false
	}
	set, err := o.Body.Object(input)
	return err == nil && hasValues(record, set)
}

// checkGone turns the failure of a delete into success if the record cannot be read any more.
func (d *destination) checkGone(ctx context.Context, jobs []*job) error {
	reads := newReads(jobs)
	err := d.read(ctx, reads)
	for i, j := range jobs {
		if read := reads[i].result; read.Record == nil {
			j.end(read)
		} else {
			j.fail(item.Fail(j.result.Failure.Category, "%v, yet the record is still there", j.result.Failure))
		}
	}
	return err
}

func (d *destination) deleteBatch(ctx context.Context, jobs []*job) error {
	o, keys := d.deleter, keysOf(jobs)
	sent, err := d.sendKeys(ctx, "delete", o, jobs, keys)
	endAll(jobs, connector.Result{Unsure: sent.result.Unsure, Interrupted: sent.result.Interrupted})
	d.noteTask(jobs, sent)
	switch {
	case d.isTask(sent):
		return nil
	case err == nil && sent.maySplit(jobs):
		return splitRefusedWrite(ctx, jobs, d.deleteBatch)
	case err == nil && gone(sent.refusal):
		endAll(jobs, connector.Result{Done: true, Absence: sent.result.Absence})
		return nil
	case !sent.result.Done || sent.hasNoEntries(o):
		endAll(jobs, sent.result)
		return err
	}
	answers := d.matchAnswers(o, sent.reply, jobs, keys)
	var unanswered []*job
	for _, j := range jobs {
		switch a, answered := answers.of[j]; {
		case !answered:
			j.failUnsure(answers.unanswered(o))
			unanswered = append(unanswered, j)
		case a.refusal == "" || notFound.MatchString(a.refusal):
			j.succeed(nil)
		default:
			j.fail(item.Fail(item.Rejected, "%s: %s", o.name, a.refusal))
		}
	}
	if d.owned {
		return nil
	}
	return d.checkGone(ctx, unanswered)
}
