// Command jetferry is the operator's tool. Its run command is all three roles in one process.
package main

import (
	"os"

	"github.com/jetferry/jetferry/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Jetferry)) }
