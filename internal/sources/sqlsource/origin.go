package sqlsource

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// WithOrigin tells a destination's check which table its fields are copied from, if the migration's items are the rows of one.
func WithOrigin(ctx context.Context, m *definition.Migration, d *definition.Destination) context.Context {
	config, isSQL := m.Source.Connector.Config.(*Config)
	if !isSQL || config.Table == "" || m.Each != nil || m.Children != nil {
		return ctx
	}
	target, err := dialects.Parse(config.URL, m.Dir)
	if err != nil {
		return ctx
	}
	return schema.WithOrigin(ctx, schema.Origin{Target: target, Table: config.Table, Column: func(field string) (string, bool) {
		column, passed := d.Map.Passes(field)
		return column, passed && !slices.ContainsFunc(m.Join, func(join *definition.Join) bool { return join.Name == column })
	}})
}
