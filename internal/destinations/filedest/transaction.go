package filedest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A transaction changes contentFiles. Write does all the slow work in the staging area,
// so that the engine's intent can hold the sums. Commit only publishes the staged files.
type transaction struct {
	*contentFiles
	batch batch
	ended sync.Once

	mu sync.Mutex
	// seen holds the files as Read found them.
	seen    map[string]fileState
	changes map[string]*change
	// folders holds the folders that staged files need.
	folders map[string]bool
}

// A change replaces a file, or deletes it if nothing is staged.
type change struct {
	key    item.Object
	staged staged
	sum    content.Sum
}

func (c *change) discard() {
	if c != nil && c.staged != nil {
		c.staged.discard()
		c.staged = nil
	}
}

func (c *contentFiles) Begin(ctx context.Context) (connector.Tx, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return &transaction{contentFiles: c, batch: c.store.begin(), seen: map[string]fileState{}, changes: map[string]*change{}, folders: map[string]bool{}}, nil
}

// A preparation is a fileOperation that changes nothing visible. It returns a receipt for any bytes that it fetched.
type preparation func(ctx context.Context, name string, request connector.Request) (record item.Object, receipt string, err error)

// prepare runs op for every request. Nothing visible changes, so no outcome is unsure,
// and op gets a context whose cancellation ends a long download.
func (c *contentFiles) prepare(ctx context.Context, operation string, op preparation, requests []connector.Request) ([]connector.Result, error) {
	results, err := c.pool.Each(ctx, requests, func(ctx context.Context, request connector.Request) (connector.Result, error) {
		var receipt string
		result, err := c.pool.One(ctx, operation, c.withFileName(func(_ context.Context, name string, request connector.Request) (record item.Object, err error) {
			record, receipt, err = op(ctx, name, request)
			return record, err
		}), request)
		result.Unsure, result.Interrupted = false, false
		if result.Done {
			result.Receipt = receipt
		}
		return result, err
	})
	if _, ok := errors.AsType[*connector.Transient](err); ok {
		// The retries are spent, and trying the whole transaction again would multiply them.
		err = errors.New(err.Error())
	}
	return results, err
}

func (t *transaction) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.prepare(ctx, "read", func(ctx context.Context, name string, _ connector.Request) (item.Object, string, error) {
		now, err := t.stateOf(ctx, name, fileState{})
		if err != nil {
			return nil, "", err
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.seen[name] = now
		return recordOf(now.sum), "", nil
	}, requests)
}

func (t *transaction) seenState(name string) (fileState, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen, ok := t.seen[name]
	return seen, ok
}

// replaced returns the file that a request is about to change. For an owned file, which is not read, it returns the zero state.
func (t *transaction) replaced(ctx context.Context, name string, request connector.Request) (fileState, error) {
	if old, read := t.seenState(name); read || request.Current == nil {
		return old, nil
	}
	return t.stateOf(ctx, name, fileState{})
}

func (t *transaction) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.change(ctx, "write", t.write, requests)
}

func (t *transaction) change(ctx context.Context, operation string, op preparation, requests []connector.Request) ([]connector.Result, error) {
	results, err := t.prepare(ctx, operation, op, requests)
	if err != nil {
		return results, err
	}
	// Saved copies must be on disk before an intent relies on them.
	return results, t.batch.sync()
}

func (t *transaction) write(ctx context.Context, name string, request connector.Request) (item.Object, string, error) {
	old, err := t.replaced(ctx, name, request)
	if err != nil {
		return nil, "", err
	}
	c := &change{key: request.Key}
	var receipt string
	if !request.Restore {
		c.staged, c.sum, receipt, err = t.stageFetched(ctx, t.batch, name, request, old.file)
	} else {
		c.sum = sumOf(request.Record)
		if c.sum != old.sum || c.sum == (content.Sum{}) {
			c.staged, err = t.stageSaved(ctx, t.batch, name, c.sum)
		}
	}
	if err != nil {
		return nil, "", err
	}
	if c.sum == old.sum {
		c.discard()
		return recordOf(c.sum), receipt, t.setChange(name, nil)
	}
	err = c.staged.finish(ctx)
	if err == nil && !request.Final {
		err = t.save(ctx, t.batch, old)
	}
	if err == nil {
		err = t.setChange(name, c)
	}
	if err != nil {
		c.discard()
		return nil, "", err
	}
	return recordOf(c.sum), receipt, nil
}

// setChange sets what Commit will do to a file; nil means nothing. It refuses a name that would make the whole commit fail.
func (t *transaction) setChange(name string, c *change) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, local := t.store.(*localStore); local && c != nil && c.staged != nil {
		clash := t.folders[name]
		for _, folder := range content.FoldersOf(name) {
			clash = clash || t.changes[folder] != nil && t.changes[folder].staged != nil
		}
		if clash {
			return item.Fail(item.Rejected, "%q clashes with the path of another item, since one name cannot be a file and a folder; map another name", t.store.Show(name))
		}
		for _, folder := range content.FoldersOf(name) {
			t.folders[folder] = true
		}
	}
	t.changes[name].discard()
	if c == nil {
		delete(t.changes, name)
	} else {
		t.changes[name] = c
	}
	return nil
}

func (t *transaction) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.change(ctx, "delete", func(ctx context.Context, name string, request connector.Request) (item.Object, string, error) {
		old, err := t.replaced(ctx, name, request)
		if err == nil && !request.Final {
			err = t.save(ctx, t.batch, old)
		}
		if err != nil {
			return nil, "", err
		}
		return nil, "", t.setChange(name, &change{key: request.Key})
	}, requests)
}

func (t *transaction) Commit(ctx context.Context) error {
	defer t.Rollback()
	requests := make([]connector.Request, 0, len(t.changes))
	for _, c := range t.changes {
		requests = append(requests, connector.Request{Key: c.key})
	}
	results, err := t.pool.All(ctx, "commit", t.withFileName(t.apply), requests)
	if err != nil {
		return err
	}
	for _, result := range results {
		if result.Failure != nil {
			return fmt.Errorf("commit files: %s", result.Failure.Message)
		} else if result.Unfinished() {
			return context.Cause(ctx)
		}
	}
	return t.batch.sync()
}

func (t *transaction) apply(ctx context.Context, name string, _ connector.Request) (item.Object, error) {
	c := t.changes[name]
	// Staging can take long. If the file changed meanwhile, its new bytes have no saved copy.
	if old, read := t.seenState(name); read {
		now, err := t.stateOf(ctx, name, old)
		if err != nil {
			return nil, err
		}
		if now.sum != old.sum && now.sum != c.sum {
			return nil, item.Fail(item.Conflict, "%q changed after it was read, and was left alone; run again", t.store.Show(name))
		}
	}
	if c.staged == nil {
		return nil, t.batch.remove(ctx, name)
	}
	err := c.staged.publish(ctx)
	if err == nil {
		c.discard()
	}
	return nil, err
}

func (t *transaction) Rollback() {
	t.ended.Do(func() {
		for _, c := range t.changes {
			c.discard()
		}
		t.batch.end()
	})
}
