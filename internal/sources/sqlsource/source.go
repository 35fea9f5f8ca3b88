// Package sqlsource reads items from a table or a query of PostgreSQL, MySQL or SQLite.
package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/suggest"
)

// A source is a connector with its parameters bound.
type source struct {
	*database
	sql  string
	args []sqldb.Cell
}

func (s *source) Read(ctx context.Context, emit func(connector.Row) error) error {
	if s.target.Dialect != sqldb.SQLite {
		return s.read(ctx, emit)
	}
	// A reader of a SQLite file keeps every writer from committing, this migration's own destination included.
	var held sources.Hold
	defer held.Close()
	if err := s.read(ctx, held.Add); err != nil {
		return err
	}
	return held.Release(ctx, emit)
}

// read tries again after a passing failure, but only until the first row has gone out.
func (s *source) read(ctx context.Context, emit func(connector.Row) error) error {
	var started bool
	var final, emitErr error
	err := retry.Policy{Retries: connector.DefaultRetries}.Do(ctx, func() error {
		final = s.inTransaction(ctx, func(conn sqldb.Conn) error {
			return s.scan(ctx, conn, func(row connector.Row) error {
				started, emitErr = true, emit(row)
				return emitErr
			})
		})
		if started {
			return nil
		}
		return final
	})
	if emitErr != nil {
		return emitErr
	}
	if started {
		err = final
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", s.name, err)
	}
	return nil
}

func (s *source) scan(ctx context.Context, conn sqldb.Conn, emit func(connector.Row) error) error {
	query, table, err := s.plan(ctx, conn)
	if err != nil {
		return err
	}
	if s.target.Dialect == sqldb.Postgres && !s.settings.RowSecurity && (table == nil || !table.RowSecurity || table.HidesRows) {
		// The server then refuses a query to which a policy applies, also through a view.
		if err := conn.Exec(ctx, "SET LOCAL row_security = off"); err != nil {
			return err
		}
	}
	var rows *rowDecoder
	err = conn.Stream(ctx, query, s.args, func(columns []*sqldb.Column) error {
		if table != nil {
			// The catalogue knows more of them than a result does.
			columns = table.Columns
		}
		rows = s.newRowDecoder(columns)
		return s.checkColumns(sqldb.Names(columns))
	}, func(cells []sqldb.Cell) error { return emit(rows.next(cells)) })
	if sqldb.HidesRows(err) {
		return fmt.Errorf("%w, which may hide rows from this user, and --prune would delete their records; "+
			"connect as a user with BYPASSRLS, or set `row_security: true` under sql to read only the rows that it shows", err)
	}
	return err
}

// plan gives the query, and the table if the source is one.
func (s *source) plan(ctx context.Context, conn sqldb.Conn) (string, *sqldb.Table, error) {
	if s.settings.Table == "" {
		return s.sql, nil, nil
	}
	table, err := conn.Describe(ctx, s.settings.Table)
	if errors.Is(err, sqldb.ErrNoTable) {
		return "", nil, fmt.Errorf("%s has no such table, or this user may not see it; check the name and the url", s.target.Address)
	} else if err != nil {
		return "", nil, err
	}
	cells := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		cells[i] = c.Bounded(table.Dialect.Quote(c.Name))
	}
	query := "SELECT " + strings.Join(cells, ", ") + " FROM " + table.SQL
	if table.Primary != nil {
		query += " ORDER BY " + table.Dialect.QuoteAll(table.Primary)
	}
	return query, table, nil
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
	for _, name := range s.reads {
		if !slices.Contains(names, name) {
			findings = append(findings, fmt.Errorf("it has no column %q, which the migration reads; did you mean %q?", name, suggest.Nearest(name, names)))
		}
	}
	if len(findings) > 0 {
		return fmt.Errorf("%w The columns are %s", errors.Join(findings...), strings.Join(names, ", "))
	}
	return nil
}
