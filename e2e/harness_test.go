// Package e2e tests jetferry through its built binaries.
package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

// patience bounds every wait. It only turns a hang into a failure.
var patience = 3 * time.Minute

var (
	binDir string
	// trustEnv makes the binaries trust the certificate of the test servers.
	trustEnv []string
	// afterAll holds what must happen when the test binary ends, such as stopping a shared server.
	afterAll []func()
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "jetferry-bin-"); err == nil {
		err = build("../cmd/...")
	}
	if err == nil {
		trustEnv, err = testserver.TrustEnv(binDir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	for _, cleanup := range afterAll {
		cleanup()
	}
	_ = os.RemoveAll(binDir)
	os.Exit(code)
}

// build gives the binaries the race detector if the tests have it.
func build(packages string) error {
	args := []string{"build", "-ldflags=-s -w", "-o", binDir + string(filepath.Separator)}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, packages)...).CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", packages, err, out)
	}
	return nil
}

// A project is a folder with a definition, and the environment in which commands run there.
type project struct {
	t   testing.TB
	dir string
	env []string
}

// newProject writes the definition, in which tabs stand for two spaces. env holds NAME=value pairs.
func newProject(t testing.TB, definition string, env ...string) *project {
	p := &project{t: t, dir: t.TempDir(), env: env}
	p.define(definition)
	return p
}

func (p *project) define(definition string) {
	p.write("jetferry.yaml", strings.ReplaceAll(definition, "\t", "  "))
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, content string) {
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
}

func (p *project) read(name string) string {
	data, err := os.ReadFile(p.path(name))
	require.NoError(p.t, err)
	return string(data)
}

// with gives the same project with more variables.
func (p *project) with(env ...string) *project {
	return &project{p.t, p.dir, slices.Concat(p.env, env)}
}

// A process is a running binary.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// start runs one of the built programs in the background, until the test ends at the latest.
func (p *project) start(program string, args ...string) *process {
	cmd := exec.Command(filepath.Join(binDir, program), args...)
	// Nothing else is inherited, so that a developer's NATS_URL or credentials are never used.
	cmd.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "TMPDIR=" + binDir, "GORACE=atexit_sleep_ms=0", "AWS_EC2_METADATA_DISABLED=true",
	}, trustEnv, p.env)
	return p.launch(cmd)
}

// launch is start for any command.
func (p *project) launch(cmd *exec.Cmd) *process {
	proc := &process{t: p.t, cmd: cmd, done: make(chan struct{})}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.dir, &proc.stdout, &proc.stderr, time.Second
	require.NoError(p.t, proc.cmd.Start())
	go func() {
		_ = proc.cmd.Wait()
		close(proc.done)
	}()
	p.t.Cleanup(func() {
		proc.kill()
		stderr := proc.stderr.String()
		assert.NotContains(p.t, stderr, "DATA RACE")
		assert.NotContains(p.t, stderr, "panic:")
		if p.t.Failed() && stderr != "" {
			p.t.Logf("%s %s (pid %d):\n%s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), cmd.Process.Pid, stderr[max(len(stderr)-3000, 0):])
		}
	})
	return proc
}

// serve starts a processor or a rollbacker, and waits until it is ready.
func (p *project) serve(program string, args ...string) *process {
	proc := p.start(program, args...)
	proc.awaitLog("ready")
	return proc
}

func (p *process) signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	await(p.t, "the log line "+text, func() bool { return p.exited() || strings.Contains(p.stderr.String(), text) })
	require.Contains(p.t, p.stderr.String(), text)
}

// A result is how a process ended.
type result struct {
	t              testing.TB
	code           int
	stdout, stderr string
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.signal(syscall.SIGQUIT)
		<-p.done
		p.t.Fatalf("%s did not end:\n%s", p.cmd.Args, p.stderr.String())
	}
	return result{p.t, p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// jetferry runs the CLI with --json.
func (p *project) jetferry(args ...string) result {
	p.t.Helper()
	return p.start("jetferry", append(args, "--json")...).wait()
}

// counts are the numbers in the summary of one migration.
type counts map[string]int

func (r result) exits(code int) result {
	r.t.Helper()
	require.Equal(r.t, code, r.code, "stdout: %s\nstderr: %s", r.stdout, r.stderr)
	return r
}

// says checks for text on standard error.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		require.Contains(r.t, r.stderr, text)
	}
	return r
}

// summary gives the counts of each migration, having checked that they add up.
func (r result) summary() (list []counts) {
	r.t.Helper()
	var out struct{ Migrations []map[string]any }
	require.NoError(r.t, json.Unmarshal([]byte(r.stdout), &out), r.stdout)
	for _, fields := range out.Migrations {
		c := counts{}
		for name, value := range fields {
			if n, ok := value.(float64); ok {
				c[name] = int(n)
			}
		}
		if read, ok := c["read"]; ok {
			require.Equal(r.t, read, c["created"]+c["updated"]+c["unchanged"]+c["skipped"]+c["failed"]+c["pending"], r.stdout)
		}
		list = append(list, c)
	}
	return list
}

// is checks the exit code and the counts of each migration. A count that is not named must be 0, but for run and read.
func (r result) is(code int, want ...counts) result {
	r.t.Helper()
	got := r.exits(code).summary()
	require.Len(r.t, got, len(want), r.stdout)
	for i := range got {
		for name, n := range got[i] {
			if _, named := want[i][name]; !named && (n == 0 || name == "run" || name == "read") {
				delete(got[i], name)
			}
		}
	}
	require.Equal(r.t, want, got, r.stderr)
	return r
}

// A tracked is a line of `jetferry items`.
type tracked struct {
	Identity     any
	Row          int
	State        string
	Destinations map[string]struct{ Key map[string]any }
	Error        struct{ Category, Message, Subject string }
}

func (p *project) items(name string, args ...string) (list []tracked) {
	p.t.Helper()
	for line := range strings.Lines(p.jetferry(append([]string{"items", name}, args...)...).exits(0).stdout) {
		list = append(list, tracked{})
		require.NoError(p.t, json.Unmarshal([]byte(line), &list[len(list)-1]))
	}
	return list
}

// failure gives the one failed item of a migration.
func (p *project) failure(name string) tracked {
	p.t.Helper()
	list := p.items(name, "--only", "failed")
	require.Len(p.t, list, 1)
	return list[0]
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A status is what `jetferry status` says of a project with one migration.
type status struct {
	Migrations []migrationStatus
	Unknown    []string `json:"commands_for_unknown"`
	Replicas   []struct {
		Program, Host, Version string
		PID                    int
		Doing                  []string
	}
}

type migrationStatus struct {
	State    string
	Complete bool
	Next     struct{ Action, Text string }
	Run      runStatus               `json:"latest_run"`
	Waiting  int                     `json:"commands_waiting"`
	Refused  struct{ Reason string } `json:"command_refused"`
}

type runStatus struct {
	Number                        int
	Kind, State, Reason           string
	User, Definition, Fingerprint string
	Counts                        map[string]any
}

func (p *project) status() (s status) {
	p.t.Helper()
	require.NoError(p.t, json.Unmarshal([]byte(p.jetferry("status").exits(0).stdout), &s))
	return s
}

func (p *project) latestRun() runStatus { return p.status().Migrations[0].Run }

// history gives the runs of a project with one migration, newest first.
func (p *project) history() []runStatus {
	p.t.Helper()
	var out struct{ Migrations []struct{ Runs []runStatus } }
	require.NoError(p.t, json.Unmarshal([]byte(p.jetferry("runs").exits(0).stdout), &out))
	return out.Migrations[0].Runs
}
