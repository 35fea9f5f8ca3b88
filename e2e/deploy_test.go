package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type composeService struct {
	Image               string
	Entrypoint, Command []string
	Environment         map[string]string
	Volumes, Ports      []string
	Profiles            []string
	Build               string
	Healthcheck         struct{ Test []string }
}

// A stack runs the services of a Compose file as processes. Their commands, environment and
// configuration stay as written, but for container paths and addresses, which get local ones.
type stack struct {
	t        *testing.T
	services map[string]composeService
	dir      string
	ports    map[string]int
}

var (
	composeFiles    = []string{"compose.yaml", "compose.cluster.yaml"}
	composeVariable = regexp.MustCompile(`\$\{(\w+):-([^}]*)\}`)
	containerPort   = regexp.MustCompile(`([\w.-]+):(4222|6222|8222|9090)\b`)
)

func readStack(t *testing.T, file string, variables map[string]string) *stack {
	data, err := os.ReadFile(filepath.Join("../deploy", file))
	require.NoError(t, err)
	text := composeVariable.ReplaceAllStringFunc(string(data), func(written string) string {
		m := composeVariable.FindStringSubmatch(written)
		if value, set := variables[m[1]]; set {
			return value
		}
		return m[2]
	})
	var compose struct{ Services map[string]composeService }
	require.NoError(t, yaml.Unmarshal([]byte(text), &compose))
	return &stack{t, compose.Services, t.TempDir(), map[string]int{}}
}

// A container is one instance of a service.
type container struct {
	*stack
	name   string
	mounts map[string]string
}

func (s *stack) container(service, name string) container {
	c := container{s, name, map[string]string{}}
	var configs []string
	for _, volume := range s.services[service].Volumes {
		parts := strings.Split(volume, ":")
		switch source, target := parts[0], parts[1]; {
		case strings.HasSuffix(source, ".conf"):
			c.mounts[filepath.Dir(target)] = filepath.Join(s.dir, name+"-etc")
			configs = append(configs, source)
		case strings.HasPrefix(source, "."):
			c.mounts[target], _ = filepath.Abs(filepath.Join("../deploy", source))
		default:
			c.mounts[target] = filepath.Join(s.dir, source)
		}
	}
	for _, source := range configs {
		data, err := os.ReadFile(filepath.Join("../deploy", source))
		require.NoError(s.t, err)
		(&project{t: s.t, dir: s.dir}).write(filepath.Join(name+"-etc", source), c.localise(string(data)))
	}
	return c
}

func (c container) localise(text string) string {
	for target, local := range c.mounts {
		text = regexp.MustCompile(`(^|")`+target).ReplaceAllString(text, "${1}"+local)
	}
	return containerPort.ReplaceAllStringFunc(text, func(address string) string {
		host, port, _ := strings.Cut(address, ":")
		if host == "0.0.0.0" || host == "127.0.0.1" {
			host = c.name
		}
		if c.ports[host+port] == 0 {
			c.ports[host+port] = freePort(c.t)
		}
		return fmt.Sprint("127.0.0.1:", c.ports[host+port])
	})
}

func (c container) start(service string, command ...string) *process {
	p := &project{t: c.t, dir: c.dir}
	for name, value := range c.services[service].Environment {
		p.env = append(p.env, name+"="+c.localise(value))
	}
	args := slices.Clone(command)
	for i := range args {
		args[i] = c.localise(args[i])
	}
	return p.start(args[0], args[1:]...)
}

func (s *stack) up(service, name string) *process {
	return s.container(service, name).start(service, slices.Concat(s.services[service].Entrypoint, s.services[service].Command)...)
}

func (s *stack) awaitHealthy(service, name string) {
	c, check := s.container(service, name), s.services[service].Healthcheck.Test[1:]
	await(s.t, name+" to be healthy", func() bool {
		if check[0] == "wget" {
			return answers(c.localise(check[len(check)-1])) == http.StatusOK
		}
		return c.start(service, check...).wait().code == 0
	})
}

func (s *stack) run(args ...string) result {
	return s.container("jetferry", "one-off").start("jetferry", slices.Concat(s.services["jetferry"].Entrypoint, args, []string{"--json"})...).wait()
}

func TestComposeUpStartsNoRunAndBuildsOnce(t *testing.T) {
	t.Parallel()
	for _, file := range composeFiles {
		var programs, builds []string
		for name, service := range readStack(t, file, nil).services {
			if len(service.Profiles) > 0 {
				continue
			}
			programs = append(programs, slices.Concat(service.Entrypoint, service.Command)[0])
			if service.Build != "" {
				builds = append(builds, name)
			}
		}
		assert.Subset(t, []string{"nats-server", "processor", "rollbacker"}, programs, file)
		assert.Len(t, builds, 1, file)
	}
}

