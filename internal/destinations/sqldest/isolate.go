package sqldest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// isolate applies attempt to all rows at once, and halves them for as long as the database
// refuses. It leaves the refusal on the rows of each unit that is refused by itself.
func (t *tx) isolate(ctx context.Context, operation string, units [][]*row, attempt func([]*row) error) error {
	if len(units) == 0 {
		return nil
	}
	rows := slices.Concat(units...)
	var refusal *sqldb.Refusal
	err := t.request(ctx, operation, func() error {
		if err := t.conn.Mark(ctx); err != nil {
			return err
		}
		err := attempt(rows)
		if err == nil {
			err = t.conn.Keep(ctx)
		}
		var refused bool
		if refusal, refused = errors.AsType[*sqldb.Refusal](err); !refused {
			return err
		}
		if err := t.conn.Discard(ctx); err != nil {
			return fmt.Errorf("%v, which ended the whole transaction (%w)", refusal, err) //nolint:errorlint // It is no longer about one row.
		}
		return nil
	})
	if err != nil {
		return err
	}
	if refusal == nil || len(units) == 1 {
		for _, r := range rows {
			r.refusal = refusal
		}
		return nil
	}
	if err := t.isolate(ctx, operation, units[:len(units)/2], attempt); err != nil {
		return err
	}
	return t.isolate(ctx, operation, units[len(units)/2:], attempt)
}

func alone(rows []*row) [][]*row {
	return slices.AppendSeq(make([][]*row, 0, len(rows)), slices.Chunk(rows, 1))
}

// ordered puts each row behind those in its after, and the rows of a cycle into one unit.
// This is Tarjan's algorithm for strongly connected components.
func ordered(rows []*row) (units [][]*row) {
	var stack []*row
	depth := make(map[*row]int, len(rows))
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
			unit := slices.Clone(stack[at:])
			for _, member := range unit {
				member.cycle = unit
			}
			units, stack = append(units, unit), stack[:at]
		}
		return lowest
	}
	for _, r := range rows {
		visit(r)
	}
	return units
}
