//go:build !unix

package ui

import "os/exec"

// interruptOnCancel leaves it to the console, which gives Ctrl-C to the command too.
func interruptOnCancel(cmd *exec.Cmd) { cmd.Cancel = nil }
