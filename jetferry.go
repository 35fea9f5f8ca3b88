// Package jetferry builds the jetferry command, with sources, destinations and jq functions of your own.
//
//	func main() {
//		jetferry.Main(
//			jetferry.Destination("redis", redis.New),
//			jetferry.Function("slug", "v1", slug),
//		)
//	}
//
// The program has every command of jetferry, and the three roles as the subcommands discoverer,
// processor and rollbacker. Started under one of those names, as through a link, it is that role alone.
// Package [connector] says what a source or a destination must do.
package jetferry

import (
	"errors"
	"fmt"
	"os"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/cli"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/mapping"
)

// An Option adds a source, a destination or a jq function to the built-in ones.
type Option struct {
	apply func(*definition.Registry) error
}

// Main runs the command line of this process, and exits. A faulty option ends it with status 2.
func Main(options ...Option) {
	registry, err := newRegistry(options)
	if err != nil {
		fmt.Fprintln(os.Stderr, "jetferry.Main:", err)
		os.Exit(2)
	}
	os.Exit(cli.Main(cli.ProgramByName(), registry))
}

func newRegistry(options []Option) (definition.Registry, error) {
	registry := connectors.BuiltIn()
	var errs []error
	for _, option := range options {
		errs = append(errs, option.apply(&registry))
	}
	return registry, errors.Join(append(errs, registry.Validate())...)
}

// Source adds a kind of source, which a definition can use under source, children and join.
// Config is a struct of its settings, with the tags that package [connector] lists.
// build must do no I/O: it is called for each read of a migration, and to check the definition.
func Source[Config any](name string, build func(Config, connector.SourceEnv) (connector.Source, error)) Option {
	return Option{func(r *definition.Registry) error {
		r.Sources = append(r.Sources, definition.SourceKind(name, build))
		return nil
	}}
}

// Destination adds a kind of destination. Config is a struct of its settings, with the tags that
// package [connector] lists. build must do no I/O: it is called once in each process, which may never write.
func Destination[Config any](name string, build func(Config, connector.Env) (connector.Destination, error)) Option {
	return Option{func(r *definition.Registry) error {
		r.Destinations = append(r.Destinations, definition.DestinationKind(name, build))
		return nil
	}}
}

// Function adds a function to every jq expression.
//
// fn is a Go function that returns T or (T, error). Its first parameter takes jq's input and the others
// take the arguments, so func(title string, limit int) string is called as `.title | slug(40)`.
// Values are copied in and out as JSON. One that does not fit exactly, an error or a panic fails that item alone.
//
// fn must be safe for concurrent use, and give the same result for the same values in every process.
// Change version whenever its results change. The migrations that call it then map their items again, and
// a replica with another version takes none of their work.
func Function(name, version string, fn any) Option {
	return Option{func(r *definition.Registry) error {
		function, err := mapping.NewFunction(name, version, fn)
		if err == nil {
			r.Functions = append(r.Functions, function)
		}
		return err
	}}
}
