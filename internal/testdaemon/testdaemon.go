// Package testdaemon runs a server program for tests, on loopback and in a temporary folder.
package testdaemon

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// A Daemon is a folder and a port, and after Start the program that uses them.
type Daemon struct {
	Dir, Port string
	// Env is added to the environment of each program.
	Env []string
	// StopSignal ends the program. It is KILL unless changed.
	StopSignal string

	// reservation holds the port until Start.
	reservation net.Listener
	owner       *syscall.Credential
	watchdog    *exec.Cmd
	lifeline    io.Closer
}

// New makes the folder and reserves a free port. Call Stop when done.
func New(name string) (*Daemon, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "jetferry-"+name+"-")
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &Daemon{Dir: dir, Port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), StopSignal: "KILL", reservation: listener}, nil
}

// Find returns the first of some programs that is installed, or "".
func Find(candidates ...string) string {
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// Address is the host and port on which the program is to listen.
func (d *Daemon) Address() string { return "127.0.0.1:" + d.Port }

// Path names a file in the folder.
func (d *Daemon) Path(name string) string { return filepath.Join(d.Dir, name) }

// LeaveRoot makes programs run as the user "nobody" if the tests run as root, which many servers refuse.
func (d *Daemon) LeaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	d.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return os.Chown(d.Dir, uid, gid)
}

func (d *Daemon) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), d.Env...)
	// Linux shares the processors among sessions. conda-forge's mongod yields its turn several times for
	// each document, and in the session of the tests would wait behind all of them each time.
	cmd.Dir, cmd.SysProcAttr = d.Dir, &syscall.SysProcAttr{Credential: d.owner, Setsid: true}
	return cmd
}

// Run runs a program in the folder, and returns its standard output.
func (d *Daemon) Run(program string, args ...string) (string, error) {
	out, err := d.command(program, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w\n%s%s", program, err, out, exit.Stderr)
	}
	return string(out), err
}

// The shell ends the server when its input closes, which it does even if the tests are killed.
// It leads a process group of its own, so the last kill reaches only the server's children.
const watch = `"$@" >log 2>&1 & read -r _; kill -s "$0" $!; wait; rm -rf "$PWD"; kill -s KILL -- -$$`

// Start runs the server in the background.
func (d *Daemon) Start(program string, args ...string) error {
	watchdog := d.command("sh", append([]string{"-c", watch, d.StopSignal, program}, args...)...)
	lifeline, err := watchdog.StdinPipe()
	if err := errors.Join(err, d.reservation.Close()); err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	d.watchdog, d.lifeline = watchdog, lifeline
	return nil
}

// Await calls ready until it succeeds. After two minutes it gives the last error, with the server's log.
func (d *Daemon) Await(ready func() error) error {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w\n%s", err, d.Log())
		}
	}
}

// Log returns what the server has printed.
func (d *Daemon) Log() string {
	log, _ := os.ReadFile(d.Path("log"))
	return string(log)
}

// Stop ends the server and removes its folder.
func (d *Daemon) Stop() {
	_ = d.reservation.Close()
	if d.watchdog != nil {
		_ = d.lifeline.Close()
		_ = d.watchdog.Wait()
	}
	_ = os.RemoveAll(d.Dir)
}
