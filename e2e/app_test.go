package e2e

import (
	"context"
	"flag"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var appSeed = flag.Uint64("app-seed", 1, "chooses where the tests of -apps kill jetferry")

// appProject copies the files of examples/apps/NAME. Folders are left out, as they hold the state of a developer's own runs.
func appProject(t *testing.T, name string, env ...string) *project {
	p := &project{t: t, dir: t.TempDir(), env: env}
	folder := filepath.Join("../examples/apps", name)
	for _, entry := range must(os.ReadDir(folder)) {
		if !entry.IsDir() {
			p.write(entry.Name(), string(must(os.ReadFile(filepath.Join(folder, entry.Name())))))
		}
	}
	return p
}

func TestPagesShowTheDefinitionsOfApps(t *testing.T) {
	t.Parallel()
	for _, path := range must(filepath.Glob("../examples/apps/*/jetferry.yaml")) {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			p := appProject(t, name)
			page := string(must(os.ReadFile("../docs/" + name + ".md")))
			assert.Contains(t, page, "```yaml\n"+p.read("jetferry.yaml")+"```\n")
			// status loads the definition, and opens no connector.
			p.jetferry("status").exits(0)
		})
	}
}

// A killer stands between jetferry and its servers, and sends it SIGKILL at a chosen request.
type killer struct {
	t      *testing.T
	random *rand.Rand

	mu       sync.Mutex
	requests []string // such as "POST /issues?a=b"
	point    killPoint
	left     int // how many more requests must fit the point; 0 when no kill is due
	victim   *process
}

// A killPoint is one of the requests that fit a pattern.
type killPoint struct {
	// request is a regular expression for a text such as "POST /issues?a=b".
	request string
	// within is how many such requests the command is sure to send. The seed picks one of them.
	within int
	// applied lets the server handle the request before the kill. Otherwise the server never sees it.
	applied bool
}

func newKiller(t *testing.T) *killer {
	t.Logf("-app-seed %d", *appSeed)
	return &killer{t: t, random: rand.New(rand.NewPCG(*appSeed, 0))}
}

// proxy returns a URL that leads to target through the killer. It keeps target's path.
func (k *killer) proxy(target string) string {
	address := must(url.Parse(target))
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = address.Scheme, address.Host, address.Host
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		victim, applied := k.note(r.Method + " " + r.URL.RequestURI())
		reply := httptest.NewRecorder()
		if victim == nil || applied {
			// A request that has left is handled to its end, even if its sender is killed meanwhile.
			ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
			defer cancel()
			forward.ServeHTTP(reply, r.WithContext(ctx))
		}
		if victim != nil {
			victim.kill()
			return
		}
		maps.Copy(w.Header(), reply.Header())
		if link := w.Header().Get("Link"); link != "" {
			// jetferry follows no link to another origin.
			w.Header().Set("Link", strings.ReplaceAll(link, address.Host, r.Host))
		}
		w.WriteHeader(reply.Code)
		_, _ = io.Copy(w, reply.Body)
	}))
	k.t.Cleanup(server.Close)
	return server.URL + address.Path
}

// note logs a request, and returns the process to kill at it, if any.
func (k *killer) note(request string) (victim *process, applied bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.requests = append(k.requests, request)
	if k.left == 0 || !regexp.MustCompile(k.point.request).MatchString(request) {
		return nil, false
	}
	k.left--
	if k.left > 0 {
		return nil, false
	}
	k.t.Logf("kill at %s (applied: %t)", request, k.point.applied)
	return k.victim, k.point.applied
}

// kill runs jetferry and kills it at the point. The test fails if the command ends before that.
func (k *killer) kill(p *project, point killPoint, args ...string) {
	k.t.Helper()
	k.mu.Lock()
	victim := p.start("jetferry", args...)
	k.point, k.left, k.victim = point, 1+k.random.IntN(point.within), victim
	k.mu.Unlock()
	ended := victim.wait()
	require.Equal(k.t, -1, ended.code, "%v ended before %+v:\n%s%s", args, point, ended.stdout, ended.stderr)
}

// during returns the requests that fit a regular expression and arrive while do runs.
func (k *killer) during(pattern string, do func()) (requests []string) {
	k.mu.Lock()
	start := len(k.requests)
	k.mu.Unlock()
	do()
	k.mu.Lock()
	defer k.mu.Unlock()
	fits := regexp.MustCompile(pattern)
	for _, request := range k.requests[start:] {
		if fits.MatchString(request) {
			requests = append(requests, request)
		}
	}
	return requests
}
