package httpdest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	firstPoll, slowestPoll = 50 * time.Millisecond, 5 * time.Second
	// A task counts as unknown once this many polls in a row have not found it, since it may show only after a moment.
	unknownAfter = 4
	// maxFirstWait is how long the task of a first write may hold up the others.
	maxFirstWait = time.Second
)

// Await implements connector.Awaiter.
func (d *destination) Await(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return runJobs(requests, func(jobs []*job) error {
		for _, j := range jobs {
			d.prepare(j)
			j.Match, j.result.Task = pick(j.Record, d.match), j.Task
		}
		err := d.await(ctx, jobs)
		// The request of an earlier run has no Item. The engine writes its record again, and a plan must not.
		made := filter(jobs, func(j *job) bool { return j.ok() && j.result.Key != nil && j.Item != "" && d.needsUpdate(j) })
		moved := filter(jobs, func(j *job) bool { return j.ok() && j.Current != nil && !j.Restore && len(d.replaced(j)) > 0 })
		if err == nil && !d.owned {
			err = d.readBack(ctx, slices.Concat(made, moved))
		}
		for _, j := range moved {
			d.checkMoved(j)
		}
		return d.thenUpdate(ctx, filter(made, (*job).ok), err)
	})
}

// await waits for the task in each job's result, with one series of polls for the jobs that share one.
func (d *destination) await(ctx context.Context, jobs []*job) error {
	var groups [][]*job
	index := map[string]int{}
	for _, j := range jobs {
		i, seen := index[j.result.Task]
		if !seen {
			i = len(groups)
			index[j.result.Task], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], j)
	}
	start := time.Now()
	return d.pool.Times(ctx, len(groups), func(ctx context.Context, i int) error { return d.awaitTask(ctx, groups[i], start) })
}

// awaitFirst gives the task of a write a moment to finish while the other writes wait to see
// that records can be read back, or that the API keeps keys. A slower one is left to the engine.
func (d *destination) awaitFirst(ctx context.Context, jobs []*job) error {
	j := jobs[0]
	if !j.accepted() || !j.hasFollowers || j.Key == nil || d.slowTasks.Load() {
		return nil
	}
	if d.readsWork() && (!d.isNew(j) || d.keepsKeys()) {
		return nil
	}
	moment, cancel := context.WithTimeout(ctx, maxFirstWait)
	defer cancel()
	err := d.await(moment, jobs)
	if j.result.Task != "" {
		d.slowTasks.Store(true)
	}
	return err
}

// A taskState is what one poll has shown.
type taskState struct {
	reply
	// verdict is what `await.outcome` gave, and raised the error that it raised on purpose.
	verdict any
	raised  error
	// unknown is the refusal of a poll that did not find the task.
	unknown error
}

// awaitTask ends the jobs of one task. They keep it for as long as it may still be running.
func (d *destination) awaitTask(ctx context.Context, jobs []*job, start time.Time) error {
	encoded := jobs[0].result.Task
	var t task
	if err := json.Unmarshal([]byte(encoded), &t); err != nil || d.settings.Await == nil || t.Creates && d.creator == nil {
		failUnknown(jobs, errors.New("the definition has lost its await or its create"))
		return nil
	}
	request, err := d.pollRequest(t)
	if err != nil {
		failUnknown(jobs, err)
		return nil
	}
	keep := func(failure *item.Failure) {
		endAll(jobs, connector.Result{Task: encoded, Failure: failure, Unsure: failure != nil})
	}
	misses := 0
	for polls := 1; ; polls++ {
		var state taskState
		result, err := d.try(ctx, "await", jobs, func(ctx context.Context) (err error) {
			state, err = d.poll(ctx, request)
			return err
		})
		misses++
		if state.unknown == nil {
			misses = 0
		}
		left := d.settings.Await.Timeout - time.Since(start)
		switch {
		case !result.Done:
			keep(result.Failure)
			return err
		case misses == unknownAfter:
			failUnknown(jobs, state.unknown)
			return nil
		case state.raised != nil:
			return d.taskFailed(ctx, jobs, t, item.Fail(item.Rejected, "its task failed: %s", item.Shorten(strings.TrimPrefix(state.raised.Error(), "error: "), 600)))
		case state.verdict == "ok":
			return d.taskSucceeded(ctx, jobs, t, request, state.reply)
		case left <= 0:
			keep(item.Fail(item.Unavailable, "its task has not finished within the await.timeout of %s; the next run waits for it again", d.settings.Await.Timeout))
			return nil
		}
		asked, _ := httpclient.Throttle(state.header)
		if retry.Sleep(ctx, min(max(retry.Backoff(polls, firstPoll, slowestPoll), asked), max(left, firstPoll))) != nil {
			return nil //nolint:nilerr // The jobs keep their task.
		}
	}
}

