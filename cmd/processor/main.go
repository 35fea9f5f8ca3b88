// Command processor writes queued items to their destinations until it is signalled.
package main

import (
	"os"

	"github.com/jetferry/jetferry/internal/cli"
	"github.com/jetferry/jetferry/internal/connectors"
)

func main() { os.Exit(cli.Main(cli.Processor, connectors.BuiltIn())) }
