package sqldest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A question is a cell whose canonical form only the database knows.
type question struct {
	cell    sqldb.Cell
	answer  *sqldb.Cell
	failure **item.Failure
}

func (d *destination) Canonical(ctx context.Context, keys []item.Object) ([]connector.Name, error) {
	table, err := d.known(ctx)
	// Check, which comes later, has more to say about a missing table or column.
	if isMissing(err) {
		table = &sqldb.Table{}
	} else if err != nil {
		return nil, err
	}
	names := make([]connector.Name, len(keys))
	parts := make([][]sqldb.Cell, len(keys))
	questions := map[*sqldb.Column][]question{}
	var fields []string
	for i, key := range keys {
		if len(key) != len(fields) || slices.ContainsFunc(fields, func(name string) bool { return key[name] == nil }) {
			fields = slices.Sorted(maps.Keys(key))
		}
		parts[i] = make([]sqldb.Cell, len(key))
		for j, field := range fields {
			c := table.Column(field)
			if c == nil {
				c = &sqldb.Column{Name: field, Kind: sqldb.Text}
			}
			cells, err := encodeKey([]*sqldb.Column{c}, key)
			if err != nil {
				names[i].Failure = item.Fail(item.Rejected, "%v", err)
				break
			}
			var ok bool
			if parts[i][j], ok = c.Canonical(cells[0]); !ok {
				questions[c] = append(questions[c], question{cells[0], &parts[i][j], &names[i].Failure})
			}
		}
	}
	for c, all := range questions {
		for some := range slices.Chunk(all, 500) {
			if err := d.borrow(ctx, func(conn sqldb.Conn) error { return d.ask(ctx, conn, c, some) }); err != nil {
				return nil, err
			}
		}
	}
	for i := range names {
		if names[i].Failure == nil {
			names[i].Text = exactly(parts[i])
		}
	}
	return names, nil
}

// known gives the table as last described, so that the names of one run agree.
func (d *destination) known(ctx context.Context) (table *sqldb.Table, err error) {
	table, _ = d.recent()
	if table == nil {
		err = d.borrow(ctx, func(conn sqldb.Conn) (err error) {
			table, err = d.describe(ctx, conn)
			return err
		})
	}
	return table, err
}

// ask halves the questions for as long as the database cannot read one of them.
func (d *destination) ask(ctx context.Context, conn sqldb.Conn, c *sqldb.Column, questions []question) error {
	cells := make([][]sqldb.Cell, len(questions))
	for i, q := range questions {
		cells[i] = []sqldb.Cell{q.cell}
	}
	if err := d.env.Wait(ctx); err != nil {
		return err
	}
	answers, err := d.dialect.fold(ctx, conn, c, cells)
	refusal, refused := errors.AsType[*sqldb.Refusal](err)
	switch half := len(questions) / 2; {
	case !refused:
		for i, answer := range answers {
			*questions[i].answer = answer
		}
		return err
	case half == 0:
		*questions[0].failure = item.Fail(item.Rejected, "column %q (%s) cannot take %s: %s", c.Name, c.Type, item.Preview(sqldb.CellText(cells[0][0])), refusal)
		return nil
	default:
		if err := d.ask(ctx, conn, c, questions[:half]); err != nil {
			return err
		}
		return d.ask(ctx, conn, c, questions[half:])
	}
}

func firstColumn(rows [][]string, err error) (texts []string, _ error) {
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		texts = append(texts, row[0])
	}
	return texts, nil
}
