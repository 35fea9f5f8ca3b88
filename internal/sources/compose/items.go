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
	items := lookUp(m, scope, own, own.reader(query))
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
		if scope.Resume != "" && !own.info.Resumes {
			return fmt.Errorf("%w: it has no pages", connector.ErrCannotResume)
		}
		for _, c := range all {
			defer c.close()
		}
		return items.Read(ctx, emit)
	}), nil
}
