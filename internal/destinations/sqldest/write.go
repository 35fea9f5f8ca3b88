package sqldest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

func (t *tx) Write(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return t.serve("write to", len(requests), func(results []connector.Result) error {
		present, err := t.present(ctx, requests, results)
		if err != nil {
			return err
		}
		var keyed, keyless []*row
		for i, request := range requests {
			r := &row{index: i, by: t.key, exists: present[i], assign: request.Key == nil}
			r.shown = r.assign || !t.d.env.Owned || request.Current != nil
			if results[i].Failure == nil {
				results[i].Failure = t.encode(r, request)
			}
			if results[i].Failure != nil {
				continue
			}
			if r.assign {
				keyless = append(keyless, r)
			} else {
				keyed = append(keyed, r)
			}
		}
		if t.canRewrite() {
			unsetting := slices.DeleteFunc(slices.Clone(keyed), func(r *row) bool { return len(r.unset) == 0 })
			if err := t.recall(ctx, unsetting); err != nil {
				return err
			}
		}
		// Given keys go first, so that none of them is assigned to another row.
		for _, rows := range [][]*row{keyed, keyless} {
			if err := t.store(ctx, rows); err != nil {
				return err
			}
			if err := advance(ctx, t, rows); err != nil {
				return err
			}
		}
		return t.conclude(ctx, slices.Concat(keyed, keyless), requests, results)
	})
}

// present tells which requests are about a row that exists. For an owned table nothing was read.
func (t *tx) present(ctx context.Context, requests []connector.Request, results []connector.Result) ([]bool, error) {
	present := make([]bool, len(requests))
	if !t.d.env.Owned {
		for i, request := range requests {
			present[i] = request.Current != nil && request.Key != nil
		}
		return present, nil
	}
	rows := t.locate(requests, results)
	err := t.find(ctx, rows, t.key, false)
	for _, r := range rows {
		present[r.index] = r.matches > 0
	}
	return present, err
}

// encode fills in the row's key and cells, the latter in the order of the table's columns.
func (t *tx) encode(r *row, request connector.Request) *item.Failure {
	var err error
	if !r.assign {
		if r.key, err = encodeKey(t.key, request.Key); err != nil {
			return item.Fail(item.Rejected, "%v", err)
		}
	}
	r.columns, r.cells = make([]*sqldb.Column, 0, len(request.Record)), make([]sqldb.Cell, 0, len(request.Record))
	known := 0
	for _, c := range t.table.Columns {
		v, given := request.Record[c.Name]
		if given {
			known++
		}
		var cell sqldb.Cell
		switch at := slices.Index(t.key, c); {
		case at >= 0 && !r.assign:
			cell = r.key[at]
			if r.exists {
				// Only another spelling of the same key is worth a write.
				if _, isText := v.(string); !isText || c.Kind != sqldb.Text || request.Current == nil || request.Current[c.Name] == v {
					continue
				}
				cell, err = c.Encode(v, request.Restore)
			}
		case at >= 0 && v == nil, c.Computed && request.Restore:
			continue
		case !given:
			if r.exists && !c.Computed && slices.Contains(request.Unset, c.Name) {
				r.unset = append(r.unset, c)
			}
			continue
		case c.Computed:
			err = fmt.Errorf("column %q is computed by the database, so it cannot take %s; leave it out of `map`", c.Name, item.Preview(v))
		default:
			cell, err = c.Encode(v, request.Restore)
		}
		if err != nil {
			return item.Fail(item.Rejected, "%v", err)
		}
		r.columns, r.cells = append(r.columns, c), append(r.cells, cell)
	}
	if known < len(request.Record) {
		return t.unknown(slices.Sorted(maps.Keys(request.Record))...)
	}
	if limit := t.table.MaxRow; limit > 0 && r.size() > limit {
		return item.Fail(item.Rejected, "the row has %d bytes, more than the server takes at once; raise its max_allowed_packet", r.size())
	}
	return nil
}

// store writes all rows that the database accepts in some order.
func (t *tx) store(ctx context.Context, rows []*row) error {
	units := t.arrange(rows)
	for pass := 0; len(units) > 0; pass++ {
		if err := t.isolate(ctx, "write", units, func(rows []*row) error { return t.apply(ctx, rows) }); err != nil {
			return err
		}
		if pass == 0 {
			if err := t.untangle(ctx, units); err != nil {
				return err
			}
		}
		// A row may have waited for a unique value or a parent that a later row has brought about.
		var again [][]*row
		progress := false
		for _, unit := range slices.Backward(units) {
			if refusal := unit[0].refusal; refusal == nil {
				progress = true
			} else if refusal.Cause != sqldb.BadValue {
				again = append(again, unit)
			}
		}
		if units = again; !progress {
			break
		}
	}
	return nil
}

