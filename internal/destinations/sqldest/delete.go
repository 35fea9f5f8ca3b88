package sqldest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

var (
	errKept     = &sqldb.Refusal{Message: "a trigger, rule or policy keeps it; change that, or connect as a user to whom it does not apply"}
	errUnlocked = &sqldb.Refusal{Message: "row security lets this user read it but not lock it; add a policy that allows UPDATE and DELETE"}
)

func (t *tx) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.serve("delete from", len(requests), func(results []connector.Result) error {
		// The lock keeps new rows from referring to these while we look for such rows.
		located := t.locate(requests, results)
		if err := t.find(ctx, located, t.key, true); err != nil {
			return err
		}
		var rows []*row
		for _, r := range located {
			switch {
			case r.refusal != nil || r.matches > 1:
				results[r.index].Failure = t.notFound(r)
			case r.matches == 0:
				results[r.index].Failure = t.perhapsHidden(r, requests[r.index])
			case r.unlocked:
				results[r.index].Failure = notDeleted(errUnlocked, requests[r.index].Key)
			default:
				rows = append(rows, r)
			}
		}
		if len(rows) == 0 {
			return nil
		}
		if err := t.request(ctx, "read", func() error { return t.findReferrers(ctx, rows) }); err != nil {
			return err
		}
		var free [][]*row
		for _, unit := range ordered(rows) {
			if refusal := t.held(unit); refusal == nil {
				free = append(free, unit)
			} else {
				for _, r := range unit {
					r.refusal = refusal
				}
			}
		}
		err := t.isolate(ctx, "delete", free, func(rows []*row) error {
			if refusal := t.held(rows); refusal != nil {
				return refusal
			}
			return t.remove(ctx, rows)
		})
		for _, r := range rows {
			if r.refusal != nil {
				results[r.index].Failure = notDeleted(r.refusal, requests[r.index].Key)
			}
		}
		return err
	})
}

// remove looks again afterwards, since a trigger or a policy can skip a row without an error.
func (t *tx) remove(ctx context.Context, rows []*row) error {
	if err := t.inServerZone(ctx, func() error { return t.d.dialect.remove(ctx, t, rows) }); err != nil || !t.table.Triggers {
		return err
	}
	if err := t.fetch(ctx, rows, t.key, ""); err != nil {
		return err
	}
	if slices.ContainsFunc(rows, func(r *row) bool { return r.matches > 0 }) {
		return errKept
	}
	return nil
}

func notDeleted(refusal *sqldb.Refusal, key item.Object) *item.Failure {
	if refusal.Cause == sqldb.HiddenReference {
		return item.Fail(item.Conflict, "the row %s stays: %s", item.Preview(key), refusal)
	}
	if refusal.Cause != sqldb.BrokenReference {
		return item.Fail(item.Rejected, "the row %s cannot be deleted: %s", item.Preview(key), refusal)
	}
	failure := item.Fail(item.Conflict, "the row %s stays: %s; remove those rows or point them elsewhere, then try again", item.Preview(key), refusal)
	failure.Blocked = true
	return failure
}

func referredToBy(child string) *sqldb.Refusal {
	return &sqldb.Refusal{Message: "rows of " + child + " refer to it", Cause: sqldb.BrokenReference}
}

// held gives the reason why one of these rows must stay, which may be that its child does.
func (t *tx) held(rows []*row) *sqldb.Refusal {
	for _, r := range rows {
		if r.refusal != nil {
			return r.refusal
		}
		if slices.ContainsFunc(r.after, func(child *row) bool { return child.refusal != nil }) {
			return referredToBy(t.table.SQL)
		}
	}
	return nil
}

// findReferrers refuses the rows that others refer to, and orders those that refer to each other.
// It asks for the foreign keys each time, since missing a new one could destroy rows.
func (t *tx) findReferrers(ctx context.Context, rows []*row) error {
	keys, err := t.conn.Referrers(ctx, t.table)
	if hidden, ok := errors.AsType[*sqldb.HiddenKeys](err); ok {
		for _, r := range rows {
			r.refusal = &sqldb.Refusal{Message: hidden.Error(), Cause: sqldb.HiddenReference}
		}
		return nil
	}
	if err != nil {
		return err
	}
	going := make(map[string]*row, len(rows))
	for _, r := range rows {
		going[exactly(r.stored)] = r
	}
	for _, key := range keys {
		if key.Hidden {
			// The database itself refuses a delete that would not spread.
			for _, r := range rows {
				if key.Spreads {
					r.refusal = &sqldb.Refusal{Cause: sqldb.HiddenReference, Message: "rows of " + key.Child +
						", which this user cannot all see, may refer to it; connect as a user who may SELECT all of them, or ask for that grant"}
				}
			}
			continue
		}
		for some := range statements(rows) {
			from, args := t.referred(key, some)
			err := t.conn.Query(ctx, t.referrersQuery(key, from), args, func(found []sqldb.Cell) {
				r := some[ordinal(found[0])]
				if child := going[exactly(found[1:])]; child != nil {
					r.after = append(r.after, child)
				} else {
					r.refusal = referredToBy(key.Child)
				}
			})
			if err != nil {
				return fmt.Errorf("look for rows of %s that refer to it: %w", key.Child, err)
			}
		}
	}
	return nil
}

// referred joins k with those of the rows that a foreign key can point at.
func (t *tx) referred(key sqldb.ForeignKey, rows []*row) (from string, args []sqldb.Cell) {
	if slices.Contains(columnsOf(t.table, key.Targets), nil) {
		// The key points at columns that only an heir of the table has.
		return t.d.dialect.join(&sqldb.Table{SQL: key.Parent}, t.key, gather(rows, rowKey))
	}
	from, args = t.d.dialect.join(t.table, t.key, gather(rows, rowKey))
	if key.Part != "" {
		// Reading through the table needs no privilege on its partitions.
		from += fmt.Sprintf(" AND t.tableoid IN (SELECT %[1]s::oid UNION SELECT relid FROM pg_partition_tree(%[1]s::oid))", key.Part)
	}
	return from, args
}

// referrersQuery gives k.n for each row with children, and their keys if they are in the same table.
func (t *tx) referrersQuery(key sqldb.ForeignKey, from string) string {
	quote := t.table.Dialect.Quote
	pairs, targets := make([]string, len(key.Columns)), make([]string, len(key.Columns))
	for i, name := range key.Columns {
		targets[i] = "t." + quote(key.Targets[i])
		pairs[i] = targets[i] + " = c." + quote(name)
	}
	on := strings.Join(pairs, " AND ")
	switch {
	case key.Self():
		return fmt.Sprintf("SELECT k.n, %s FROM %s JOIN %s c ON %s", selection("c", t.key), from, key.Child, on)
	case t.table.Dialect == sqldb.SQLite:
		// Without an index on the child, SQLite would scan it once per row for EXISTS.
		return fmt.Sprintf("SELECT k.n FROM %s WHERE (%s) IN (SELECT %s FROM %s)", from, strings.Join(targets, ", "), sqldb.SQLite.QuoteAll(key.Columns), key.Child)
	default:
		return fmt.Sprintf("SELECT k.n FROM %s WHERE EXISTS (SELECT 1 FROM %s c WHERE %s)", from, key.Child, on)
	}
}
