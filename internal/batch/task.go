package batch

import (
	"cmp"
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/tracking"
)

// awaitTasks waits for the requests that the destination finishes later. It stores their tasks first,
// so that after a crash the next run waits for them too, and does not take a late record for a missing one.
func (b *Batch) awaitTasks(ctx context.Context, t *coord.Target, changes []*change) error {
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
	return callFor(ctx, t.Connector.(connector.Awaiter).Await, waiting, all, (*change).noteTaskEnd)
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

// failedTogether groups the changes whose common task has failed, and leaves them in doubt, since it may have
// applied some. A create whose key is not known is left to its connector.
func failedTogether(changes []*change) (groups [][]*change) {
	index := map[string]int{}
	for _, c := range changes {
		task := c.request.Task
		if task == "" || c.result.Failure == nil || c.result.Task != "" || c.creates() {
			continue
		}
		if _, seen := index[task]; !seen {
			index[task], groups = len(groups), append(groups, nil)
		}
		groups[index[task]] = append(groups[index[task]], c)
	}
	groups = slices.DeleteFunc(groups, func(group []*change) bool { return len(group) < 2 })
	for _, c := range slices.Concat(groups...) {
		c.result.Unsure, c.failedWithOthers = true, true
	}
	return groups
}

// applyHalves takes the steps of each group again, in halves, so that those at fault come to fail alone.
func (b *Batch) applyHalves(ctx context.Context, t *coord.Target, records connector.Records, groups [][]*change) error {
	for _, group := range groups {
		steps := make([]Step, len(group))
		for i, c := range group {
			c.step.Item.Tracking.Replace(c.tracked, c.doubt)
			steps[i] = c.step
			steps[i].Prior = c.doubt
		}
		for half := range slices.Chunk(steps, (len(steps)+1)/2) {
			if _, err := b.applyGroup(ctx, t, records, half); err != nil {
				return err
			}
		}
	}
	return nil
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
		request, err := TaskRequest(t, step.Prior)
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

// TaskRequest is the request to wait for the task of a record in doubt. It has no Item, so that nothing is written for it.
func TaskRequest(t *coord.Target, r *tracking.Record) (request connector.Request, err error) {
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
