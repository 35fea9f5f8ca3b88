package httpdest

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// A job is one request of the engine on its way through the HTTP requests that it takes.
type job struct {
	connector.Request
	result connector.Result
	// etag is the version of the record that was read.
	etag string
	// missing says that an update was refused because there is no such record.
	missing bool
	// deep says that a restore must clear nested fields by name.
	deep bool
	// echo is the record in the reply to the latest write, if that may show what was stored.
	echo item.Object
	// raw is the reply from which `record` made Current, if that was read again for the write.
	raw any
	// mayHaveLanded says that a change to the record may be due to an earlier attempt of this write.
	mayHaveLanded bool
	// unconditional says that the write goes without If-None-Match.
	unconditional bool
	// nested says that this read is a part of a write's attempt.
	nested bool
}

// serve turns requests into jobs, and gives their results once work has ended.
func serve(requests []connector.Request, work func([]*job) error) ([]connector.Result, error) {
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

// lookup is a job that reads a record on behalf of this one.
func (j *job) lookup(key item.Object) *job {
	return &job{Request: connector.Request{Key: key, FailedBefore: j.FailedBefore}}
}

// lookups gives a read of each job's record.
func lookups(jobs []*job) []*job {
	reads := make([]*job, len(jobs))
	for i, j := range jobs {
		reads[i] = j.lookup(j.Key)
	}
	return reads
}

func (j *job) ok() bool { return j.result.Done }

// end gives a job the outcome of its latest request. It keeps the key and the doubt of earlier ones.
func (j *job) end(r connector.Result) {
	r.Key, r.Unsure, r.Interrupted = j.result.Key, r.Unsure || j.result.Unsure, r.Interrupted || j.result.Interrupted
	j.result = r
}

func (j *job) succeed(record item.Object) { j.end(connector.Result{Done: true, Record: record}) }

func (j *job) fail(failure *item.Failure) { j.end(connector.Result{Failure: failure}) }

// doubt fails a job whose request may have been applied.
func (j *job) doubt(failure *item.Failure) {
	j.end(connector.Result{Failure: failure, Unsure: true})
}

func endAll(jobs []*job, r connector.Result) {
	for _, j := range jobs {
		j.end(r)
	}
}

func only(jobs []*job, keep func(*job) bool) (kept []*job) {
	for _, j := range jobs {
		if keep(j) {
			kept = append(kept, j)
		}
	}
	return kept
}

// try makes one request for some jobs, with retries, within the concurrency and the rate.
func (d *destination) try(ctx context.Context, name string, jobs []*job, attempt func(context.Context) error) (connector.Result, error) {
	if jobs[0].nested {
		return d.tryNested(ctx, attempt)
	}
	failing := !slices.ContainsFunc(jobs, func(j *job) bool { return !j.FailedBefore })
	return d.spread.One(ctx, name, func(ctx context.Context, _ connector.Request) (item.Object, error) {
		return nil, attempt(ctx)
	}, connector.Request{FailedBefore: failing})
}

// A step takes a group of jobs as far as it can. Its error stops the run.
type step func(context.Context, []*job) error

// inGroups runs a step on groups of at most size jobs, several at a time.
func (d *destination) inGroups(ctx context.Context, jobs []*job, size int, do step) error {
	return d.spread.Times(ctx, (len(jobs)+size-1)/size, func(ctx context.Context, i int) error {
		return do(ctx, jobs[i*size:min((i+1)*size, len(jobs))])
	})
}

// inHalves runs a step on each half of a group, to find the record that spoils it.
func inHalves(ctx context.Context, jobs []*job, do step) error {
	return retry.InHalves(jobs, func(half []*job) error { return do(ctx, half) })
}
