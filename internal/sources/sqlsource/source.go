// Package sqlsource reads items from a SQL table or query. What differs between databases is behind sqldb.Dialect.
//
// Start at Read in source.go. bind.go binds the query's parameters, scan.go runs it, and row.go decodes its rows.
package sqlsource

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/template"
)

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
	if !s.buffersRows() {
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
		readErr = s.inTransaction(ctx, func(conn sqldb.Conn) error {
			return s.scan(ctx, conn, query, func(row connector.Row) error {
				started, emitErr = true, emit(row)
				return emitErr
			})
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

// inTransaction calls use with a connection that is in a read-only transaction.
func (s *source) inTransaction(ctx context.Context, use func(sqldb.Conn) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	err = conn.BeginRead(ctx)
	if err == nil {
		err = use(conn)
	}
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
	return s.target.Connect(ctx, sqldb.Access{Timeout: time.Minute})
}

func (s *source) Close() error { return s.pool.Close() }
