package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
)

func TestBolt(t *testing.T) {
	connectortest.Destination(t, func(t *testing.T) connector.Destination {
		config := connectortest.Config[boltConfig](t, fmt.Sprintf("path: %q", filepath.Join(t.TempDir(), "test.db")))
		destination, err := newBolt(config, connectortest.Env())
		if err != nil {
			t.Fatal(err)
		}
		return destination
	})
}
