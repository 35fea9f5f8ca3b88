package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A dockerEngine is a Docker engine on this machine, with an image built from this checkout.
type dockerEngine struct {
	compose []string
	// gateway is the address at which containers reach the test.
	gateway string
	image   string
}

func findDocker(t *testing.T) dockerEngine {
	if os.Getenv("CI") == "true" {
		t.Skip("CI has no time to build the image")
	}
	gateway, err := exec.Command("docker", "network", "inspect", "bridge", "--format", "{{(index .IPAM.Config 0).Gateway}}").Output()
	if err != nil {
		t.Skip("there is no Docker engine: ", err)
	}
	e := dockerEngine{[]string{"docker", "compose"}, strings.TrimSpace(string(gateway)), "jetferry:test"}
	listener, err := net.Listen("tcp", e.gateway+":0")
	if err != nil {
		t.Skip("the Docker engine is on another machine: ", err)
	}
	require.NoError(t, listener.Close())
	if exec.Command("docker", "compose", "version").Run() != nil {
		e.compose = []string{"docker-compose"}
	}
	return e
}

// A deployment is a copy of deploy/ that runs in containers. It has a project name, an image
// name and ports of its own, so that it cannot touch a developer's deployment.
type deployment struct {
	*project
	engine dockerEngine
	name   string
}

const containerPassword = "test-password"

var publishedPort = regexp.MustCompile(`127\.0\.0\.1:\d+:`)

func (e dockerEngine) deploy(t *testing.T, file string, migration *project) deployment {
	d := deployment{&project{t: t, dir: t.TempDir()}, e, "jetferry-test-" + strings.ToLower(rand.Text()[:8])}
	originals := &project{t: t, dir: "../deploy"}
	text := strings.NewReplacer("build: ..", "build: "+must(filepath.Abs("..")), "jetferry:local", e.image).Replace(originals.read(file))
	d.write(file, publishedPort.ReplaceAllString(text, "127.0.0.1::"))
	for _, name := range []string{"nats.conf", "nats-cluster.conf"} {
		d.write(name, originals.read(name))
	}
	require.NoError(t, os.Chmod(migration.dir, 0o755))
	// Compose prefers the environment to .env, so the settings go in both.
	d.env = append([]string{
		"COMPOSE_FILE=" + file, "COMPOSE_PROJECT_NAME=" + d.name, "COMPOSE_PROFILES=",
		"NATS_PASSWORD=" + containerPassword, "MIGRATION_DIR=" + migration.dir,
	}, migration.env...)
	d.write(".env", strings.Join(d.env, "\n"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(d.compose("logs", "--tail", "20").wait().stdout)
		}
		d.compose("down", "--volumes", "--remove-orphans", "--timeout", "1").wait().exits(0)
	})
	return d
}

func (d deployment) command(args ...string) *process {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), d.env...)
	return d.launch(cmd)
}

func (d deployment) compose(args ...string) *process {
	return d.command(slices.Concat(d.engine.compose, args)...)
}

func (d deployment) docker(args ...string) []string {
	d.t.Helper()
	return strings.Fields(d.command(append([]string{"docker"}, args...)...).wait().exits(0).stdout)
}

func (d deployment) scale(processors int) {
	d.t.Helper()
	d.compose("up", "--detach", "--wait", "--scale", fmt.Sprint("processor=", processors)).wait().exits(0)
}

// containers gives the IDs of a service's containers, whether or not they run.
func (d deployment) containers(service string) []string {
	return d.docker("ps", "--all", "--quiet", "--filter", "label=com.docker.compose.project="+d.name, "--filter", "label=com.docker.compose.service="+service)
}

