package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/suggest"
)

// scan runs the query, or else reads the whole table.
func (s *source) scan(ctx context.Context, conn sqldb.Conn, query sqldb.Query, emit func(connector.Row) error) error {
	query.AllRows = !s.config.RowSecurity
	var table *sqldb.Table
	if s.config.Table != "" {
		described, err := conn.Describe(ctx, s.config.Table)
		if errors.Is(err, sqldb.ErrNoTable) {
			return fmt.Errorf("%s has no such table, or this user may not see it; check the name and the url", s.target.Address)
		}
		if err != nil {
			return err
		}
		table, query.SQL = described, selectAll(described)
		if table.RowSecurity && !table.HidesRows {
			// The table's policies are known to show every row.
			query.AllRows = false
		}
	}
	var rows *rowDecoder
	err := conn.Stream(ctx, query, func(columns []*sqldb.Column) error {
		if table != nil {
			// The catalogue knows more about the columns than a result does.
			columns = table.Columns
		}
		rows = s.newRowDecoder(columns)
		return s.checkColumns(sqldb.Names(columns))
	}, func(cells []sqldb.Cell) error { return emit(rows.next(cells)) })
	if errors.Is(err, sqldb.ErrRowsHidden) {
		return fmt.Errorf("%w, which may hide rows from this user, and --prune would delete their records; "+
			"connect as a user with BYPASSRLS, or set `row_security: true` under sql to read only the rows that it shows", err)
	}
	return err
}

func selectAll(table *sqldb.Table) string {
	cells := sqldb.List(table.Columns, ", ", func(c *sqldb.Column, _ int) string { return table.Dialect.SelectLimited(c) })
	query := "SELECT " + cells + " FROM " + table.SQL
	if table.Primary != nil {
		query += " ORDER BY " + sqldb.QuoteAll(table.Dialect, table.Primary)
	}
	return query
}

func (s *source) checkColumns(names []string) error {
	if len(names) == 0 {
		return errors.New("it gives no columns; it must be one SELECT")
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("it has two columns named %q; rename one with AS", name)
		}
	}
	var findings []error
	for _, name := range s.env.Reads {
		if !slices.Contains(names, name) {
			findings = append(findings, fmt.Errorf("it has no column %q, which the migration reads; did you mean %q?", name, suggest.Nearest(name, names)))
		}
	}
	if len(findings) > 0 {
		return fmt.Errorf("%w The columns are %s", errors.Join(findings...), strings.Join(names, ", "))
	}
	return nil
}
