package sqldest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A lookup is a cell of a key whose canonical form only the database knows, and where to put the outcome.
type lookup struct {
	cell      sqldb.Cell
	canonical *sqldb.Cell
	failure   **item.Failure
}

func (d *destination) Canonical(ctx context.Context, keys []item.Object) ([]connector.Name, error) {
	table, err := d.lastTable(ctx)
	// Check, which comes later, reports a missing table or column.
	if isMissing(err) {
		table = &sqldb.Table{}
	} else if err != nil {
		return nil, err
	}
	names := make([]connector.Name, len(keys))
	parts := make([][]sqldb.Cell, len(keys))
	lookups := map[*sqldb.Column][]lookup{}
	var fields []string
	var foldsCase bool
	for i, key := range keys {
		if len(key) != len(fields) || slices.ContainsFunc(fields, func(name string) bool { return key[name] == nil }) {
			fields = slices.Sorted(maps.Keys(key))
			foldsCase = d.foldsCase(fields)
		}
		parts[i] = make([]sqldb.Cell, len(key))
		for j, field := range fields {
			c := table.Column(field)
			cell, canonical, err := canonicalCell(c, field, key, foldsCase)
			if err != nil {
				names[i].Failure = rejected(err)
				break
			}
			parts[i][j] = cell
			if !canonical {
				lookups[c] = append(lookups[c], lookup{cell, &parts[i][j], &names[i].Failure})
			}
		}
	}
	for c, all := range lookups {
		for some := range slices.Chunk(all, 500) {
			if err := d.withConn(ctx, func(conn sqldb.Conn) error { return d.lookUp(ctx, conn, c, some) }); err != nil {
				return nil, err
			}
		}
	}
	for i := range names {
		if names[i].Failure == nil {
			names[i].Text = nameOf(parts[i])
		}
	}
	return names, nil
}

// nameOf gives a plain key as it is, so that the engine can see where it is its item's identity.
func nameOf(cells []sqldb.Cell) string {
	if len(cells) == 1 {
		if text, _ := cells[0].(string); item.IsToken(text) {
			return text
		}
	}
	return sqldb.ExactText(cells)
}

// KeyForm implements connector.KeyFormer.
func (d *destination) KeyForm(ctx context.Context) (string, error) {
	table, err := d.lastTable(ctx)
	if isMissing(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	form := []string{table.ServerVersion}
	if d.env.IgnoreCase {
		form = append(form, "ignore_case")
	}
	for _, c := range table.Columns {
		form = append(form, c.Name, c.Type, c.Cast, c.Charset, c.Collation, c.CollationVersion, c.Zone)
	}
	return fmt.Sprintf("%q", form), nil
}

// canonicalCell encodes one field of a key, in canonical form if that needs no query. c is nil for a field with no column.
func canonicalCell(c *sqldb.Column, field string, key item.Object, foldsCase bool) (_ sqldb.Cell, canonical bool, _ error) {
	if c == nil {
		if key[field] == nil {
			return nil, false, sqldb.NullKeyError(field)
		}
		if text, ok := item.Text(key[field]); ok && foldsCase {
			return sqldb.FoldCase(text), true, nil
		} else if ok {
			return text, true, nil
		}
		text, err := item.Encode(key[field])
		return string(text), true, err
	}
	cell, err := c.EncodeKey(key[field])
	if err != nil {
		return nil, false, err
	}
	if foldsCase {
		if text, isText := withoutCase(c, cell); isText {
			// The quote keeps it apart from a number with the same digits, in a column that takes both.
			return "'" + text, true, nil
		}
	}
	if text, ok := c.Dialect.Canonical(c, cell); ok {
		return sqldb.TextCell(text, cell), true, nil
	}
	return cell, false, nil
}

// lookUp halves the lookups for as long as the database cannot read one of the cells.
func (d *destination) lookUp(ctx context.Context, conn sqldb.Conn, c *sqldb.Column, lookups []lookup) error {
	cells := sqldb.Map(lookups, func(l lookup) sqldb.Cell { return l.cell })
	if err := d.env.Wait(ctx); err != nil {
		return err
	}
	texts, err := conn.Canonical(ctx, c, cells)
	refusal, refused := errors.AsType[*sqldb.Refusal](err)
	switch {
	case refused && len(lookups) > 1:
		return retry.InHalves(lookups, func(half []lookup) error { return d.lookUp(ctx, conn, c, half) })
	case refused:
		*lookups[0].failure = item.Fail(item.Rejected, "column %q (%s) cannot take %s: %s", c.Name, c.Type, item.Preview(sqldb.CellText(cells[0])), refusal)
		return nil
	case err != nil:
		return err
	}
	for i, text := range texts {
		*lookups[i].canonical = text
	}
	return nil
}
