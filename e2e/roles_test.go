package e2e

import (
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneBinaryOfAnyNamePlaysEveryRole(t *testing.T) {
	t.Parallel()
	const custom = "acme-migrate"
	require.NoError(t, os.Symlink("jetferry", filepath.Join(binDir, custom)))
	t.Cleanup(func() { _ = os.Remove(filepath.Join(binDir, custom)) })
	r := newRig(t, `[{"id":1},{"id":2}]`)
	nats := r.onNATS()
	processor := r.serve(custom, "processor", "--listen", "127.0.0.1:0")
	rollbacker := r.with("JETFERRY_LISTEN=127.0.0.1:0").serve(custom, "rollbacker")

	for name, service := range map[string]*process{"processor": processor, "rollbacker": rollbacker} {
		service.awaitLog("program=" + name)
		r.jetferry("probe", service.listening()+"/readyz").exits(0)
	}
	var programs []string
	for _, replica := range r.status().Replicas {
		programs = append(programs, replica.Program)
	}
	assert.ElementsMatch(t, []string{"processor", "rollbacker"}, programs)

	r.start(custom, "discoverer", "--json").wait().is(0, counts{"created": 2})
	nats.command(`{"all":true}`)
	rollbacker.awaitLog("deleted=2")
	for _, service := range []*process{processor, rollbacker} {
		service.signal(syscall.SIGTERM)
		service.wait().exits(0)
	}

	r.start(custom, "run", "--no-wait").wait().exits(2).says("unknown flag", "`"+custom+" run --help`")
	assert.Contains(t, r.start(custom, "completion", "bash").wait().exits(0).stdout, "__start_"+custom+" "+custom)
}

func TestOnlyRolesWaitForNATS(t *testing.T) {
	t.Parallel()
	// A server that hangs up on everyone is as good as one that is down, and keeps its port.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	p := newRig(t, `[]`).with("NATS_URL=" + listener.Addr().String())
	for _, role := range []string{"discoverer", "processor", "rollbacker"} {
		p.start("jetferry", role).awaitLog("waiting for NATS")
	}
	p.jetferry("run").exits(1).says("connect to NATS")
}
