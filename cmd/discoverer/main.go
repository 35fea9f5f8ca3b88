// Command discoverer reads a source, and queues what is new or changed for the processors.
package main

import (
	"os"

	"github.com/jetferry/jetferry/internal/cli"
	"github.com/jetferry/jetferry/internal/connectors"
)

func main() { os.Exit(cli.Main(cli.Discoverer, connectors.BuiltIn())) }
