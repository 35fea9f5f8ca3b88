package sqlsource

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/template"
)

type database struct {
	settings *definition.SQLSource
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

// New builds a SQL connector.
func New(in definition.Input) (sources.Connector, error) {
	c := &database{settings: in.SQL, name: "the query", reads: in.Reads, typed: in.Typed, idle: make(chan sqldb.Conn, in.Concurrency)}
	c.decodes = strings.Contains(strings.ToLower(in.SQL.Query), "base64")
	var err error
	if c.target, err = sqldb.Parse(in.SQL.URL, in.Dir); err == nil {
		c.query, err = in.SQL.Parse(func(field string) bool { return slices.Contains(in.Takes, field) })
	}
	if err != nil {
		return nil, &definition.Error{Message: fmt.Sprintf("%s: %v", in.Name, err)}
	}
	if in.SQL.Table != "" {
		c.name = fmt.Sprintf("table %q", in.SQL.Table)
	}
	// Only a SQL destination understands marks.
	if in.OnlyToSQL {
		c.fidelity = sqldb.Marked
	}
	return c, nil
}

func (c *database) Select(selection connector.Query) (sources.Reader, error) {
	b := binder{dialect: c.target.Dialect, decodes: c.decodes}
	query := c.query.Bind(func(field string) string { return b.bind(field, selection.Values[field]) })
	return &source{c, query, b.args}, b.err
}

func (c *database) Close() {
	for {
		select {
		case conn := <-c.idle:
			conn.Close()
		default:
			return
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
