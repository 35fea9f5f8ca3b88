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

type tx struct {
	d *destination
	// conn is nil once the transaction has ended.
	conn  sqldb.Conn
	table *sqldb.Table
	key   []*sqldb.Column
	leave []string
	// broken is the error after which the transaction may hold half a write, or none of it.
	broken error
}

var errEnded = errors.New("the transaction has ended")

// serve runs one method of Records, which sets the results.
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
	}
	if t.broken != nil || slices.ContainsFunc(results, func(r connector.Result) bool { return r.Failure != nil }) {
		t.d.doubt()
	}
	if t.broken != nil {
		return nil, t.broken
	}
	for i := range results {
		results[i].Done = results[i].Failure == nil
	}
	return results, nil
}

// request runs what counts as one request, within the rate.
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
	ctx, cancel := context.WithTimeout(ctx, 2*t.d.patience)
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

func (t *tx) end(ctx context.Context, statement string) error {
	err := t.conn.Exec(ctx, statement)
	if err == nil && t.broken == nil && (len(t.leave) == 0 || t.conn.Exec(ctx, t.leave...) == nil) {
		t.d.release(t.conn)
	} else {
		t.conn.Close()
	}
	t.conn = nil
	t.d.mu.Lock()
	t.d.used = time.Now()
	t.d.mu.Unlock()
	<-t.d.turns
	return err
}
