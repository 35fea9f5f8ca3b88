//go:build unix

package commandsource

import (
	"os/exec"
	"syscall"
)

// ownGroup makes ending cmd end its children too. It also keeps the terminal's Ctrl-C from
// the program, whose death would look like a fault of the source.
func ownGroup(cmd *exec.Cmd) (killRest func()) {
	// With no terminal, a password prompt fails at once; in a mere group it would hang.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