// arrange puts parents before their children, or else rows that are alike side by side.
func (t *tx) arrange(rows []*row) [][]*row {
	references := selfReferences(t.table)
	for _, key := range references {
		columns, targets := columnsOf(t.table, key.Columns), columnsOf(t.table, key.Targets)
		parents := map[string]*row{}
		for _, r := range rows {
			if name, ok := r.name(targets); ok && !r.exists {
				parents[name] = r
			}
		}
		for _, r := range rows {
			if name, ok := r.name(columns); ok && parents[name] != nil {
				r.after = append(r.after, parents[name])
			}
		}
	}
	if len(references) > 0 {
		return ordered(rows)
	}
	var groups [][]*row
	for _, r := range rows {
		if i := slices.IndexFunc(groups, func(group []*row) bool { return r.alike(group[0]) }); i >= 0 {
			groups[i] = append(groups[i], r)
		} else {
			groups = append(groups, []*row{r})
		}
	}
	return alone(slices.Concat(groups...))
}

// name gives what the row has in these columns, unless one of them is null.
func (r *row) name(columns []*sqldb.Column) (string, bool) {
	cells := make([]sqldb.Cell, len(columns))
	for i, c := range columns {
		if r.cell(c) == nil {
			return "", false
		}
		cells[i] = sqldb.CellText(r.cell(c))
	}
	return exactly(cells), true
}

func selfReferences(table *sqldb.Table) []sqldb.ForeignKey {
	return slices.DeleteFunc(slices.Clone(table.References), func(key sqldb.ForeignKey) bool { return !key.Self() })
}

// apply is one attempt to write rows and learn how they are stored.
func (t *tx) apply(ctx context.Context, rows []*row) error {
	for _, r := range rows {
		r.stored, r.differing = nil, nil
		if r.assign {
			r.key = nil
		}
	}
	if err := t.refuseCuts(ctx, rows); err != nil {
		return err
	}
	if err := t.inServerZone(ctx, func() error { return t.change(ctx, rows) }); err != nil {
		return err
	}
	return t.confirm(ctx, rows)
}

// refuseCuts asks PostgreSQL whether a column would store less than it is given.
func (t *tx) refuseCuts(ctx context.Context, rows []*row) error {
	for _, c := range t.table.Columns {
		if !c.Cuts() {
			continue
		}
		cut, err := postgres{}.cuts(ctx, t.conn, c, gather(rows, func(r *row) []sqldb.Cell { return []sqldb.Cell{r.cell(c)} }))
		if err != nil {
			return err
		}
		if cut {
			return &sqldb.Refusal{Message: fmt.Sprintf("column %q (%s) would cut or round it; round it in the mapping, or widen the column", c.Name, c.Type)}
		}
	}
	return nil
}

// change inserts or updates each row.
func (t *tx) change(ctx context.Context, rows []*row) error {
	for some := range statements(rows) {
		var err error
		if !some[0].exists {
			err = t.d.dialect.insert(ctx, t, some)
		} else if len(some[0].columns)+len(some[0].unset) > 0 {
			err = t.d.dialect.update(ctx, t, some)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// assigned takes the whole row that an insert returned.
func (t *tx) assigned(r *row, stored []sqldb.Cell) {
	r.stored = slices.Clone(stored)
	fields := item.Object{}
	for i, cell := range t.pick(stored, t.key) {
		fields[t.key[i].Name] = t.key[i].Decode(cell, sqldb.Restorable)
	}
	// A key that could not be used again leaves the row without one, which apply refuses.
	r.key, _ = encodeKey(t.key, fields)
}

func (t *tx) conclude(ctx context.Context, rows []*row, requests []connector.Request, results []connector.Result) error {
	var orphan *row
	for _, r := range rows {
		if r.refusal == nil {
			if r.stored != nil {
				results[r.index].Record, results[r.index].Differing = t.record(r.stored), r.differing
			}
			continue
		}
		failure, blamed, err := t.explain(ctx, r, requests[r.index])
		if err != nil {
			return err
		}
		failure.Blocked = r.refusal.Cause == sqldb.NotUnique
		results[r.index].Failure = failure
		for _, key := range selfReferences(t.table) {
			if orphan == nil && r.refusal.Cause == sqldb.BrokenReference && slices.Contains(blamed, key.Columns[0]) {
				orphan = r
			}
		}
	}
	if orphan != nil && t.d.yield(item.HashText(exactly(orphan.cells))) {
		return &connector.Transient{Err: errors.New("a row refers to another of its table, which a batch under way may hold")}
	}
	return nil
}

// yield tells a batch to stand back a few times when it lacks a parent in its own table:
// batches run side by side, so it may have overtaken the one with that parent.
func (d *destination) yield(orphan item.Hash) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.yields[orphan] >= min(3, d.env.Retries-2) {
		delete(d.yields, orphan)
		return false
	}
	d.yields[orphan]++
	return true
}
