// Package apptest starts real applications for tests. Each one is freshly installed, listens on
// loopback, makes no outbound calls, and ends with its test. One that is not installed fails
// the test; .ci/apps installs them.
package apptest

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testdaemon"
)

// find returns the program that JETFERRY_TEST_<NAME> names, or else the one on the PATH.
func find(t testing.TB, name string) string {
	variable := "JETFERRY_TEST_" + strings.ToUpper(name)
	program := testdaemon.Find(cmp.Or(os.Getenv(variable), name))
	require.NotEmpty(t, program, "%s is neither on the PATH nor named by %s; .ci/apps installs it", name, variable)
	return program
}

// newDaemon prepares a server that ends with the test. A test that fails shows the end of its log.
func newDaemon(t testing.TB, name string) *testdaemon.Daemon {
	daemon, err := testdaemon.New(name)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			log := daemon.Log()
			t.Logf("the log of %s ends:\n%s", name, log[max(0, len(log)-2000):])
		}
		daemon.Stop()
	})
	require.NoError(t, daemon.LeaveRoot())
	daemon.Env = []string{"HOME=" + daemon.Dir, "TMPDIR=" + daemon.Dir}
	return daemon
}

func run(t testing.TB, daemon *testdaemon.Daemon, program string, args ...string) string {
	out, err := daemon.Run(program, args...)
	require.NoError(t, err)
	return strings.TrimSpace(out)
}

// write makes a file that belongs to the daemon's user, since Gitea adds to its settings.
func write(t testing.TB, daemon *testdaemon.Daemon, name, content string) {
	draft := daemon.Path(filepath.Base(name) + ".draft")
	require.NoError(t, os.WriteFile(draft, []byte(content), 0o644))
	run(t, daemon, "cp", draft, name)
}

// await waits until a URL answers 200.
func await(t testing.TB, daemon *testdaemon.Daemon, url string) {
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	require.NoError(t, daemon.Await(func() error {
		reply, err := client.Get(url)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, reply.Status)
		}
		return nil
	}))
}
