package sqlsource

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

type database struct {
	settings *Config
	target   sqldb.Target
	query    template.Query
	// name is how messages call the source.
	name     string
	reads    []string
	fidelity sqldb.Fidelity
	// typed says that rows carry their types.
	typed bool
	// decodes says that the query names base64, as one does that decodes its parameters by itself.
	decodes bool
	// idle holds connections between the reads for parents or keys.
	idle chan sqldb.Conn
}

// New builds a SQL source.
func New(config Config, env connector.SourceEnv) (connector.Source, error) {
	target, err := sqldb.Parse(config.URL, env.Dir)
	if err != nil {
		return nil, err
	}
	query, err := config.parse(env.Role.Fills)
	if err != nil {
		return nil, err
	}
	c := &database{settings: &config, target: target, query: query, name: "the query", reads: env.Reads, typed: env.Typed, idle: make(chan sqldb.Conn, env.Concurrency)}
	c.decodes = strings.Contains(strings.ToLower(config.Query), "base64")
	if config.Table != "" {
		c.name = fmt.Sprintf("table %q", config.Table)
	}
	// Only a SQL destination understands marks.
	if env.OnlyTyped {
		c.fidelity = sqldb.Marked
	}
	return c, nil
}

func (c *database) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	b := binder{dialect: c.target.Dialect, decodes: c.decodes}
	query := c.query.Bind(func(field string) string { return b.bind(field, q.Values[field]) })
	if b.err != nil {
		return connector.BadQuery(b.err)
	}
	return (&source{c, query, b.args}).Read(ctx, emit)
}

func (c *database) Close() error {
	for {
		select {
		case conn := <-c.idle:
			conn.Close()
		default:
			return nil
		}
	}
}

// inTransaction lends use a connection that sees one state of the database.
func (c *database) inTransaction(ctx context.Context, use func(sqldb.Conn) error) (err error) {
	var conn sqldb.Conn
	select {
	case conn = <-c.idle:
	default:
		if conn, err = c.target.Connect(ctx, sqldb.Access{Patience: time.Minute}); err != nil {
			return err
		}
	}
	if err = conn.Begin(ctx); err == nil {
		err = use(conn)
	}
	if err == nil && cap(c.idle) > 0 && conn.Exec(ctx, "ROLLBACK") == nil {
		select {
		case c.idle <- conn:
			return nil
		default:
		}
	}
	conn.Close()
	return err
}
