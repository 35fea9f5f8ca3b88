package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A named lock cannot be shared, so a table has this many, and each writer holds one.
const locksPerTable = 64

func lockName(table *sqldb.Table, n int) string {
	return fmt.Sprintf("'jetferry:%s:%d'", item.HashText(table.SQL), n)
}

func seconds(timeout time.Duration) int { return max(1, int(timeout.Seconds())) }

// setZone gives the statement after which the session exchanges times as the table's columns expect.
func setZone(table *sqldb.Table) string {
	offset := time.Unix(0, 0).In(time.FixedZone("", int(table.ZoneOffset.Seconds()))).Format("-07:00")
	return "SET time_zone = '" + offset + "'"
}

func (c *conn) BeginRead(ctx context.Context) error { return c.Exec(ctx, "START TRANSACTION") }

func (c *conn) BeginWrite(ctx context.Context, table *sqldb.Table) ([]string, error) {
	if err := c.Exec(ctx, "START TRANSACTION", setZone(table)); err != nil {
		return nil, err
	}
	var cases strings.Builder
	for n := range locksPerTable {
		fmt.Fprintf(&cases, " WHEN GET_LOCK(%s, 0) THEN %d", lockName(table, n), n)
	}
	taken, err := sqldb.QueryText(ctx, c, "SELECT CASE"+cases.String()+" END")
	if err != nil {
		return nil, err
	}
	n, err := strconv.Atoi(taken[0][0])
	if err != nil {
		return nil, &retry.Transient{Err: fmt.Errorf("%d batches are being written to this table at once; use fewer replicas", locksPerTable)}
	}
	unlock := []string{"DO RELEASE_LOCK(" + lockName(table, n) + ")"}
	if table.ChecksOff {
		return append(unlock, checksOn), c.Exec(ctx, checksOff)
	}
	return unlock, nil
}

func (c *conn) Quiesce(ctx context.Context, table *sqldb.Table, timeout time.Duration) error {
	questions := make([]string, locksPerTable)
	for n := range questions {
		questions[n] = "IS_USED_LOCK(" + lockName(table, n) + ")"
	}
	holders, err := sqldb.QueryText(ctx, c, "SELECT "+strings.Join(questions, ", "))
	if err != nil {
		return err
	}
	for n, session := range holders[0] {
		if session == "" {
			continue
		}
		if err := c.awaitRelease(ctx, lockName(table, n), session, timeout); err != nil {
			return err
		}
	}
	return nil
}

// awaitRelease waits until a session no longer holds a lock, and kills the session if that takes too long.
func (c *conn) awaitRelease(ctx context.Context, lock, session string, timeout time.Duration) error {
	holderAfterWait := fmt.Sprintf("SELECT IF(GET_LOCK(%[1]s, %[2]d), NULLIF(RELEASE_LOCK(%[1]s), 1), IS_USED_LOCK(%[1]s))", lock, seconds(timeout))
	var killErr error
	// KILL also fails if the session has just ended, so only a second wait in vain is an error.
	for range 2 {
		holder, err := sqldb.QueryText(ctx, c, holderAfterWait)
		if err != nil || holder[0][0] != session {
			return err
		}
		killErr = c.Exec(ctx, "KILL "+session)
	}
	stuck := fmt.Errorf("session %s of an earlier jetferry process still has a transaction open; end it with KILL %[1]s", session)
	return &retry.Transient{Err: errors.Join(stuck, killErr)}
}
