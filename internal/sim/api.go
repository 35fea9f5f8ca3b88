package sim

import (
	"cmp"
	"context"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// The kinds of 404, as connector.Result.Absence gives them.
const (
	ownAbsence     = "404 application/json"
	gatewayAbsence = "404 text/plain"
)

// An api is a Direct destination that takes one request for each record.
type api struct{ model }

var _ connector.Creator = api{}

func (a api) Traits() connector.Traits {
	traits := a.model.Traits()
	traits.NeedsWitness, traits.Traceable = true, !a.traits.has("untraceable")
	traits.Fetches, traits.Uploads, traits.FixedContent = a.traits.has("uploads"), a.traits.has("uploads"), a.traits.value("uploads") == "once"
	if a.traits.has("awaits") {
		traits.WriteTimeout = writeTimeout
	}
	return traits
}

// Canonical does not know whether the API folds keys.
func (a api) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	return names(keys, func(key item.Object) string { return item.Preview(key["key"]) }), nil
}

// An endpoint answers one request. During an outage, absence is the kind of 404 that every request gets.
type endpoint func(request connector.Request, absence string) connector.Result

// serve sends the requests one by one, each through a fault point.
func (a api) serve(ctx context.Context, name string, requests []connector.Request, answer endpoint) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	for i, request := range requests {
		if ctx.Err() != nil {
			break
		}
		if err := a.startRequest(ctx, request.Item); err != nil {
			return results, err
		}
		fault := a.faults.next(calls)
		if fault == stop {
			return results, errInjected
		}
		a.mu.Lock()
		a.endUnpolledTasks(writeTimeout / 2)
		if fault != fail {
			results[i] = answer(request, a.faults.applyOutage())
		}
		if fault == lose && results[i].Task != "" {
			// A connector that gets no answer has waited out its timeout.
			a.endTask(a.tasks[results[i].Task])
		}
		a.logRequest(name, request, results[i], fault)
		a.mu.Unlock()
		a.applyFault(fault)
		if fault == fail || fault == lose || fault == die {
			results[i] = unanswered(name, request)
		}
	}
	return results, nil
}

func unanswered(name string, request connector.Request) connector.Result {
	category := item.Unavailable
	if name == "trace" || name == "write" && request.Key == nil {
		category = item.Ambiguous
	}
	return connector.Result{Unsure: name != "read", Failure: item.Fail(category, "the request got no answer")}
}

// notFound answers with a 404. If the row exists, it notes that an outage has hidden it.
func (a api) notFound(r *row, absence string) connector.Result {
	if r != nil {
		a.replies.hidden[r.key()] = absence
	}
	return connector.Result{Done: true, Absence: cmp.Or(absence, ownAbsence)}
}

func (a api) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return a.serve(ctx, "read", requests, func(request connector.Request, absence string) connector.Result {
		r, failure := a.store.find(request)
		switch {
		case absence != "" || r == nil && request.Key != nil:
			a.replies.own404 = a.replies.own404 || absence == ""
			return a.notFound(r, absence)
		case failure != nil:
			return connector.Result{Failure: failure}
		}
		return connector.Result{Done: true, Record: a.store.show(r)}
	})
}

func (a api) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return a.serve(ctx, "write", requests, a.asTasks(func(request connector.Request, absence string) connector.Result {
		exists := request.Key != nil && a.store.rows[a.store.keyOf(request.Key)] != nil
		updatesMissing := !exists && request.Key != nil && request.Token == ""
		if absence == "" && a.traits.has("assigns") && updatesMissing {
			absence = ownAbsence
		}
		if absence != "" {
			return connector.Result{Failure: item.Fail(item.Rejected, "404 Not Found"), Absence: absence}
		}
		ifNoneMatch := a.traits.has("conditional") && !a.traits.has("owned") && request.Current == nil
		if ifNoneMatch && exists {
			return connector.Result{Failure: item.Fail(item.Conflict, "412 Precondition Failed")}
		}
		result := a.store.write([]connector.Request{request})[0]
		if result.Done && request.Key == nil {
			result.Key = item.Object{"key": result.Record["key"]}
		} else if a.traits.has("owned") {
			result.Record = nil
		}
		if a.traits.has("names") && request.Key == nil && result.Failure != nil && result.Failure.Blocked {
			result.Failure, result.Existing = item.Fail(item.Conflict, mailTaken), item.Object{"key": a.store.withMail(request.Record["mail"])[0].key()}
		}
		return result
	}))
}

func (a api) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return a.serve(ctx, "delete", requests, a.asTasks(func(request connector.Request, absence string) connector.Result {
		r, _ := a.store.find(request)
		if absence != "" || r == nil {
			return a.notFound(r, absence)
		}
		a.replies.deleted[r.key()] = true
		return a.store.delete(request)
	}))
}

// Trace gives a record as its create left it.
func (a api) Trace(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return a.serve(ctx, "trace", requests, func(request connector.Request, absence string) connector.Result {
		if absence != "" || a.traits.has("untraceable") {
			return connector.Result{Unsure: true, Failure: item.Fail(item.Ambiguous, "the record may or may not have been created")}
		}
		for _, r := range a.store.rows {
			if r.token != "" && r.token == request.Token {
				return connector.Result{Done: true, Key: item.Object{"key": r.key()}, Record: r.created}
			}
		}
		return connector.Result{Done: true}
	})
}
