package sqldest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A tx is one transaction. It implements connector.Tx.
type tx struct {
	d *destination
	// conn is nil once the transaction has ended.
	conn  sqldb.Conn
	table *sqldb.Table
	key   []*sqldb.Column
	// unlock must run after the transaction, before the connection is used again.
	unlock []string
	// broken is set after an error that may have left half a write, so that nothing is committed.
	broken error
}

var errEnded = errors.New("the transaction has ended")

func (t *tx) traits() *sqldb.Traits { return t.table.Dialect.Traits() }

// serve runs the work of Read, Write or Delete, which sets the records and failures of the results.
func (t *tx) serve(operation string, count int, work func([]connector.Result) error) ([]connector.Result, error) {
	if t.conn == nil {
		return nil, errEnded
	}
	if t.broken != nil {
		return nil, t.broken
	}
	results := make([]connector.Result, count)
	if err := work(results); err != nil {
		t.broken = fmt.Errorf("%s table %q: %w", operation, t.table.Name, err)
		t.d.cache.expire()
		return nil, t.broken
	}
	// The table may have been altered since it was described.
	if slices.ContainsFunc(results, func(r connector.Result) bool { return r.Failure != nil }) {
		t.d.cache.expire()
	}
	for i := range results {
		results[i].Done = results[i].Failure == nil
	}
	return results, nil
}

// request waits for the rate limiter, and then runs and times one request.
func (t *tx) request(ctx context.Context, operation string, run func() error) error {
	if err := t.d.env.Wait(ctx); err != nil {
		return err
	}
	start := time.Now()
	defer func() { t.d.env.Observe(operation, time.Since(start)) }()
	return run()
}

func (t *tx) Commit(ctx context.Context) error {
	if t.conn == nil {
		return errEnded
	}
	defer t.Rollback()
	if t.broken != nil {
		return t.broken
	}
	ctx, cancel := context.WithTimeout(ctx, 2*t.d.timeout)
	defer cancel()
	start := time.Now()
	if err := connector.Permit(ctx); err != nil {
		return err
	}
	err := t.end(ctx, "COMMIT")
	t.d.env.Observe("commit", time.Since(start))
	if transient, ok := errors.AsType[*connector.Transient](err); ok {
		transient.Unsure = true
	}
	if err != nil {
		return fmt.Errorf("commit to table %q: %w", t.table.Name, err)
	}
	return nil
}

func (t *tx) Rollback() {
	if t.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = t.end(ctx, "ROLLBACK") // If it fails, closing the connection does the same.
	}
}

// end runs COMMIT or ROLLBACK, and gives up the connection.
func (t *tx) end(ctx context.Context, statement string) error {
	err := t.conn.Exec(ctx, statement)
	reusable := err == nil && t.broken == nil
	if reusable && len(t.unlock) > 0 {
		reusable = t.conn.Exec(ctx, t.unlock...) == nil
	}
	if reusable {
		t.d.pool.Put(t.conn)
	} else {
		t.conn.Close()
	}
	t.conn = nil
	t.d.cache.markUsed()
	<-t.d.writers
	return err
}
