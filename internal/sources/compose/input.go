package compose

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// An input is one of a migration's sources, built.
type input struct {
	source connector.Source
	info   connector.SourceInfo
	name   string
}

func open(in definition.Input) (input, error) {
	source, err := in.Open()
	return input{source: source, info: in.Source.Info, name: in.Env.Name}, err
}

func (in input) close() {
	if closer, ok := in.source.(io.Closer); ok {
		_ = closer.Close()
	}
}

// reader gives the rows of one query, each with a JSON value and a position.
func (in input) reader(q connector.Query) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		if in.info.JSONValues {
			return in.source.Read(ctx, q, emit)
		}
		return in.readConverted(ctx, q, emit)
	})
}

// readConverted does not rely on the source to pass on an error or a cancellation. A read that
// was cut short must never look complete, since a prune would undo the items that it did not reach.
func (in input) readConverted(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	var mu sync.Mutex
	var stopped error
	rows := 0
	err := in.source.Read(ctx, q, func(row connector.Row) error {
		mu.Lock()
		defer mu.Unlock()
		if stopped != nil {
			return stopped
		}
		if !row.PageEnd {
			rows++
			row = converted(row, connector.Position{Name: in.name, Index: rows})
		}
		stopped = emit(row)
		return stopped
	})
	mu.Lock()
	defer mu.Unlock()
	err = cmp.Or(stopped, err, ctx.Err())
	stopped = errors.New("emit was called after Read had returned")
	return err
}

func converted(row connector.Row, at connector.Position) connector.Row {
	row.At.Name, row.At.Index = cmp.Or(row.At.Name, at.Name), cmp.Or(row.At.Index, at.Index)
	if text, ok := row.Value.([]byte); ok {
		row.Value = json.RawMessage(text)
	}
	value, err := mapping.FromGo(row.Value)
	if err != nil && row.Err == nil {
		row.Err = fmt.Errorf("the row cannot be written as JSON: %w", err)
	}
	row.Value, row.Raw = value, nil
	return row
}

// withBytes prepares a value that was taken from a row to be a parameter of a SQL query.
// As text, the base64 of a binary key would match no row.
func withBytes(v any, from connector.Row) any {
	if !strings.Contains(string(from.Types), string(sqldb.ClassBytes)) {
		return v
	}
	return wrapBytes(v, item.Typed{Value: from.Value, Types: from.Types}.Origins())
}

func wrapBytes(v any, origins item.Origins) any {
	switch v := v.(type) {
	case string:
		if name, _ := origins.Of(v); name == string(sqldb.ClassBytes) {
			return connector.Bytes(v)
		}
	case []any:
		parts := make([]any, len(v))
		for i, part := range v {
			parts[i] = wrapBytes(part, origins)
		}
		return parts
	}
	return v
}
