// Command rollbacker serves rollback commands until it is signalled.
package main

import (
	"os"

	"github.com/jetferry/jetferry/internal/cli"
	"github.com/jetferry/jetferry/internal/connectors"
)

func main() { os.Exit(cli.Main(cli.Rollbacker, connectors.BuiltIn())) }
