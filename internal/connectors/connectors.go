// Package connectors is the one list of sources and destinations.
package connectors

import (
	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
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

// Source builds what gives a migration's finished items. It does no I/O.
func Source(m *definition.Migration, scope sources.Scope) (sources.Reader, error) {
	return compose.Items(m, scope, connect)
}

func connect(in definition.Input) (sources.Connector, error) {
	switch {
	case in.HTTP != nil:
		return httpsource.New(in), nil
	case in.File != nil:
		return filesource.New(in)
	case in.SQL != nil:
		return sqlsource.New(in)
	default:
		return commandsource.New(in), nil
	}
}

// Destination builds one destination.
func Destination(d *definition.Destination, env connector.Env) (connector.Destination, error) {
	switch {
	case d.HTTP != nil:
		return httpdest.New(d, env)
	case d.SQL != nil:
		return sqldest.New(d, env)
	default:
		return filedest.New(d, env)
	}
}
