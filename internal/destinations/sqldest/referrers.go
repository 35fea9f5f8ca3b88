package sqldest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// visibleReferrers lists the foreign keys to the table whose children the user can all see. The refusal, if any, keeps every
// row from being deleted, for the sake of the other children. The keys are read each time, since a delete could cascade through a new one.
func (t *tx) visibleReferrers(ctx context.Context) (visible []sqldb.ForeignKey, unseen *sqldb.Refusal, _ error) {
	keys, err := t.conn.Referrers(ctx, t.table)
	if hidden, ok := errors.AsType[*sqldb.HiddenKeys](err); ok {
		return nil, &sqldb.Refusal{Message: hidden.Error(), Cause: sqldb.HiddenReference}, nil
	}
	for _, key := range keys {
		if key.Hidden {
			unseen = cmp.Or(unseen, t.unseenChildren(key))
		} else {
			visible = append(visible, key)
		}
	}
	return visible, unseen, err
}

// unseenChildren refuses a delete where the children of a key cannot be looked for.
// It gives nil if the database itself would refuse to delete a parent.
func (t *tx) unseenChildren(key sqldb.ForeignKey) *sqldb.Refusal {
	if !key.Cascades && !t.table.ChecksOff {
		return nil
	}
	return &sqldb.Refusal{Cause: sqldb.HiddenReference, Message: "rows of " + key.Child +
		", which this user cannot all see, may refer to it; connect as a user who may SELECT all of them, or ask for that grant"}
}

// lockTargets waits for uncommitted children of these whole rows, and keeps new ones out.
// It finds the rows by the key's targets, since a new child in InnoDB locks only their entry in that index.
func (t *tx) lockTargets(ctx context.Context, key sqldb.ForeignKey, wholeRows [][]sqldb.Cell) error {
	targets, lock := t.table.ColumnsNamed(key.Targets), t.traits().DeleteLock
	if lock == "" || slices.Contains(targets, nil) {
		return nil
	}
	var parents []*row
	for _, cells := range wholeRows {
		if values := t.table.Pick(cells, targets); !slices.Contains(values, nil) {
			parents = append(parents, &row{by: targets, key: values})
		}
	}
	return t.fetch(ctx, parents, targets, lock)
}

// lockOtherTargets is lockTargets for rows that are locked by their key already.
func (t *tx) lockOtherTargets(ctx context.Context, keys []sqldb.ForeignKey, rows []*row) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key sqldb.ForeignKey) bool { return slices.Equal(key.Targets, t.d.env.Key) })
	if len(keys) == 0 {
		return nil
	}
	wholeRows, err := t.wholeRows(ctx, rows)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := t.lockTargets(ctx, key, wholeRows); err != nil {
			return err
		}
	}
	return nil
}

