//go:build unix

package ui

import (
	"os"
	"os/exec"
	"syscall"
)

// interruptOnCancel gives the command a process group of its own. Otherwise Ctrl-C would reach it
// twice, and at the second signal it does not wait for what is in flight.
func interruptOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
}
