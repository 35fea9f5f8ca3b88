package sim

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// writeTimeout bounds a task that nobody polls. An engine that was killed before it could store a task can only wait that out.
const writeTimeout = 100 * time.Millisecond

// A task is work that the API has accepted. It ends with a poll that gets its answer. After a poll that
// gets none it lasts beyond the next command, so an engine that forgets it finds its records missing.
type task struct {
	id       string
	accepted time.Time
	requests []connector.Request
	answer   endpoint
	// polled says that jetferry has asked for it, and late that it has outlived its command.
	polled, late bool
	// results is nil until it has ended.
	results []connector.Result
}

// asTasks has an API that `awaits` answer with tasks. With `awaits=bulk`, the requests of a call that have keys share one.
func (a api) asTasks(answer endpoint) endpoint {
	if !a.traits.has("awaits") {
		return answer
	}
	var shared *task
	return func(request connector.Request, absence string) connector.Result {
		if absence != "" {
			return answer(request, absence)
		}
		t, shares := shared, a.traits.value("awaits") == "bulk" && request.Key != nil
		if !shares || t == nil || t.results != nil {
			t = &task{id: fmt.Sprintf("task%04d", len(a.tasks)+1), accepted: time.Now(), answer: answer}
			a.tasks[t.id] = t
		}
		if shares {
			shared = t
		}
		t.requests = append(t.requests, request)
		return connector.Result{Task: t.id}
	}
}

// Await implements connector.Awaiter.
func (a api) Await(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	a.mu.Lock()
	for i, request := range requests {
		a.tasks[request.Task].polled, results[i].Task = true, request.Task
	}
	a.mu.Unlock()
	for i, request := range requests {
		for results[i].Task != "" && results[i].Failure == nil && ctx.Err() == nil {
			if err := a.poll(ctx, request, &results[i]); err != nil {
				return results, err
			}
		}
	}
	return results, nil
}

// poll asks for a task once, through a fault point. Any fault finds it still running.
func (a api) poll(ctx context.Context, request connector.Request, result *connector.Result) error {
	// A poll needs no lease.
	if err := a.startRequest(connector.WithPermit(ctx, func() error { return nil }), request.Item); err != nil {
		return err
	}
	fault := a.faults.next(calls)
	a.mu.Lock()
	switch fault {
	case none:
		a.endTask(a.tasks[request.Task])
		*result = a.tasks[request.Task].resultFor(request)
	case fail, lose:
		result.Unsure, result.Failure = true, item.Fail(item.Unavailable, "its task has not finished")
	default:
	}
	a.logRequest("await "+request.Task, request, *result, fault)
	a.mu.Unlock()
	a.applyFault(fault)
	switch fault {
	case stop:
		return errInjected
	case die, interrupt, pause:
		// This gives the engine time to cancel the wait.
		_ = retry.Sleep(ctx, leaseTime)
	default:
	}
	return nil
}

// resultFor gives no record, so that the engine has to read it.
func (t *task) resultFor(request connector.Request) connector.Result {
	i := slices.IndexFunc(t.requests, func(r connector.Request) bool { return same(r.Key["key"], request.Key["key"]) })
	result := t.results[max(i, 0)]
	result.Record = nil
	return result
}

// endTask applies all of a task's requests or, if one is refused, none. The caller holds w.mu during a command.
func (w *world) endTask(t *task) {
	if t.results != nil {
		return
	}
	fails := slices.ContainsFunc(t.requests, func(r connector.Request) bool { return w.store.refusal(r) != nil })
	w.underWay.late = t.late
	for _, request := range t.requests {
		result := connector.Result{Failure: item.Fail(item.Rejected, refused)}
		if r := w.store.rows[w.store.keyOf(request.Key)]; r != nil && t.late && request.Force && request.Record == nil && !fails {
			// The command that forced this delete is over.
			r.protected, r.displaced = item.Object{}, item.Object{}
		}
		if !fails {
			result = t.answer(request, "")
		}
		t.results = append(t.results, result)
		w.logRequest(t.id+" ends:", request, result, none)
	}
	w.underWay.late = false
}

func (w *world) endTasks(wanted func(*task) bool) {
	for _, id := range slices.Sorted(maps.Keys(w.tasks)) {
		if t := w.tasks[id]; t.results == nil && wanted(t) {
			w.endTask(t)
		}
	}
}

func (w *world) endUnpolledTasks(age time.Duration) {
	w.endTasks(func(t *task) bool { return !t.polled && time.Since(t.accepted) >= age })
}

func (w *world) endTasksAfterCommand() {
	w.endTasks(func(t *task) bool { return t.late || !t.polled })
	for _, t := range w.tasks {
		t.late = true
	}
}
