package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

var serverBuilt = sync.OnceValue(func() error {
	if other := os.Getenv("JETFERRY_TEST_NATS_SERVER"); other != "" {
		return os.Symlink(other, filepath.Join(binDir, "nats-server"))
	}
	if out, err := exec.Command("go", "build", "-o", binDir, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// buildServer builds nats-server from the module that jetferry embeds, unless JETFERRY_TEST_NATS_SERVER names another.
func buildServer(t testing.TB) { require.NoError(t, serverBuilt()) }

var lastPort atomic.Int32

// freePort picks below the ephemeral range, so that the port is still free when its server restarts.
func freePort(t testing.TB) int {
	for range 10_000 {
		port := 20_000 + (os.Getpid()*97+int(lastPort.Add(1)))%10_000
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// answers gives the status of a GET, or 0.
func answers(url string) int {
	resp, err := http.Get(url)
	if err != nil {
		return 0
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

// A cluster is three nats-server processes.
type cluster struct {
	*project
	nodes [3]node
}

type node struct {
	*process
	client, monitor string
}

func startCluster(t testing.TB) *cluster {
	buildServer(t)
	c := &cluster{project: &project{t: t, dir: t.TempDir()}}
	address := func() string { return fmt.Sprint("127.0.0.1:", freePort(t)) }
	routes := []string{address(), address(), address()}
	for i := range c.nodes {
		c.nodes[i] = node{client: address(), monitor: address()}
		c.write(fmt.Sprint("n", i, ".conf"), fmt.Sprintf(`
			server_name: n%d, listen: %q, http: %q
			jetstream { store_dir: "store%[1]d", sync_interval: always }
			cluster { name: test, listen: %[4]q, no_advertise: true, routes: ["nats://%s"] }`,
			i, c.nodes[i].client, c.nodes[i].monitor, routes[i], strings.Join(routes, `", "nats://`)))
		c.startNode(i)
	}
	c.awaitHealthy()
	return c
}

func (c *cluster) startNode(i int) {
	c.nodes[i].process = c.start("nats-server", "-c", fmt.Sprint("n", i, ".conf"))
}

func (c *cluster) awaitHealthy() {
	for _, n := range c.nodes {
		await(c.t, "a healthy cluster", func() bool { return answers("http://"+n.monitor+"/healthz") == http.StatusOK })
	}
}

func (c *cluster) url() string {
	return fmt.Sprintf("nats://%s,nats://%s,nats://%s", c.nodes[0].client, c.nodes[1].client, c.nodes[2].client)
}

// A proxy stands between one replica and the cluster. While it is cut, bytes wait in it, as in
// a network that has parted: nothing is refused, and what was sent arrives late.
type proxy struct {
	url string
	cut sync.RWMutex
}

func (c *cluster) proxy(t testing.TB) *proxy {
	p := &proxy{}
	var urls []string
	for i := range c.nodes {
		target := c.nodes[i].client
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		urls = append(urls, "nats://"+listener.Addr().String())
		go func() {
			for {
				near, err := listener.Accept()
				if err != nil {
					return
				}
				far, err := net.Dial("tcp", target)
				if err != nil {
					_ = near.Close()
					continue
				}
				go p.pass(near, far)
				go p.pass(far, near)
			}
		}()
	}
	p.url = strings.Join(urls, ",")
	return p
}

func (p *proxy) pass(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(gated{to, &p.cut}, from)
}

type gated struct {
	to  io.Writer
	cut *sync.RWMutex
}

func (g gated) Write(data []byte) (int, error) {
	g.cut.RLock()
	g.cut.RUnlock() //nolint:staticcheck // It only waits for the cut to end.
	return g.to.Write(data)
}