// The image holds jetferry, and links to it.
func TestALinkNamedForARoleIsThatRole(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	for _, role := range []string{"discoverer", "processor", "rollbacker"} {
		require.NoError(t, os.Symlink(filepath.Join(binDir, "jetferry"), p.path(role)))
		link := exec.Command(p.path(role), "--help")
		link.Env = []string{"TMPDIR=" + binDir}
		assert.Equal(t, p.start(role, "--help").wait().exits(0).stdout, p.launch(link).wait().exits(0).stdout)
	}
}

func TestComposeRunsTheExample(t *testing.T) {
	t.Parallel()
	buildServer(t)
	for file, variables := range map[string]map[string]string{"compose.yaml": {"NATS_PASSWORD": "12k$x/y@z"}, "compose.cluster.yaml": nil} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := readStack(t, file, variables)
			nodes := slices.DeleteFunc(slices.Sorted(maps.Keys(s.services)), func(name string) bool { return !strings.HasPrefix(s.services[name].Image, "nats:") })
			// The services come first here, to show that they wait for NATS.
			services := []*process{s.up("rollbacker", "rollbacker")}
			for i := range 4 {
				services = append(services, s.up("processor", fmt.Sprint("processor-", i)))
			}
			discoverer := s.up("discoverer", "discoverer")
			services[0].awaitLog("waiting for NATS")
			assert.Equal(t, http.StatusOK, answers(services[0].listening()+"/healthz"))
			assert.Equal(t, http.StatusServiceUnavailable, answers(services[0].listening()+"/readyz"))
			for _, node := range nodes {
				s.up(node, node)
				for _, port := range s.services[node].Ports {
					assert.True(t, strings.HasPrefix(port, "127.0.0.1:"), port)
				}
			}
			for _, node := range nodes {
				s.awaitHealthy(node, node)
				_, varz := get(t, s.container(node, node).localise("http://127.0.0.1:8222/varz"))
				assert.Regexp(t, `"sync_always":\s*true`, varz)
				assert.Regexp(t, `"auth_required":\s*true`, varz)
			}
			s.awaitHealthy("rollbacker", "rollbacker")
			s.awaitHealthy("processor", "processor-3")

			discoverer.wait().exits(0)
			s.run("status").is(0, counts{"migrated": 12})
			record, err := os.ReadFile(filepath.Join(s.dir, "records", "author-4.json"))
			require.NoError(t, err)
			assert.JSONEq(t, `{"id":"author-4","name":"Charlotte Brontë","born":1816}`, string(record))
			s.run("rollback", "authors").is(0, counts{"deleted": 12})
			assert.NoFileExists(t, filepath.Join(s.dir, "records", "author-4.json"))
			for _, service := range services {
				service.awaitLog("ready")
				service.signal(syscall.SIGTERM)
				service.wait().exits(0)
			}
		})
	}
}

func TestTheKubernetesManifestRuns(t *testing.T) {
	t.Parallel()
	type probe struct {
		HTTPGet struct{ Path string } `yaml:"httpGet"`
	}
	type pod struct {
		Spec struct {
			Containers []struct {
				Command   []string
				Env       []struct{ Name, Value string }
				Liveness  probe `yaml:"livenessProbe"`
				Readiness probe `yaml:"readinessProbe"`
			}
		}
	}
	var manifest struct {
		Items []struct {
			Kind string
			Data map[string]string
			Spec struct {
				Template pod
				Suspend  bool
				Job      struct{ Spec struct{ Template pod } } `yaml:"jobTemplate"`
			}
		}
	}
	data, err := os.ReadFile("../deploy/kubernetes.yaml")
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalWithOptions(data, &manifest, yaml.AllowDuplicateMapKey()))

	document, want := people(20, "a")
	r, cluster := newRig(t, document), startCluster(t)
	r.define(manifest.Items[0].Data["jetferry.yaml"])
	local := strings.NewReplacer("/migration", r.dir, "0.0.0.0:9090", "127.0.0.1:0")
	for _, object := range manifest.Items[1:] {
		c := slices.Concat(object.Spec.Template.Spec.Containers, object.Spec.Job.Spec.Template.Spec.Containers)[0]
		p := r.with("NATS_URL="+cluster.url(), "SOURCE_URL="+r.feed.URL, "DESTINATION_URL="+r.api.URL+"/records")
		for _, variable := range c.Env {
			p = p.with(variable.Name + "=" + local.Replace(variable.Value))
		}
		if object.Kind == "CronJob" {
			assert.True(t, object.Spec.Suspend, "applying the file must start no run")
			assert.Empty(t, r.api.all())
			p.start(c.Command[0]).wait().exits(0)
			continue
		}
		require.Equal(t, "Deployment", object.Kind)
		address := p.serve(c.Command[0]).listening()
		for _, probe := range []probe{c.Liveness, c.Readiness} {
			await(t, probe.HTTPGet.Path, func() bool { return answers(address+probe.HTTPGet.Path) == http.StatusOK })
		}
	}
	assert.Equal(t, want, r.api.all())
	stream, err := connect(t, cluster.url()).Stream(t.Context(), "KV_jetferry_authors")
	require.NoError(t, err)
	assert.Equal(t, 3, stream.CachedInfo().Config.Replicas)
}