func (d deployment) address(container string) string {
	return d.docker("inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container)[0]
}

// run runs the CLI in a container of its own.
func (d deployment) run(args ...string) result {
	return d.compose(slices.Concat([]string{"run", "--rm", "jetferry"}, args, []string{"--json"})...).wait()
}

// runs gives the kind and the state of each run, newest first.
func (d deployment) runs() (list []string) {
	var out struct{ Migrations []struct{ Runs []runStatus } }
	require.NoError(d.t, json.Unmarshal([]byte(d.run("runs").exits(0).stdout), &out))
	for _, run := range out.Migrations[0].Runs {
		list = append(list, run.Kind+" "+run.State)
	}
	return list
}

// connect reaches NATS through a published port.
func (d deployment) connect() client {
	node := slices.Concat(d.containers("nats"), d.containers("nats-1"))[0]
	return connect(d.t, d.docker("port", node, "4222")[0], nats.UserInfo("jetferry", containerPassword))
}

// newAPI serves a destination that containers can reach.
func (e dockerEngine) newAPI(t *testing.T) *api {
	a := &api{records: records{}, calls: map[string]int{}}
	a.Server = &httptest.Server{Listener: must(net.Listen("tcp", e.gateway+":0")), Config: &http.Server{Handler: a, ReadHeaderTimeout: patience}}
	a.Start()
	t.Cleanup(a.Close)
	return a
}

func TestContainers(t *testing.T) {
	engine := findDocker(t)
	for _, file := range composeFiles {
		t.Run(file, func(t *testing.T) { testContainers(t, engine, file) })
	}
}

func testContainers(t *testing.T, engine dockerEngine, file string) {
	const items = 2000
	document, want := people(items, "a")
	destination := engine.newAPI(t)
	destination.set("1", `{"id":1,"name":"theirs"}`)
	destination.set("other", `{"name":"theirs"}`)
	original := destination.all()
	want["other"] = original["other"]
	migration := newProject(t, rigDefinition("source: {file: {path: people.json}}", "to concurrency: 2"), "API="+destination.URL)
	migration.write("people.json", document)

	d := engine.deploy(t, file, migration)
	build := d.compose("build")
	// A build can take longer than patience.
	<-build.done
	build.wait().exits(0)
	d.scale(2)
	require.Empty(t, d.runs(), "starting the services must start no run")

	// Writes are slow until the faults are made, so that each meets a replica at work.
	var writers sync.Map
	faultsMade := make(chan struct{})
	destination.onPut(func(c *call) {
		host, _, _ := net.SplitHostPort(c.RemoteAddr)
		writers.Store(host, true)
		select {
		case <-faultsMade:
		case <-time.After(time.Second):
		}
		if c.id == "1999" || c.id == "2000" {
			c.refuse(http.StatusUnprocessableEntity, "name is too long")
			return
		}
		c.apply()
	})
	discoverer := d.compose("run", "--rm", "discoverer", "m", "--json")
	destination.awaitWrites(t, 1)
	require.Len(t, d.containers("processor"), 2, "starting a run must keep the scale")

	d.scale(4)
	processors := d.containers("processor")
	require.Len(t, processors, 4)
	for _, processor := range processors {
		address := d.address(processor)
		await(t, "a write from "+address, func() bool {
			_, wrote := writers.Load(address)
			return wrote
		})
	}
	killed, cutOff, network := processors[0], processors[3], d.name+"_default"
	d.docker("kill", killed)
	d.docker("network", "disconnect", network, cutOff)
	require.Less(t, len(destination.all()), items/2, "the faults must come during the run")
	close(faultsMade)

	discoverer.wait().is(3, counts{"created": items - 3, "updated": 1, "failed": 2})
	last := want["2000"]
	maps.DeleteFunc(want, func(id, _ string) bool { return id == "1999" || id == "2000" })
	require.Equal(t, want, destination.all())

	d.docker("network", "connect", network, cutOff)
	await(t, "the replica to find NATS again", func() bool {
		return d.command("docker", "exec", cutOff, "jetferry", "probe", "http://127.0.0.1:9090/readyz").wait().code == 0
	})
	destination.on(nil)
	d.run("replay", "--subject", "jetferry.failed.m.rejected.2000").is(0, counts{"created": 1})
	want["2000"] = last
	require.Equal(t, want, destination.all())

	d.connect().command(`{"all":true}`)
	history := []string{"rollback done", "replay done", "migrate done"}
	await(t, "the rollback", func() bool { return d.runs()[0] == history[0] })
	require.Equal(t, original, destination.all())

	writes := destination.count(http.MethodPut)
	d.scale(8)
	assert.Len(t, d.containers("processor"), 8)
	assert.Empty(t, d.containers("discoverer"))
	assert.Equal(t, history, d.runs())
	assert.Equal(t, writes, destination.count(http.MethodPut))
	assert.Equal(t, original, destination.all())
}
