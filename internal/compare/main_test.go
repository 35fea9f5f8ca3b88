package compare_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/compare"
	"github.com/jetferry/jetferry/internal/connectors"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

var mongod mongotest.Server

func TestMain(m *testing.M) {
	code := m.Run()
	sqltest.Stop()
	mongod.Stop()
	os.Exit(code)
}

// A project is a definition in a folder of its own.
type project struct {
	t   *testing.T
	dir string
	url string
}

// newProject takes the YAML under `migrations`, in which URL stands for the destination's address.
func newProject(t *testing.T, url, migrations string) *project {
	p := &project{t, t.TempDir(), url}
	p.define(migrations)
	return p
}

func (p *project) define(migrations string) {
	p.write("jetferry.yaml", "migrations:"+strings.NewReplacer("URL", p.url, "\t", "  ").Replace(migrations))
}

// single defines the migration m, from m.jsonl to the destination d.
func single(destination string) string {
	return "\n\tm: {source: {file: {path: m.jsonl}}, identity: .id, destinations: {d: {" + destination + "}}}"
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name string, lines ...string) {
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o666))
}

func (p *project) remove(name string) { require.NoError(p.t, os.RemoveAll(p.path(name))) }

func (p *project) engine() *engine.Engine {
	file, err := connectors.BuiltIn().Load(p.path("jetferry.yaml"))
	require.NoError(p.t, err)
	return engine.New(engine.Config{NATS: broker.Options{Name: "test", Namespace: "jetferry", Replicas: 1}, Lease: 10 * time.Second}, file)
}

func (p *project) run() {
	e := p.engine()
	defer e.Close()
	results, err := e.Run(p.t.Context(), nil, engine.RunOptions{})
	require.NoError(p.t, err)
	for _, r := range results {
		require.Zero(p.t, r.Failed)
	}
}

func (p *project) try(o compare.Options, names ...string) ([]compare.Report, error) {
	e := p.engine()
	defer e.Close()
	return e.Compare(p.t.Context(), names, o)
}

// expect compares one migration, and checks the number of equal items and a line for each difference.
func (p *project) expect(name string, equal int, differences ...string) compare.Report {
	p.t.Helper()
	reports, err := p.try(compare.Options{Show: 100}, name)
	require.NoError(p.t, err)
	r := reports[0]
	var lines []string
	for _, d := range r.Differences {
		line := fmt.Sprintf("%s %s", d.Verdict, d.Identity)
		if d.Verdict == compare.Extra {
			line += string(d.Key)
		}
		for _, f := range d.Fields {
			line += fmt.Sprintf(" %s=%s/%s", f.Name, []byte(f.Source), []byte(f.Stored))
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	require.ElementsMatch(p.t, differences, lines, "%+v", r)
	require.Equal(p.t, equal, r.Equal)
	require.Equal(p.t, len(differences) > 0, r.Unequal() > 0)
	return r
}