// findReferrers refuses the rows that others refer to, beyond those that are leaving.
// Where the other row is one of these, it sets after. The rows are locked.
func (t *tx) findReferrers(ctx context.Context, rows []*row) error {
	keys, unseen, err := t.visibleReferrers(ctx)
	if err != nil {
		return err
	}
	if unseen != nil {
		refuse(rows, unseen)
		return nil
	}
	if err := t.lockOtherTargets(ctx, keys, rows); err != nil {
		return err
	}
	byKey := make(map[string]*row, len(rows))
	for _, r := range rows {
		byKey[sqldb.ExactText(r.stored)] = r
	}
	counts := slices.ContainsFunc(rows, func(r *row) bool { return r.leaving.Others > 0 })
	for _, key := range keys {
		var columns []string
		if key.Self() {
			columns = sqldb.Names(t.key)
		} else if counts {
			columns = key.Columns
		}
		err := t.eachChild(ctx, key, rows, columns, func(r *row, cells []sqldb.Cell) {
			leaving := &r.leaving.Others
			if key.Self() {
				leaving = &r.leaving.Own
			}
			*leaving--
			if child := byKey[sqldb.ExactText(cells)]; key.Self() && child != nil {
				r.after = append(r.after, child)
			} else if *leaving < 0 {
				r.refusal = referredToBy(key.Child)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Referrers implements connector.Constrained.
func (d *destination) Referrers(ctx context.Context, keys []item.Object, keyFields map[string][]string) ([]connector.Referred, error) {
	t, err := d.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer t.Rollback()
	rows := t.rowsWithKeys(keys)
	if err := t.fetch(ctx, rows, t.key, ""); err != nil {
		return nil, err
	}
	referred := make([]connector.Referred, len(keys))
	for _, r := range rows {
		if r.matches == 1 {
			referred[r.index].Name = sqldb.ExactText(r.stored)
		}
	}
	foreignKeys, err := t.conn.Referrers(ctx, t.table)
	if err != nil {
		return nil, err
	}
	for _, key := range foreignKeys {
		table := d.tableID(key.Child)
		note := func(r *row, cells []sqldb.Cell) {
			referrer := connector.Referrer{Table: table, Fields: key.Columns}
			if len(cells) > 0 {
				referrer.Name = sqldb.ExactText(cells)
			}
			referred[r.index].By = append(referred[r.index].By, referrer)
		}
		if key.Hidden {
			for _, r := range rows {
				note(r, nil)
			}
		} else if err := t.eachChild(ctx, key, rows, keyFields[table], note); err != nil {
			return nil, err
		}
	}
	return referred, nil
}

// eachChild calls each with some columns of every row that refers to one of rows.
// With no columns, it calls it once for each of rows that has children.
func (t *tx) eachChild(ctx context.Context, key sqldb.ForeignKey, rows []*row, columns []string, each func(parent *row, child []sqldb.Cell)) error {
	for _, some := range t.statements(rows) {
		from, args := t.joinParents(key, some)
		err := t.conn.Query(ctx, t.childrenQuery(key, from, columns), args, func(found []sqldb.Cell) { each(some[sqldb.RowIndex(found[0])], found[1:]) })
		if err != nil {
			return fmt.Errorf("look for rows of %s that refer to it: %w", key.Child, err)
		}
	}
	return nil
}

// joinParents is sqldb.Conn.Join for those of the rows that a foreign key can point at.
func (t *tx) joinParents(key sqldb.ForeignKey, rows []*row) (from string, args []sqldb.Cell) {
	if slices.Contains(t.table.ColumnsNamed(key.Targets), nil) {
		// The key points at columns that only an inheriting table has.
		return t.conn.Join(&sqldb.Table{SQL: key.Parent}, t.key, keysOf(rows))
	}
	from, args = t.conn.Join(t.table, t.key, keysOf(rows))
	if key.Filter != "" {
		from += " AND " + key.Filter
	}
	return from, args
}

// childrenQuery selects k.n and the columns for each child, or with no columns k.n for each row that has children.
func (t *tx) childrenQuery(key sqldb.ForeignKey, from string, columns []string) string {
	dialect := t.table.Dialect
	pairs, targets := make([]string, len(key.Columns)), make([]string, len(key.Columns))
	for i, name := range key.Columns {
		targets[i] = "t." + dialect.Quote(key.Targets[i])
		pairs[i] = targets[i] + " = c." + dialect.Quote(name)
	}
	on := strings.Join(pairs, " AND ")
	switch {
	case len(columns) > 0:
		return fmt.Sprintf("SELECT k.n, %s FROM %s JOIN %s c ON %s", childColumns(dialect, columns), from, key.Child, on)
	case t.traits().SlowExists:
		return fmt.Sprintf("SELECT k.n FROM %s WHERE (%s) IN (SELECT %s FROM %s)", from, strings.Join(targets, ", "), sqldb.QuoteAll(dialect, key.Columns), key.Child)
	default:
		return fmt.Sprintf("SELECT k.n FROM %s WHERE EXISTS (SELECT 1 FROM %s c WHERE %s)", from, key.Child, on)
	}
}

// childColumns returns the expressions that read columns of the table c.
func childColumns(dialect sqldb.Dialect, names []string) string {
	return strings.Join(sqldb.Map(names, func(name string) string { return dialect.SelectExact("c." + dialect.Quote(name)) }), ", ")
}
