// Package compose turns the rows of connectors into the items of a migration: children,
// then each, then joins.
package compose

import (
	"context"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

// Items gives the finished items of a migration. connect builds each of its connectors.
func Items(m *definition.Migration, scope sources.Scope, connect func(definition.Input) (sources.Connector, error)) (sources.Reader, error) {
	var all []sources.Connector
	add := func(in definition.Input) (sources.Connector, error) {
		c, err := connect(in)
		all = append(all, c)
		return c, err
	}
	if m.Incremental != nil && scope.Since == nil {
		scope.Since = m.Incremental.Start.Value()
	}
	own, err := add(m.Input())
	if err != nil {
		return nil, err
	}
	selection := connector.Query{Values: item.Object{}, Resume: scope.Resume, Sample: scope.Sample}
	if m.Source.Uses(definition.Since) {
		selection.Values[definition.Since] = scope.Since
	}
	items, err := own.Select(selection)
	if err != nil {
		return nil, fmt.Errorf("%s.source: %w", m.Name, err)
	}
	items = lookUp(m, scope, own, items)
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
	if len(m.Join) > 0 {
		j := joined{items: items, report: scope.Joined}
		for _, settings := range m.Join {
			c, err := add(m.JoinInput(settings))
			if err != nil {
				return nil, err
			}
			j.joins = append(j.joins, join{settings, c})
		}
		items = j
	}
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		if scope.Resume != "" && m.Source.HTTP == nil {
			return fmt.Errorf("%w: it has no pages", connector.ErrCannotResume)
		}
		for _, c := range all {
			defer c.Close()
		}
		return items.Read(ctx, emit)
	}), nil
}
