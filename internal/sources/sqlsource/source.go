// Package sqlsource reads items from a SQL table or query. What differs between databases is behind sqldb.Dialect.
//
// Start at Read in source.go. bind.go binds the query's parameters, and row.go decodes its rows.
// snapshot.go and turn.go let the sources of a command read one snapshot, and keyless.go counts equal rows.
package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/suggest"
	"github.com/jetferry/jetferry/internal/template"
)

var readAccess = sqldb.Access{Timeout: time.Minute}

type source struct {
	config Config
	env    connector.SourceEnv
	target sqldb.Target
	query  template.Query
	// name is what messages call the source.
	name string
	// pool holds connections between the reads for parents or keys.
	pool sqldb.Pool
}

// New builds a SQL source.
func New(config Config, env connector.SourceEnv) (connector.Source, error) {
	target, err := dialects.Parse(config.URL, env.Dir)
	if err != nil {
		return nil, err
	}
	query, err := config.parse(env.Role.Fills)
	if err != nil {
		return nil, err
	}
	name := "the query"
	if config.Table != "" {
		name = fmt.Sprintf("table %q", config.Table)
	}
	return &source{config: config, env: env, target: target, query: query, name: name, pool: sqldb.Pool{Keep: env.Concurrency}}, nil
}

func (s *source) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	b := binder{dialect: s.target.Dialect, decodesBase64: strings.Contains(strings.ToLower(s.config.Query), "base64")}
	text := s.query.Bind(func(field string) string { return b.bind(field, q.Values[field]) })
	if b.err != nil {
		return connector.BadQuery(b.err)
	}
	query := sqldb.Query{SQL: text, Args: b.args}
	if s.config.Keyless {
		return s.readKeyless(ctx, query, q.Sample, emit)
	}
	if !s.buffersRows() || s.sharedSnapshot(ctx) != nil {
		return s.readWithRetries(ctx, query, emit)
	}
	var held sources.Buffer
	defer held.Close()
	if err := s.readWithRetries(ctx, query, held.Add); err != nil {
		return err
	}
	return held.Flush(ctx, emit)
}

// buffersRows reports whether all rows are read before the first is emitted. An open read of an embedded
// database keeps every writer from committing, this migration's own destination included.
func (s *source) buffersRows() bool { return s.target.Dialect.Traits().Embedded }

// readWithRetries tries again after a transient failure, but only until the first row has been emitted.
func (s *source) readWithRetries(ctx context.Context, query sqldb.Query, emit func(connector.Row) error) error {
	var started bool
	var readErr, emitErr error
	err := retry.Policy{Retries: connector.DefaultRetries}.Do(ctx, func() error {
		readErr = s.readOnce(ctx, query, func(row connector.Row) error {
			started, emitErr = true, emit(row)
			return emitErr
		})
		if started {
			return nil
		}
		return readErr
	})
	if emitErr != nil {
		return emitErr
	}
	if started {
		err = readErr
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", s.name, err)
	}
	return nil
}

func (s *source) readOnce(ctx context.Context, query sqldb.Query, emit func(connector.Row) error) error {
	if shared := s.sharedSnapshot(ctx); shared != nil {
		return s.readSnapshot(ctx, shared, query, emit)
	}
	return s.inTransaction(ctx, func(conn sqldb.Conn) error {
		if err := conn.BeginRead(ctx); err != nil {
			return err
		}
		return s.scan(ctx, conn, query, emit)
	})
}

// inTransaction gives use a connection, and ends the transaction that use begins on it.
func (s *source) inTransaction(ctx context.Context, use func(sqldb.Conn) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	err = use(conn)
	if err == nil && s.pool.Keep > 0 && conn.Exec(ctx, "ROLLBACK") == nil {
		s.pool.Put(conn)
		return nil
	}
	conn.Close()
	return err
}

func (s *source) connect(ctx context.Context) (sqldb.Conn, error) {
	if conn := s.pool.Take(); conn != nil {
		return conn, nil
	}
	return s.target.Connect(ctx, readAccess)
}

func (s *source) Close() error { return s.pool.Close() }

// scan runs the query, or else reads the whole table.
func (s *source) scan(ctx context.Context, conn sqldb.Conn, query sqldb.Query, emit func(connector.Row) error) error {
	query.AllRows = !s.config.RowSecurity
	var table *sqldb.Table
	if s.config.Table != "" {
		described, err := conn.Describe(ctx, s.config.Table)
		if errors.Is(err, sqldb.ErrNoTable) {
			return retry.UnlessTransient(fmt.Errorf("%s has no such table, or this user may not see it; check the name and the url", s.target.Address))
		}
		if err != nil {
			return err
		}
		table, query.SQL = described, selectAll(described)
		// A failure once the query has started would cut a MySQL connection, and with it the snapshot.
		if err := s.checkColumns(sqldb.Names(table.Columns)); err != nil {
			return err
		}
		if table.NoTransactions != "" && s.sharedSnapshot(ctx) != nil {
			slog.Warn("the table's engine has no transactions, so it is read as it is now and not from the snapshot; stop its writers, or make it InnoDB", "table", s.config.Table)
		}
		if table.RowSecurity && !table.HidesRows {
			// The table's policies are known to show every row.
			query.AllRows = false
		}
	}
	var rows *rowDecoder
	err := conn.Stream(ctx, query, func(columns []*sqldb.Column) error {
		if table != nil {
			// The catalogue knows more about the columns than a result does.
			rows = s.newRowDecoder(table.Columns)
			return nil
		}
		rows = s.newRowDecoder(columns)
		return retry.UnlessTransient(s.checkColumns(sqldb.Names(columns)))
	}, func(cells []sqldb.Cell) error { return emit(rows.next(cells)) })
	if errors.Is(err, sqldb.ErrRowsHidden) {
		return fmt.Errorf("%w, which may hide rows from this user, and --prune would delete their records; "+
			"connect as a user with BYPASSRLS, or set `row_security: true` under sql to read only the rows that it shows", err)
	}
	return err
}

func selectAll(table *sqldb.Table) string {
	cells := strings.Join(sqldb.Map(table.Columns, table.Dialect.SelectLimited), ", ")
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
	if s.config.Keyless {
		names = append(names, item.RowField, item.CopiesField)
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
