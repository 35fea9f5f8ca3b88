// Package connectors is the one list of the built-in sources and destinations.
package connectors

import (
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/ddl"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/destinations/httpdest"
	"github.com/jetferry/jetferry/internal/destinations/sqldest"
	"github.com/jetferry/jetferry/internal/mongodb"
	"github.com/jetferry/jetferry/internal/sources/commandsource"
	"github.com/jetferry/jetferry/internal/sources/filesource"
	"github.com/jetferry/jetferry/internal/sources/httpsource"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
)

// BuiltIn gives the connectors that every program has.
func BuiltIn() definition.Registry {
	return definition.Registry{
		Sources: []definition.Kind{
			definition.SourceKind("http", httpsource.New),
			definition.SourceKind("file", filesource.New),
			definition.SourceKind("sql", sqlsource.New),
			definition.SourceKind("command", commandsource.New),
			definition.SourceKind("mongodb", mongodb.NewSource),
			definition.SourceKind("ddl", ddl.NewSource),
		},
		Destinations: []definition.Kind{
			definition.DestinationKind("http", httpdest.New),
			definition.DestinationKind("sql", sqldest.New),
			definition.DestinationKind("file", filedest.New),
			definition.DestinationKind("mongodb", mongodb.NewDestination),
			definition.DestinationKind("ddl", ddl.New),
		},
	}
}