// poll reads a task's state once. The destination's own `outcome` is for records, and is not applied.
func (d *destination) poll(ctx context.Context, request httpclient.Request) (state taskState, err error) {
	state.reply, err = d.callAndJudge(ctx, request, func(resp *http.Response, body []byte) error {
		if resp.StatusCode/100 == 2 {
			return nil
		}
		return httpclient.Classify(resp, body)
	})
	if gone(err) {
		return taskState{unknown: err}, nil
	} else if err != nil {
		return state, classify(err)
	}
	v, _ := state.decode() // A reply that is not JSON is null to the expression.
	state.verdict, err = d.settings.Await.Outcome.One(v, state.status, httpclient.Headers(state.header))
	// Only error() says that the task failed. A mistake in the expression says nothing about it.
	if httpclient.IsDeliberate(err) {
		state.raised = err
		return state, nil
	}
	switch {
	case err != nil:
		return state, deny(item.Rejected, "await.outcome does not fit the task %s: %v", item.Preview(v), err)
	case state.verdict != "ok" && state.verdict != "retry":
		return state, deny(item.Rejected, `await.outcome gave %s for the task %s; it must give "ok" or "retry", or raise an error`, item.Preview(state.verdict), item.Preview(v))
	}
	return state, nil
}

// failUnknown ends jobs whose task cannot be asked for any more.
func failUnknown(jobs []*job, cause error) {
	for _, j := range jobs {
		category := item.Unavailable
		if j.Key == nil {
			category = item.Ambiguous
		}
		j.failUnsure(item.Fail(category, "the request was accepted, but its task is unknown or has expired, so it may or may not have been applied: %v", cause))
	}
}

func (d *destination) taskFailed(ctx context.Context, jobs []*job, t task, failure *item.Failure) (err error) {
	if t.Creates && t.Shared && !d.settings.Batch.Atomic {
		// The task may have made some records before it failed.
		for _, j := range jobs {
			j.taskEnded = true
		}
		jobs, err = d.reconcile(ctx, jobs, createDoubt{cause: failure, refused: true})
	}
	endAll(jobs, connector.Result{Failure: failure})
	return err
}

func (d *destination) taskSucceeded(ctx context.Context, jobs []*job, t task, poll httpclient.Request, r reply) (err error) {
	if !t.Creates {
		endAll(jobs, connector.Result{Done: true})
		return nil
	}
	encoded := jobs[0].result.Task
	given, _ := item.Decode(t.Key)
	if given == nil {
		given = d.keysInTask(r)
	}
	// Many APIs redirect from a finished task to its record.
	location := r.header.Get("Location")
	if asked, _ := url.Parse(poll.URL); location == "" && asked.Path != r.url.Path {
		location = r.url.String()
	}
	if t.Shared {
		location = ""
	}
	var keyless []*job
	for _, j := range jobs {
		key := d.keyAmong(j, given, t)
		if key == nil {
			key = d.keyOf(j, nil, location)
		}
		if key == nil {
			j.taskEnded, keyless = true, append(keyless, j)
			continue
		}
		err = cmp.Or(err, d.finishCreate(j, key, nil))
	}
	if err != nil || len(keyless) == 0 {
		return err
	}
	cause := item.Fail(item.Rejected, "its task succeeded, but does not give its %s; set or check await.key", strings.Join(d.traits.Key, ", "))
	_, err = d.reconcile(ctx, keyless, createDoubt{cause: cause, reportedDone: true})
	for _, j := range filter(keyless, func(j *job) bool { return !j.ok() }) {
		// With another await.key, the next run can still get the key from the task.
		j.result.Task = encoded
	}
	return err
}

// traceTask waits for the task that a repeated create was answered with.
func (d *destination) traceTask(ctx context.Context, j *job, p sentCreate) (lookup, error) {
	waiting := &job{Request: j.Request}
	err := d.noteCreateTask(ctx, []*job{waiting}, p)
	if err == nil && waiting.accepted() {
		err = d.await(ctx, []*job{waiting})
	}
	switch result := waiting.result; {
	case err != nil || result.Unfinished():
		return lookup{unfinished: true}, err
	case !result.Done:
		return lookup{absent: !result.Unsure, why: result.Failure.Message}, nil
	case d.owned:
		return lookup{key: waiting.Key, record: result.Record}, nil
	}
	read := j.newRead(waiting.Key)
	err = d.read(ctx, []*job{read})
	return lookup{key: waiting.Key, record: read.result.Record}, err
}
