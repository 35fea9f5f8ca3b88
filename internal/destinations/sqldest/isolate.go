package sqldest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A unit is rows that are accepted or refused together: one row, or all the rows of a cycle.
type unit = []*row

// isolate calls attempt with all rows at once, and halves them for as long as the database refuses.
// It sets the refusal on the rows of each unit that is refused by itself, and clears it on the others.
func (t *tx) isolate(ctx context.Context, operation string, units []unit, attempt func([]*row) error) error {
	return t.halve(ctx, operation, units, func(rows []*row) (*sqldb.Refusal, error) {
		return t.inSavepoint(ctx, func() error { return attempt(rows) })
	})
}

// isolateRead is isolate for an attempt that changes nothing, which most databases need no savepoint for.
func (t *tx) isolateRead(ctx context.Context, units []unit, attempt func([]*row) error) error {
	if t.traits().ErrorsAbort {
		return t.isolate(ctx, "read", units, attempt)
	}
	return t.halve(ctx, "read", units, func(rows []*row) (*sqldb.Refusal, error) {
		err := attempt(rows)
		if refusal, refused := errors.AsType[*sqldb.Refusal](err); refused {
			return refusal, nil
		}
		return nil, err
	})
}

func (t *tx) halve(ctx context.Context, operation string, units []unit, attempt func([]*row) (*sqldb.Refusal, error)) error {
	if len(units) == 0 {
		return nil
	}
	rows := slices.Concat(units...)
	var refusal *sqldb.Refusal
	err := t.request(ctx, operation, func() (err error) {
		refusal, err = attempt(rows)
		return err
	})
	if err != nil {
		return err
	}
	if refusal != nil && len(units) > 1 {
		return retry.InHalves(units, func(half []unit) error { return t.halve(ctx, operation, half, attempt) })
	}
	refuse(rows, refusal)
	return nil
}

// inSavepoint runs attempt, and undoes it if the database refuses it.
func (t *tx) inSavepoint(ctx context.Context, attempt func() error) (*sqldb.Refusal, error) {
	if err := t.conn.Savepoint(ctx); err != nil {
		return nil, err
	}
	err := attempt()
	if err == nil {
		err = t.conn.ReleaseSavepoint(ctx)
	}
	refusal, refused := errors.AsType[*sqldb.Refusal](err)
	if !refused {
		return nil, err
	}
	if err := t.conn.RollbackSavepoint(ctx); err != nil {
		return nil, fmt.Errorf("%v, which ended the whole transaction (%w)", refusal, err) //nolint:errorlint // It is no longer about one row.
	}
	return refusal, nil
}

func refuse(rows []*row, refusal *sqldb.Refusal) {
	for _, r := range rows {
		r.refusal = refusal
	}
}

// singly makes each row a unit of its own.
func singly(rows []*row) []unit {
	return slices.AppendSeq(make([]unit, 0, len(rows)), slices.Chunk(rows, 1))
}

// sortIntoUnits puts each row behind those in its after, and the rows of a cycle into one unit. It sets cycle.
// This is Tarjan's algorithm for strongly connected components.
func sortIntoUnits(rows []*row) (units []unit) {
	var stack []*row
	depth := make(map[*row]int, len(rows))
	// visit returns the lowest position on the stack that can be reached from r.
	var visit func(r *row) int
	visit = func(r *row) int {
		if r.cycle != nil {
			return len(rows)
		}
		if at, open := depth[r]; open {
			return at
		}
		at := len(stack)
		depth[r], stack = at, append(stack, r)
		lowest := at
		for _, other := range r.after {
			lowest = min(lowest, visit(other))
		}
		if lowest == at {
			members := slices.Clone(stack[at:])
			for _, member := range members {
				member.cycle = members
			}
			units, stack = append(units, members), stack[:at]
		}
		return lowest
	}
	for _, r := range rows {
		visit(r)
	}
	return units
}
