package sim

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A table is a Transactional destination that has one transaction at a time, as SQLite does.
type table struct{ model }

func (t table) Traits() connector.Traits {
	traits := t.model.Traits()
	traits.Literal, traits.ReusesKeys = true, t.traits.has("reuses")
	return traits
}

func (t table) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	return names(keys, newStore(t.traits).keyOf), nil
}

func (t table) Begin(ctx context.Context) (connector.Tx, error) {
	select {
	case t.txLock <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return &transaction{table: t, draft: t.store.clone()}, nil
}

// Quiesce implements connector.Quiescer.
func (t table) Quiesce(ctx context.Context) error {
	return connector.Inspect(ctx, t, func(connector.Records) error { return nil })
}

// A transaction works on a copy of the store, which its commit puts in the store's place.
type transaction struct {
	table
	draft *store
}

// call takes one statement through a fault point.
func (tx *transaction) call(ctx context.Context, name string, requests []connector.Request, statement func() []connector.Result) ([]connector.Result, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	if err := tx.startRequest(ctx, requests[0].Item); err != nil {
		return nil, err
	}
	fault := tx.faults.next(calls)
	tx.mu.Lock()
	results := statement()
	for i, request := range requests {
		tx.logRequest(name, request, results[i], fault)
	}
	tx.mu.Unlock()
	tx.applyFault(fault)
	switch fault {
	case fail, lose:
		return nil, &connector.Transient{Err: errInjected}
	case stop, die:
		return nil, errInjected
	default:
		return results, nil
	}
}

func (tx *transaction) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	// A read needs no lease.
	ctx = connector.WithPermit(ctx, func() error { return nil })
	return tx.call(ctx, "read", requests, func() (results []connector.Result) {
		for _, request := range requests {
			r, failure := tx.draft.find(request)
			results = append(results, connector.Result{Done: failure == nil, Record: tx.draft.show(r), Failure: failure})
		}
		return results
	})
}

func (tx *transaction) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return tx.call(ctx, "write", requests, func() []connector.Result {
		results := tx.draft.write(requests)
		for i, request := range requests {
			if results[i].Done {
				results[i].Differing = differing(request, results[i].Record)
			}
		}
		return results
	})
}

// CanInsert implements connector.Inserter.
func (*transaction) CanInsert() bool { return true }

// Insert passes the same fault points as Read and Write, so that a schedule means the same either way.
func (tx *transaction) Insert(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	if !tx.areAllNew(requests) {
		return nil, nil
	}
	if _, err := tx.Read(ctx, requests); err != nil {
		return nil, err
	}
	results, err := tx.Write(ctx, requests)
	for i, result := range results {
		results[i] = asSent(result, requests[i].Record)
	}
	return results, err
}

// asSent gives a result in the short form, if its record has just the fields that were sent.
func asSent(result connector.Result, sent item.Object) connector.Result {
	if result.Record == nil || len(result.Differing) > 0 || !slices.Equal(slices.Sorted(maps.Keys(result.Record)), slices.Sorted(maps.Keys(sent))) {
		return result
	}
	for name, stored := range result.Record {
		if !reflect.DeepEqual(stored, sent[name]) {
			result.Converted = append(result.Converted, connector.Field{Name: name, Value: stored})
		}
	}
	result.Record, result.AsSent = nil, true
	return result
}

// areAllNew reports whether each request would succeed, and make a row.
func (tx *transaction) areAllNew(requests []connector.Request) bool {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	trial := tx.draft.clone()
	trial.sequence = new(*trial.sequence)
	failed := slices.ContainsFunc(trial.write(requests), func(r connector.Result) bool { return !r.Done })
	return !failed && len(trial.rows) == len(tx.draft.rows)+len(requests)
}

// differing leaves out the key, since a table knows which spellings of it are the same.
func differing(request connector.Request, stored item.Object) []string {
	sent := slices.Concat(slices.Sorted(maps.Keys(request.Record)), request.Unset)
	return slices.DeleteFunc(sent, func(name string) bool { return name == "key" || same(request.Record[name], stored[name]) })
}

func (tx *transaction) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return tx.call(ctx, "delete", requests, func() (results []connector.Result) {
		for _, request := range requests {
			results = append(results, tx.draft.delete(request))
		}
		return results
	})
}

// CanRemove implements connector.Remover.
func (*transaction) CanRemove() bool { return true }

// Remove passes the same fault points as Read and Delete.
func (tx *transaction) Remove(ctx context.Context, requests []connector.Request, approve func([]connector.Result) bool) (bool, error) {
	if found := tx.tryRemove(requests); found == nil || !approve(found) {
		return false, nil
	}
	if _, err := tx.Read(ctx, requests); err != nil {
		return false, err
	}
	_, err := tx.Delete(ctx, requests)
	return err == nil, err
}

// tryRemove gives the records that the requests would delete, or nil if one would not succeed.
func (tx *transaction) tryRemove(requests []connector.Request) (found []connector.Result) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	trial := tx.draft.clone()
	for _, request := range requests {
		r, _ := trial.find(request)
		found = append(found, connector.Result{Done: true, Record: trial.show(r)})
		if r == nil || !trial.delete(request).Done {
			return nil
		}
	}
	return found
}

func (tx *transaction) Commit(ctx context.Context) error {
	defer tx.Rollback()
	if err := tx.startRequest(ctx, ""); err != nil {
		return err
	}
	fault := tx.faults.next(calls)
	tx.mu.Lock()
	if fault != fail && fault != stop {
		tx.store = tx.draft
	}
	tx.logf("    commit %s", fault)
	tx.mu.Unlock()
	tx.applyFault(fault)
	if fault != none && fault != interrupt && fault != pause {
		return errInjected
	}
	return nil
}

func (tx *transaction) Rollback() {
	if tx.draft != nil {
		tx.draft = nil
		<-tx.txLock
	}
}
