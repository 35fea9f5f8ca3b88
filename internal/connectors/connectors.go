// Package connectors is the one list of sources and destinations.
package connectors

import (
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/destinations/httpdest"
	"github.com/jetferry/jetferry/internal/destinations/sqldest"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/commandsource"
	"github.com/jetferry/jetferry/internal/sources/compose"
	"github.com/jetferry/jetferry/internal/sources/filesource"
	"github.com/jetferry/jetferry/internal/sources/httpsource"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
)

// Source builds what gives a migration's items.
func Source(m *definition.Migration, _ sources.Scope) (sources.Source, error) {
	rows, err := connector(m)
	if err != nil || m.Each == nil {
		return rows, err
	}
	return compose.Each(rows, m.Each), nil
}

func connector(m *definition.Migration) (sources.Source, error) {
	switch {
	case m.Source.HTTP != nil:
		return httpsource.New(m)
	case m.Source.File != nil:
		return filesource.New(m)
	case m.Source.SQL != nil:
		return sqlsource.New(m)
	default:
		return commandsource.New(m)
	}
}

// Destination builds one destination.
func Destination(d *definition.Destination, env destinations.Env) (destinations.Destination, error) {
	switch {
	case d.HTTP != nil:
		return httpdest.New(d, env)
	case d.SQL != nil:
		return sqldest.New(d, env)
	default:
		return filedest.New(d, env)
	}
}
