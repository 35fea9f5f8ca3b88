// Package sqlsource reads items from a table or a query of PostgreSQL, MySQL or SQLite.
package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
)

type source struct {
	settings *definition.SQLSource
	target   sqldb.Target
	// name is how messages call the source.
	name     string
	reads    []string
	fidelity sqldb.Fidelity
}

// New builds the source of a migration.
func New(m *definition.Migration) (sources.Source, error) {
	target, err := sqldb.Parse(m.Source.SQL.URL, m.Dir)
	if err != nil {
		return nil, &definition.Error{Message: fmt.Sprintf("%s.source: %v", m.Name, err)}
	}
	s := &source{settings: m.Source.SQL, target: target, name: "the query", reads: m.Reads()}
	if s.settings.Table != "" {
		s.name = fmt.Sprintf("table %q", s.settings.Table)
	}
	// Only a SQL destination understands marks.
	if !slices.ContainsFunc(m.Destinations, func(d *definition.Destination) bool { return d.SQL == nil }) {
		s.fidelity = sqldb.Marked
	}
	return s, nil
}

func (s *source) Read(ctx context.Context, emit func(sources.Row) error) error {
	if s.target.Dialect == sqldb.SQLite {
		return s.readSpooled(ctx, emit)
	}
	return s.read(ctx, emit)
}

// read tries again after a passing failure, but only until the first row has gone out.
func (s *source) read(ctx context.Context, emit func(sources.Row) error) error {
	var started bool
	var final, emitErr error
	err := retry.Policy{Retries: definition.DefaultRetries}.Do(ctx, func() error {
		final = s.scan(ctx, func(row sources.Row) error {
			started, emitErr = true, emit(row)
			return emitErr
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

func (s *source) scan(ctx context.Context, emit func(sources.Row) error) error {
	conn, err := s.target.Connect(ctx, sqldb.Access{Patience: time.Minute})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Begin(ctx); err != nil {
		return err
	}
	query, columns, err := s.plan(ctx, conn)
	if err != nil {
		return err
	}
	index := 0
	return conn.Stream(ctx, query, func(described []*sqldb.Column) error {
		if columns == nil {
			columns = described
		}
		return s.checkColumns(sqldb.Names(columns))
	}, func(cells []sqldb.Cell) error {
		index++
		return emit(s.row(index, columns, cells))
	})
}

// plan gives the query, and for a table its columns, of which the catalogue knows more than a result does.
func (s *source) plan(ctx context.Context, conn sqldb.Conn) (string, []*sqldb.Column, error) {
	if s.settings.Table == "" {
		return s.settings.Query, nil, nil
	}
	table, err := conn.Describe(ctx, s.settings.Table)
	if errors.Is(err, sqldb.ErrNoTable) {
		return "", nil, fmt.Errorf("%s has no such table, or this user may not see it; check the name and the url", s.target.Address)
	} else if err != nil {
		return "", nil, err
	}
	query := "SELECT " + table.Dialect.QuoteAll(table.Names()) + " FROM " + table.SQL
	if table.Primary != nil {
		query += " ORDER BY " + table.Dialect.QuoteAll(table.Primary)
	}
	return query, table.Columns, nil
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
			findings = append(findings, fmt.Errorf("it has no column %q, which the migration reads; did you mean %q?", name, definition.Nearest(name, names)))
		}
	}
	if len(findings) > 0 {
		return fmt.Errorf("%w The columns are %s", errors.Join(findings...), strings.Join(names, ", "))
	}
	return nil
}

func (s *source) position(index int) sources.Position {
	return sources.Position{Name: s.name, Index: index}
}

func (s *source) row(index int, columns []*sqldb.Column, cells []sqldb.Cell) sources.Row {
	value := make(item.Object, len(columns))
	row := sources.Row{Value: value, At: s.position(index)}
	for i, c := range columns {
		if text, ok := cells[i].(string); ok && !c.Binary() && !utf8.ValidString(text) {
			row.Err = fmt.Errorf("column %q holds %s, which is not UTF-8; repair it, or select it as bytes in a query", c.Name, item.Preview(text))
			continue
		}
		value[c.Name] = c.Decode(cells[i], s.fidelity)
	}
	return row
}
