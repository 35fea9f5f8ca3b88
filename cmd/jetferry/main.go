// Command jetferry is the operator's tool. Its run command is all three roles in one process.
package main

import "github.com/jetferry/jetferry"

func main() { jetferry.Main() }
