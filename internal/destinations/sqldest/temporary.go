package sqldest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// obstacleToTemporaryValues says what would notice a temporary value in some columns, or returns "" if nothing would.
func (t *tx) obstacleToTemporaryValues(ctx context.Context, columns []*sqldb.Column) (string, error) {
	switch {
	case t.table.Triggers:
		return "the table's triggers would see a temporary value", nil
	case t.table.HidesTriggers:
		return "triggers, which only the TRIGGER privilege shows, might see a temporary value", nil
	case t.table.Versioned:
		return "the table's history would keep a temporary value", nil
	}
	keys, err := t.conn.Referrers(ctx, t.table)
	if _, hidden := errors.AsType[*sqldb.HiddenKeys](err); hidden {
		return "foreign keys that this user cannot see might pass on a temporary value", nil
	}
	for _, key := range keys {
		if slices.ContainsFunc(columns, func(c *sqldb.Column) bool { return key.Targets == nil || slices.Contains(key.Targets, c.Name) }) {
			return "a temporary value might reach the rows of " + key.Child, nil
		}
	}
	return "", err
}

// writeTemporaryValues gives the rows of swaps temporary values, which frees the ones that they hold.
func (t *tx) writeTemporaryValues(ctx context.Context, rows []*row, plan swapPlan, nulls bool) error {
	for _, c := range t.table.Columns {
		var updates []*row
		for _, r := range rows {
			if slices.Contains(plan.swapped[r], c) {
				updates = append(updates, &row{by: t.key, key: r.key, exists: true, columns: []*sqldb.Column{c}, cells: t.table.Pick(r.before, []*sqldb.Column{c})})
			}
		}
		if len(updates) == 0 {
			continue
		}
		temporary, err := t.temporaryValues(ctx, c, nulls && !c.NotNull)
		if err != nil {
			return err
		}
		for _, r := range updates {
			r.cells[0], err = c.Encode(temporary(sqldb.CellText(r.cells[0])), false)
			if err != nil {
				return &sqldb.Refusal{Message: err.Error()}
			}
		}
		if err := t.insertOrUpdate(ctx, updates); err != nil {
			return err
		}
	}
	return nil
}

// temporaryValues returns a function that makes, for each value of the column, one that no row is likely to have.
func (t *tx) temporaryValues(ctx context.Context, c *sqldb.Column, null bool) (func(held string) any, error) {
	switch {
	case null:
		return func(string) any { return nil }, nil
	case c.Kind == sqldb.UUID:
		return func(string) any { return uuid.NewString() }, nil
	case c.Kind == sqldb.Text || c.Kind == sqldb.Any:
		return func(held string) any {
			// Keeping the old text at the end satisfies a check on its form, as of an email address.
			text := []rune("x" + strings.ToLower(rand.Text()[:7]) + held)
			if c.Size > 0 && len(text) > c.Size {
				text = text[1 : c.Size+1]
			}
			return string(text)
		}, nil
	case (c.Kind == sqldb.Integer || c.Kind == sqldb.Decimal || c.Kind == sqldb.Float) && !c.AutoIncrement:
		highest, err := highestIn(ctx, t.conn, t.table, c)
		return func(string) any {
			highest++
			return strconv.FormatInt(highest, 10)
		}, err
	default:
		return nil, &sqldb.Refusal{Message: fmt.Sprintf("column %q (%s) has no value to spare", c.Name, c.Type)}
	}
}
