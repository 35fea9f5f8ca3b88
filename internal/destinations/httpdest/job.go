package httpdest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// A job is the work on one record: the engine's request, its result so far, and what
// the HTTP requests for it have shown. It may take several of them, or share one with other jobs.
type job struct {
	connector.Request
	result connector.Result
	// values holds all the fields of a write, including those that Record has lost since no body has them.
	values item.Object
	// kept is the request's Receipt.
	kept receipt
	// file is set while the bytes are at hand, and uploaded is their receipt.
	file     *file
	uploaded string
	// doubted says that an earlier attempt of this create had no clear answer.
	doubted bool
	// taskEnded says that the task of this create is over, so that it can make no record any more.
	taskEnded bool
	// hasFollowers says that other jobs of the same call may wait for this one.
	hasFollowers bool
	// etag is the version of the record that was read.
	etag string
	// missing says that an update was refused because there is no such record.
	missing bool
	// clearsNested says that the update must set leftover nested fields to null.
	clearsNested bool
	// echo is the record in the reply to the latest write, if that may show what was stored.
	echo item.Object
	// raw is the reply that `record` turned into Current, if the record was read again just before the write.
	raw any
	// mayHaveLanded says that a change to the record may be due to an earlier attempt of this write.
	mayHaveLanded bool
	// unconditional says that the write goes without If-None-Match.
	unconditional bool
	// withinWrite says that this read is part of an attempt to write.
	withinWrite bool
}

// runJobs turns requests into jobs, runs work on them, and returns their results.
func runJobs(requests []connector.Request, work func([]*job) error) ([]connector.Result, error) {
	store, jobs := make([]job, len(requests)), make([]*job, len(requests))
	for i, r := range requests {
		store[i] = job{Request: r}
		jobs[i] = &store[i]
	}
	err := work(jobs)
	results := make([]connector.Result, len(jobs))
	for i, j := range jobs {
		results[i] = j.result
	}
	return results, err
}

// newRead returns a job that reads a record on behalf of this one.
func (j *job) newRead(key item.Object) *job {
	return &job{Request: connector.Request{Key: key, FailedBefore: j.FailedBefore}}
}

// newReads returns a read of each job's record.
func newReads(jobs []*job) []*job {
	reads := make([]*job, len(jobs))
	for i, j := range jobs {
		reads[i] = j.newRead(j.Key)
	}
	return reads
}

func (j *job) ok() bool { return j.result.Done }

// end sets a job's result. It keeps Key, Unsure and Interrupted from earlier requests.
// An empty result makes the job unfinished again.
func (j *job) end(r connector.Result) {
	r.Key, r.Unsure, r.Interrupted = j.result.Key, r.Unsure || j.result.Unsure, r.Interrupted || j.result.Interrupted
	j.result = r
}

func (j *job) succeed(record item.Object) { j.end(connector.Result{Done: true, Record: record}) }

func (j *job) fail(failure *item.Failure) { j.end(connector.Result{Failure: failure}) }

// failUnsure fails a job whose request may have been applied.
func (j *job) failUnsure(failure *item.Failure) {
	j.end(connector.Result{Failure: failure, Unsure: true})
}

func endAll(jobs []*job, r connector.Result) {
	for _, j := range jobs {
		j.end(r)
	}
}

func filter(jobs []*job, keep func(*job) bool) (kept []*job) {
	for _, j := range jobs {
		if keep(j) {
			kept = append(kept, j)
		}
	}
	return kept
}

// try makes one request for some jobs, with retries, within the concurrency and the rate.
func (d *destination) try(ctx context.Context, name string, jobs []*job, attempt func(context.Context) error) (connector.Result, error) {
	if jobs[0].withinWrite {
		return d.tryWithinWrite(ctx, attempt)
	}
	failing := !slices.ContainsFunc(jobs, func(j *job) bool { return !j.FailedBefore })
	result, err := d.pool.One(ctx, name, func(ctx context.Context, _ connector.Request) (item.Object, error) {
		return nil, attempt(ctx)
	}, connector.Request{FailedBefore: failing})
	if name == "read" || name == "find" {
		// These change nothing, however they end.
		result.Unsure, result.Interrupted = false, false
	}
	return result, err
}

// A step works on a group of jobs, and leaves the outcome in each. Its error stops the run.
type step func(context.Context, []*job) error

// inGroups runs a step on groups of at most size jobs, several at a time.
func (d *destination) inGroups(ctx context.Context, jobs []*job, size int, do step) error {
	return d.pool.Times(ctx, (len(jobs)+size-1)/size, func(ctx context.Context, i int) error {
		group := jobs[i*size : min((i+1)*size, len(jobs))]
		err := do(ctx, group)
		for _, j := range group {
			connector.Answered(ctx, j.Request)
		}
		return err
	})
}

// inHalves runs a step on each half of a group, to find the record that makes it fail.
func inHalves(ctx context.Context, jobs []*job, do step) error {
	return retry.InHalves(jobs, func(half []*job) error { return do(ctx, half) })
}

// An exchange is how a request ended, after any retries.
type exchange struct {
	reply
	result connector.Result
	// refusal is the error that came with the last reply, or in place of it.
	refusal error
}

// send is try for a request that build makes anew for each attempt. judge gives the error of an attempt that was sent.
func (d *destination) send(ctx context.Context, name string, jobs []*job, build func() (httpclient.Request, error), judge func(reply, error) error) (x exchange, err error) {
	x.result, err = d.try(ctx, name, jobs, func(ctx context.Context) error {
		x.reply, x.refusal = reply{}, nil
		request, err := build()
		if err != nil {
			return err
		}
		x.reply, x.refusal = d.call(ctx, request)
		return judge(x.reply, x.refusal)
	})
	x.result.Absence = absenceOf(x.reply, x.refusal, jobs[0].Key)
	return x, err
}
