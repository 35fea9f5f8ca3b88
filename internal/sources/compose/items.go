// Package compose turns the rows of connectors into the items of a migration: children,
// then each, then joins.
package compose

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
)

// Items builds what gives the finished items of a migration. It does no I/O.
func Items(m *definition.Migration, scope sources.Scope) (sources.Reader, error) {
	var all []input
	add := func(in definition.Input) (input, error) {
		built, err := open(in)
		all = append(all, built)
		return built, err
	}
	if m.Incremental != nil && scope.Since == nil {
		scope.Since = m.Incremental.Start.Value()
	}
	own, err := add(m.Input())
	if err != nil {
		return nil, err
	}
	query := connector.Query{Values: item.Object{}, Resume: scope.Resume, Sample: scope.Sample}
	if m.Source.Uses(connector.Since) {
		query.Values[connector.Since] = scope.Since
	}
	items := lookUp(m, scope, own, blamingDefinition(own.reader(query)))
	if m.Children != nil {
		c, err := add(m.ChildInput())
		if err != nil {
			return nil, err
		}
		items = children{parents: items, settings: m.Children, from: c, since: scope.Since}
	}
	if m.Each != nil {
		items = each(items, m.Each)
	}
	var joins []join
	for _, settings := range m.Join {
		c, err := add(m.JoinInput(settings))
		if err != nil {
			return nil, err
		}
		joins = append(joins, join{settings, c})
	}
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		if scope.Resume != "" && !own.info.Resumes {
			return fmt.Errorf("%w: it has no pages", connector.ErrCannotResume)
		}
		for _, c := range all {
			defer c.close()
		}
		if len(joins) > 0 {
			return readJoined(ctx, items, joins, scope.Joined, emit)
		}
		return items.Read(ctx, emit)
	}), nil
}

// blamingDefinition makes a query that cannot be filled in a fault of the definition, since no parent or key is to blame.
func blamingDefinition(rows sources.Reader) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		started := false
		err := rows.Read(ctx, func(row connector.Row) error {
			started = true
			return emit(row)
		})
		if _, badQuery := errors.AsType[*connector.QueryError](err); badQuery && !started {
			return &definition.Error{Message: err.Error()}
		}
		return err
	})
}

// each turns every row into the values that expr gives for it.
func each(rows sources.Reader, expr *mapping.Expr) sources.Reader {
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return rows.Read(ctx, func(row connector.Row) error {
			if row.PageEnd || row.Err != nil {
				return emit(row)
			}
			values, err := expr.All(row.Value)
			if err != nil {
				row.Err = item.Fail(item.Mapping, "%s: each: %v", row.At, err)
				return emit(row)
			}
			var parts item.Parts
			if row.Types != "" {
				parts = item.Typed{Value: row.Value, Types: row.Types}.Parts()
			}
			for _, value := range values {
				part := connector.Row{Value: value, At: row.At}
				if parts != nil {
					part.Types = parts.TypesIn(value)
				}
				if err := emit(part); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
