package ddl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A refused error is the database's answer that it has not run a statement.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

// asRefusal marks a statement's error as refused, unless its outcome is unknown.
func asRefusal(ctx context.Context, err error) error {
	if _, transient := errors.AsType[*connector.Transient](err); err == nil || transient || ctx.Err() != nil {
		return err
	}
	return refused{err}
}

// A state is what the catalogue says of an object.
type state struct {
	found bool
	parts []string
	// unsure says that an earlier attempt got no answer, and may have been applied.
	unsure bool
}

// change runs work in a transaction that holds the object's lock, with retries.
// An error that is refused or an *item.Failure goes into the result, and any other stops the run.
func (d *destination) change(ctx context.Context, o sqldb.Object, work func(sqldb.Conn, state) error) (result connector.Result, _ error) {
	err := d.retry.Do(ctx, func() error {
		if err := d.env.Wait(ctx); err != nil {
			return err
		}
		start, unsure := time.Now(), result.Unsure
		defer func() { d.env.Observe("write", time.Since(start)) }()
		return d.withConn(ctx, func(conn sqldb.Conn) error {
			if unsure {
				if err := conn.Quiesce(ctx, d.lockOf(o), abandonedAfter); err != nil {
					return err
				}
			}
			return d.inTransaction(ctx, conn, o, func(now state) error {
				now.unsure, result.Unsure = unsure, true
				err := work(conn, now)
				if _, isRefusal := errors.AsType[refused](err); isRefusal {
					result.Unsure = unsure
				}
				return err
			})
		})
	})
	if r, isRefusal := errors.AsType[refused](err); isRefusal {
		result.Failure = failureOf(r.error)
		return result, nil
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", objectText(o), err)
	}
	return connector.Result{Done: true}, nil
}

func (d *destination) inTransaction(ctx context.Context, conn sqldb.Conn, o sqldb.Object, work func(state) error) error {
	unlock, err := conn.BeginWrite(ctx, d.lockOf(o))
	if err != nil {
		return err
	}
	var now state
	now.parts, now.found, err = conn.FindObject(ctx, o)
	if err != nil {
		return err
	}
	// Whoever takes over after this point has to wait for the lock.
	if err := connector.Permit(ctx); err != nil {
		return err
	}
	if err := work(now); err != nil {
		return err
	}
	return conn.Exec(ctx, append([]string{"COMMIT"}, unlock...)...)
}

func failureOf(err error) *item.Failure {
	if failure, ok := errors.AsType[*item.Failure](err); ok {
		return failure
	}
	if refusal, ok := errors.AsType[*sqldb.Refusal](err); ok && refusal.Detail != "" {
		return item.Fail(item.Rejected, "%s: %s", refusal.Message, refusal.Detail)
	}
	return item.Fail(item.Rejected, "%v", err)
}
