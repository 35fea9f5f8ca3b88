package batch

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/tracking"
)

// awaitTasks waits for the requests that the destination finishes later. It stores their tasks first,
// so that after a crash the next run waits for them too, and does not take a late record for a missing one.
func (b *Batch) awaitTasks(ctx context.Context, t *coord.Target, records connector.Records, changes []*change) error {
	waiting := filter(changes, func(c *change) bool { return c.result.Task != "" })
	if len(waiting) == 0 {
		return nil
	}
	for _, c := range waiting {
		c.doubt.Task, c.request.Task = c.result.Task, c.result.Task
	}
	if err := b.intend(ctx, t); err != nil {
		return err
	}
	all := func(*change) bool { return true }
	if err := callFor(ctx, t.Connector.(connector.Awaiter).Await, waiting, all, (*change).noteTaskEnd); err != nil {
		return err
	}
	return b.sendHalves(ctx, t, records, waiting)
}

// noteTaskEnd replaces the result that gave a task by the task's own.
func (c *change) noteTaskEnd(end connector.Result) {
	if end.Unfinished() {
		return
	}
	accepted := c.result
	end.Unsure, end.Interrupted = end.Unsure || accepted.Unsure, end.Interrupted || accepted.Interrupted
	end.Receipt = cmp.Or(end.Receipt, accepted.Receipt)
	if end.Key == nil && (end.Done || end.Unsure) {
		end.Key = accepted.Key
	}
	c.result = end
}

// sendHalves sends again, in halves, the records whose common task has failed, until those at fault fail alone.
// A create whose key is not known is never repeated.
func (b *Batch) sendHalves(ctx context.Context, t *coord.Target, records connector.Records, ended []*change) error {
	var tasks []string
	failed := map[string][]*change{}
	for _, c := range ended {
		if task := c.request.Task; c.result.Failure != nil && !c.result.Unsure && !c.creates() {
			tasks, failed[task] = append(tasks, task), append(failed[task], c)
		}
	}
	var again []*change
	for _, task := range tasks {
		group := failed[task]
		delete(failed, task)
		if len(group) < 2 {
			continue
		}
		for half := range slices.Chunk(group, (len(group)+1)/2) {
			for _, c := range half {
				c.request.Task = ""
				if c.request.Token != "" {
					// The API may answer the old token with the failed task.
					c.request.Token = rand.Text()
				}
			}
			if err := perform(ctx, records, half); err != nil {
				return err
			}
		}
		again = append(again, group...)
	}
	return b.awaitTasks(ctx, t, records, again)
}

// noteOpenTask keeps a request in doubt, with its task, for as long as that may still be running.
func (c *change) noteOpenTask() {
	if c.doubt != nil {
		c.doubt.Task = c.result.Task
		c.result.Unsure = c.result.Unsure || c.result.Task != ""
	}
}

// awaitEarlierTasks waits for the tasks that an earlier run has left, since until they end no read can be trusted.
func (b *Batch) awaitEarlierTasks(ctx context.Context, t *coord.Target, steps []Step) error {
	awaiter, awaits := t.Connector.(connector.Awaiter)
	var open []*Step
	var requests []connector.Request
	for i, step := range steps {
		if step.Prior == nil || step.Prior.Task == "" || !awaits {
			continue
		}
		request, err := taskRequest(t, step.Prior)
		if err != nil {
			return err
		}
		open, requests = append(open, &steps[i]), append(requests, request)
	}
	if len(open) == 0 {
		return nil
	}
	results, err := awaiter.Await(ctx, requests)
	for i, result := range results {
		err = cmp.Or(err, b.noteEarlierTask(t, open[i], result))
	}
	return err
}

func taskRequest(t *coord.Target, r *tracking.Record) (request connector.Request, err error) {
	if r.Create != nil {
		request, err = traceRequest(r)
	} else {
		request.Key, err = t.KeyOf(r)
	}
	request.Task, request.FailedBefore = r.Task, true
	return request, err
}

// noteEarlierTask takes a task that has ended out of tracking. What it did then shows in a read or a trace.
func (b *Batch) noteEarlierTask(t *coord.Target, step *Step, end connector.Result) error {
	if end.Task != "" || end.Unfinished() {
		b.noteResult(t, step.Item, end)
		return nil
	}
	ended := *step.Prior
	ended.Task = ""
	b.markPending(step.Item)
	step.Item.Tracking.Replace(step.Prior, &ended)
	step.Prior = &ended
	madeNothing := end.Failure != nil && !end.Unsure
	if ended.Create == nil || end.Key == nil && !madeNothing {
		return nil
	}
	return b.noteTrace(t, step, connector.Result{Done: true, Key: end.Key, Record: end.Record})
}
