// Package connectortest holds the test suites that every source and destination must pass,
// the built-in ones included. Run them against the real store:
//
//	func TestDestination(t *testing.T) {
//		connectortest.Destination(t, func(t *testing.T) connector.Destination {
//			config := connectortest.Config[Config](t, `{address: "`+startServer(t)+`"}`)
//			d, err := New(config, connectortest.Env())
//			if err != nil {
//				t.Fatal(err)
//			}
//			return d
//		})
//	}
package connectortest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
)

// Env gives the Env of a destination whose key is `id`, and that is not owned.
func Env() connector.Env {
	return connector.Standalone(connector.Options{Migration: "test", Name: "test", Key: []string{"id"}, Concurrency: 4, Retries: 1})
}

// Config reads a connector's settings from YAML as a definition would: with their defaults,
// environment variables and checks. Relative paths start at the test's working folder.
func Config[C any](t testing.TB, yaml string) C {
	t.Helper()
	config, err := definition.ParseConfig[C]([]byte(yaml))
	require.NoError(t, err)
	return config
}
