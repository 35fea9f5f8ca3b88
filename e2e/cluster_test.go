package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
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
	c := newCluster(t, 3, "")
	for i := range c.nodes {
		c.startNode(i)
	}
	c.awaitHealthy()
	return c
}

// newCluster adds settings to each node's, and starts none. The first few nodes found the cluster, which waits for all of those.
func newCluster(t testing.TB, founders int, settings string) *cluster {
	buildServer(t)
	c := &cluster{project: &project{t: t, dir: t.TempDir()}}
	address := func() string { return fmt.Sprint("127.0.0.1:", freePort(t)) }
	routes := []string{address(), address(), address()}
	for i := range c.nodes {
		c.nodes[i] = node{client: address(), monitor: address()}
		c.write(fmt.Sprint("n", i, ".conf"), fmt.Sprintf(`
			server_name: n%d, listen: %q, http: %q
			jetstream { store_dir: "store%[1]d", sync_interval: always }
			cluster { name: test, listen: %[4]q, no_advertise: true, routes: ["nats://%s"] }
			%s`,
			i, c.nodes[i].client, c.nodes[i].monitor, routes[i], strings.Join(routes[:founders], `", "nats://`), settings))
	}
	return c
}

func (c *cluster) startNode(i int) {
	c.nodes[i].process = c.start("nats-server", "-c", fmt.Sprint("n", i, ".conf"))
}

// awaitHealthy leaves out the nodes that were never started.
func (c *cluster) awaitHealthy() {
	for _, n := range c.nodes {
		if n.process == nil {
			continue
		}
		await(c.t, "a healthy cluster", func() bool { return answers("http://"+n.monitor+"/healthz") == http.StatusOK })
	}
}

func (c *cluster) url() string {
	return fmt.Sprintf("nats://%s,nats://%s,nats://%s", c.nodes[0].client, c.nodes[1].client, c.nodes[2].client)
}

func TestAClusterKeepsThreeCopies(t *testing.T) {
	t.Parallel()
	op := newOperator()
	tier := jwt.JetStreamLimits{DiskStorage: 256 << 20, Streams: -1, Consumer: -1, MaxBytesRequired: true}
	plain := op.account(jwt.OperatorLimits{JetStreamLimits: jwt.JetStreamLimits{DiskStorage: 256 << 20}})
	onlyR1 := op.account(jwt.OperatorLimits{JetStreamTieredLimits: jwt.JetStreamTieredLimits{"R1": tier}})
	onlyR3 := op.account(jwt.OperatorLimits{JetStreamTieredLimits: jwt.JetStreamTieredLimits{"R3": tier}})
	c := newCluster(t, 2, op.config())
	r := newRig(t, `[{"id":1,"text":"ours"}]`)
	in := func(account nkeys.KeyPair, namespace string, denied ...string) (*project, client) {
		creds := r.credentials(account, denied...)
		return r.with("NATS_URL="+c.url(), "NATS_CREDS="+creds, "JETFERRY_NAMESPACE="+namespace), connect(t, c.url(), nats.UserCredentials(creds))
	}
	copies := func(nats client, namespace string) (all []int) {
		for name, info := range nats.streams() {
			if strings.Contains(name, namespace) {
				all = append(all, info.Config.Replicas)
			}
		}
		slices.Sort(all)
		return slices.Compact(all)
	}

	// Two nodes keep two copies, and say so.
	c.startNode(0)
	c.startNode(1)
	c.awaitHealthy()
	early, admin := in(plain, "early")
	early.jetferry("run").is(0, counts{"created": 1}).says("fewer copies than they should")
	assert.Equal(t, []int{2}, copies(admin, "early"))

	// Once the third is there, only a run by a user who may update streams adds its copies.
	c.startNode(2)
	c.awaitHealthy()
	await(t, "room for three copies", func() bool {
		return strings.Contains(early.jetferry("check", "--namespace", "new").stdout, "new streams get 3 copies")
	})
	assert.Contains(t, early.jetferry("check").exits(0).stdout, "stream KV_early_m has 2 copies")
	for _, reads := range [][]string{{"status"}, {"items", "m"}, {"export", "-o", "backup.jsonl", "--replicas", "3"}, {"run", "--plan"}} {
		early.jetferry(reads...).exits(0)
	}
	service, _ := in(plain, "early", "$JS.API.STREAM.UPDATE.*")
	service.jetferry("run").is(0, counts{"unchanged": 1}).says("fewer copies than they should", "STREAM.UPDATE")
	assert.Equal(t, []int{2}, copies(admin, "early"))
	assert.NotContains(t, early.jetferry("run").is(0, counts{"unchanged": 1}).stderr, "fewer copies")
	assert.Equal(t, []int{3}, copies(admin, "early"))
	early.jetferry("rollback", "m").is(0, counts{"deleted": 1})

	// One copy is kept if it was asked for, and raised if an earlier release made it.
	single, _ := in(plain, "single")
	single.jetferry("status", "--replicas", "1").exits(0)
	single.jetferry("run").is(0, counts{"created": 1})
	assert.Equal(t, []int{1}, copies(admin, "single"))
	bucket := admin.streams()["KV_single_m"].Config
	delete(bucket.Metadata, "jetferry.chosen-replicas")
	must(admin.UpdateStream(t.Context(), bucket))
	single.jetferry("rollback", "m").is(0, counts{"deleted": 1})
	assert.Equal(t, 3, admin.streams()["KV_single_m"].Config.Replicas)

	one, oneAdmin := in(onlyR1, "tiered")
	assert.NotContains(t, one.jetferry("run").is(0, counts{"created": 1}).stderr, "fewer copies")
	assert.Equal(t, []int{1}, copies(oneAdmin, "tiered"))
	assert.Contains(t, one.jetferry("check", "--replicas", "3").exits(1).stdout, "in tier R3 is 0")

	// The saved value is an object, and larger than its stream is at first.
	theirs := noisyRecord(1, 4<<20)
	r.api.set("1", theirs)
	three, threeAdmin := in(onlyR3, "tiered")
	three.jetferry("run").is(0, counts{"updated": 1})
	assert.Equal(t, []int{3}, copies(threeAdmin, "tiered"))
	three.jetferry("rollback", "m").is(0, counts{"restored": 1})
	assert.JSONEq(t, theirs, r.api.all()["1"])

	fresh, _ := in(plain, "fresh")
	fresh.jetferry("run").is(0, counts{"updated": 1})
	assert.Equal(t, []int{3}, copies(admin, "fresh"))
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
