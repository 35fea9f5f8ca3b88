package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/ddl"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
)

// withSchema adds the migrations that create the tables of defs. From a run of only some items it takes
// those that build indexes, since keys cannot hold until all rows are there.
func (e *Engine) withSchema(defs []*definition.Migration, o RunOptions) []*definition.Migration {
	onlySome := (o.Limit > 0 || len(o.IDs) > 0) && slices.ContainsFunc(defs, func(def *definition.Migration) bool { return !def.IsSchema() })
	return slices.DeleteFunc(slices.Clone(e.file.Migrations), func(m *definition.Migration) bool {
		if slices.Contains(defs, m) {
			return onlySome && m.FollowsRows()
		}
		needed := slices.ContainsFunc(defs, func(def *definition.Migration) bool { return def.Needs(m) })
		return !needed || !m.IsSchema() || m.FollowsRows() || o.NoWait
	})
}

// isNeeded reports whether another task of the command depends on this one.
func (t *task) isNeeded() bool {
	return slices.ContainsFunc(t.all, func(other *task) bool { return other.migration.Def.Needs(t.migration.Def) })
}

// readSchema refuses a run before any write if one of its SQL files is at fault. It tells a plan which tables to take for empty.
func (e *Engine) readSchema(ctx context.Context, defs []*definition.Migration) error {
	for _, def := range defs {
		if _, err := e.schemaRecords(ctx, def); err != nil {
			return &definition.Error{Message: fmt.Sprintf("%s: %v", def.Name, err)}
		}
	}
	if e.plan == nil {
		return nil
	}
	var err error
	e.plan.uncreated, err = e.uncreated(ctx, defs)
	return err
}

// trySourceOfSchema reads a row of the database whose tables a first run is about to create. A wrong
// source would otherwise be noticed only once those are made, and tracking is bound to their address.
func (e *Engine) trySourceOfSchema(ctx context.Context, migrations []*coord.Migration) error {
	for _, schema := range migrations {
		to, isDDL := schema.Def.Destinations[0].Connector.Config.(*ddl.Config)
		if !isDDL || schema.Def.FollowsRows() {
			continue
		}
		// A source in the same database may be one that the statements create.
		i := slices.IndexFunc(migrations, func(m *coord.Migration) bool {
			from, isSQL := m.Def.Source.Connector.Config.(*sqlsource.Config)
			return isSQL && from.URL != to.URL && slices.Equal(m.Def.Before, []*definition.Migration{schema.Def})
		})
		// The run itself reports an error of tracking.
		if run, err := schema.Store.Run(ctx); i < 0 || err != nil || run.Number > 0 {
			continue
		}
		def := migrations[i].Def
		source, err := e.source(def, sources.Scope{Sample: true})
		if err == nil {
			_, err = discover.First(ctx, def, source, 1)
		}
		if err != nil {
			return fmt.Errorf("%s: no table was created, since the source cannot be read: %w", def.Name, err)
		}
	}
	return nil
}

// schemaRecords reads a migration's statements, if its source is a SQL file.
func (e *Engine) schemaRecords(ctx context.Context, def *definition.Migration) (records []item.Object, _ error) {
	if _, isFile := def.Source.Connector.Config.(*ddl.SourceConfig); !isFile {
		return nil, nil
	}
	source, err := e.source(def, sources.Scope{})
	if err != nil {
		return nil, err
	}
	err = source.Read(ctx, func(row connector.Row) error {
		if record, ok := row.Value.(item.Object); ok {
			records = append(records, record)
		}
		return nil
	})
	return records, err
}

// uncreated finds the destinations of defs whose table is not there, and is created by a migration that they depend on.
func (e *Engine) uncreated(ctx context.Context, defs []*definition.Migration) (map[*definition.Destination]bool, error) {
	found := map[*definition.Destination]bool{}
	for _, schema := range e.file.Migrations {
		users := slices.DeleteFunc(slices.Clone(defs), func(def *definition.Migration) bool { return !def.Needs(schema) })
		if len(users) == 0 || !schema.IsSchema() {
			continue
		}
		tables, err := e.missingTables(ctx, schema)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", schema.Name, err)
		}
		for _, def := range users {
			for _, d := range def.Destinations {
				found[d] = found[d] || slices.ContainsFunc(tables, func(name string) bool { return strings.EqualFold(name, d.Info.Table) })
			}
		}
	}
	return found, nil
}

// missingTables names the tables that a run of a migration would create.
func (e *Engine) missingTables(ctx context.Context, def *definition.Migration) (tables []string, _ error) {
	if err := errors.Join(def.SourceReady(), def.DestinationsReady()); err != nil {
		return nil, err
	}
	records, err := e.schemaRecords(ctx, def)
	if err != nil {
		return nil, err
	}
	for _, d := range def.Destinations {
		if config, ok := d.Connector.Config.(*ddl.Config); ok {
			missing, err := ddl.MissingTables(ctx, *config, d.Options(), records)
			if err != nil {
				return nil, err
			}
			tables = append(tables, missing...)
		}
	}
	return tables, nil
}
