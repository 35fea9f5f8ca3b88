package compose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// children reads a source once for each parent.
type children struct {
	parents  sources.Reader
	settings *definition.Related
	from     input
	since    any
}

func (c children) Read(ctx context.Context, emit func(connector.Row) error) error {
	return inOrder(ctx, c.settings.Concurrency, func(ctx context.Context, l *orderedReads) error {
		return c.parents.Read(ctx, func(row connector.Row) error {
			if row.PageEnd {
				return l.pass(ctx, row)
			}
			source, err := c.of(row)
			if err == nil {
				return l.read(ctx, source)
			}
			return l.pass(ctx, failedParent(row, err))
		})
	}, emit)
}

func failedParent(row connector.Row, cause error) connector.Row {
	row.Err = item.Fail(item.Invalid, "%s: the children of this row cannot be read: %v", row.At, cause)
	return row
}

// of gives the reader of a parent's children.
func (c children) of(row connector.Row) (sources.Reader, error) {
	if row.Err != nil {
		return nil, row.Err
	}
	parent, ok := row.Value.(item.Object)
	if !ok {
		return nil, fmt.Errorf("it is %s, not an object", item.Preview(row.Value))
	}
	values := item.Object{}
	if c.settings.Uses(connector.Since) {
		values[connector.Since] = c.since
	}
	for _, field := range c.settings.Takes {
		if field == connector.Since {
			continue
		}
		values[field], ok = parent[field]
		if !ok {
			values[field], ok = sources.FieldAt(parent, strings.Split(field, "."))
		}
		if !ok {
			return nil, fmt.Errorf("it has no field for {%s}", field)
		}
		if c.settings.Info.Typed {
			values[field] = withBytes(values[field], row)
		}
	}
	source := c.from.reader(connector.Query{Values: values, Parent: parent})
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		err := source.Read(ctx, func(child connector.Row) error {
			child.At.Name = fmt.Sprintf("%s: %s", row.At, child.At.Name)
			if !child.PageEnd {
				attach(&child, connector.Parent, item.Typed{Value: parent, Types: row.Types})
			}
			return emit(child)
		})
		if _, badParent := errors.AsType[*connector.QueryError](err); badParent {
			return emit(failedParent(row, err))
		} else if err != nil {
			return fmt.Errorf("children of %s: %w", row.At, err)
		}
		return nil
	}), nil
}

// attach sets a field in a copy of the row's value, which `each` may have given twice.
func attach(row *connector.Row, field string, value item.Typed) {
	obj, ok := row.Value.(item.Object)
	if !ok {
		if row.Err == nil {
			row.Err = fmt.Errorf("the row is %s; it must be an object to take .%s", item.Preview(row.Value), field)
		}
		return
	}
	obj = maps.Clone(obj)
	obj[field] = value.Value
	row.Value, row.Raw, row.Types = obj, nil, row.Types.With(field, value.Types)
}
