package connectors

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/compose"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	sqltest.Stop()
	os.Exit(code)
}

// A world is a folder and an API that a migration reads.
type world struct {
	t        *testing.T
	dir, api string
	scope    sources.Scope
	// before, if set, sees each request first.
	before func(*http.Request)

	mu    sync.Mutex
	asked []string
}

// newWorld serves the entries whose name is a request URI, and writes the others as files.
// The body "500" is that status, and an unknown URI is 404.
func newWorld(t *testing.T, entries map[string]string) *world {
	w := &world{t: t, dir: t.TempDir()}
	for name, content := range entries {
		if name[0] != '/' {
			require.NoError(t, os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600))
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.asked = append(w.asked, r.URL.RequestURI())
		w.mu.Unlock()
		if w.before != nil {
			w.before(r)
		}
		switch body, found := entries[r.URL.RequestURI()]; {
		case !found:
			http.NotFound(out, r)
		case body == "500":
			out.WriteHeader(http.StatusInternalServerError)
		default:
			fmt.Fprint(out, body)
		}
	}))
	t.Cleanup(server.Close)
	w.api = server.URL
	return w
}

// source takes a migration's settings as the inside of a YAML map, with API for the server.
func (w *world) source(settings string) sources.Reader {
	w.t.Helper()
	if !strings.Contains(settings, "identity:") {
		settings += ", identity: .id"
	}
	text := "migrations: {m: {destinations: {d: {file: {path: 'out/{id}'}}}, " + strings.NewReplacer("API/", w.api+"/", "\n", " ", "\t", "").Replace(settings) + "}}"
	file, err := BuiltIn().Parse(filepath.Join(w.dir, "jetferry.yaml"), []byte(text), nil)
	require.NoError(w.t, err)
	source, err := compose.Items(file.Migrations[0], w.scope)
	require.NoError(w.t, err)
	return source
}

// read shows an item as JSON without quotes, a failed one as its category, and the end of
// a page as "|" if it can be resumed from and else as ".".
func (w *world) read(settings string) (string, error) {
	w.t.Helper()
	// A request of the last read may have outlived its error.
	w.mu.Lock()
	w.asked = nil
	w.mu.Unlock()
	var shown []string
	err := w.source(settings).Read(w.t.Context(), func(row connector.Row) error {
		data, _ := item.Encode(row.Value)
		if row.Raw != nil {
			assert.JSONEq(w.t, string(data), string(row.Raw))
		}
		text := strings.ReplaceAll(string(data), `"`, "")
		switch failure, _ := row.Err.(*item.Failure); { //nolint:errorlint // The contract has it unwrapped.
		case row.Resume != "":
			text = "|"
		case row.PageEnd:
			text = "."
		case failure != nil:
			text = string(failure.Category)
		case row.Err != nil:
			text = "invalid"
		case row.JoinFailure != nil:
			text += string(row.JoinFailure.Category)
		}
		shown = append(shown, text)
		return nil
	})
	return strings.Join(shown, " "), err
}

func (w *world) gives(settings, want string) {
	w.t.Helper()
	got, err := w.read(settings)
	require.NoError(w.t, err)
	assert.Equal(w.t, want, got)
}

func (w *world) fails(settings, after, message string) {
	w.t.Helper()
	got, err := w.read(settings)
	require.ErrorContains(w.t, err, message)
	assert.Equal(w.t, after, got)
}

const incremental = ", incremental: {by: .at, start: 0}"

func TestSinceInAURLAndInArguments(t *testing.T) {
	w := newWorld(t, map[string]string{"/a?since=2024-07-01T09%3A30%3A00%2B02%3A00": "[1]", "/a?since=0": "[0]"})
	const web = "source: {http: {url: 'API/a?since={since}'}}" + incremental
	w.gives(web, "0 .")
	w.scope.Since = "2024-07-01T09:30:00+02:00"
	w.gives(web, "1 .")
	w.gives(`source: {command: {run: [printf, '"%s"\n', '--since={since}', '{id}']}}`+incremental, "--since=2024-07-01T09:30:00+02:00 {id}")
}

func TestOnlyAnUnusableSinceIsAFaultOfTheDefinition(t *testing.T) {
	w := newWorld(t, map[string]string{"a.json": `[{"id": "x/y"}]`})
	var invalid *definition.Error
	_, err := w.read("source: {command: {run: [echo, '{since}']}}, incremental: {by: .id, start: '-x'}")
	require.ErrorAs(t, err, &invalid)
	assert.ErrorContains(t, err, "take for an option")
	_, err = w.read("source: {file: {path: a.json}}, join: {j: {by: .id, file: {path: '{key}.json'}}}")
	require.ErrorContains(t, err, "would name another place")
	assert.NotErrorAs(t, err, &invalid)
}

func TestAResumePointIsForOneSince(t *testing.T) {
	w := newWorld(t, map[string]string{"/a?since=0&page=1": "[1]", "/a?since=0&page=2": "[2]", "/a?since=0&page=3": "[]", "a.json": "[1]"})
	const web = "source: {http: {url: 'API/a?since={since}', paginate: {type: page}}}" + incremental
	var points []string
	require.NoError(t, w.source(web).Read(t.Context(), func(row connector.Row) error {
		points = append(points, row.Resume)
		return nil
	}))
	w.scope.Resume = points[1]
	w.gives(web, "2 | .")
	w.scope.Since = 5
	for _, settings := range []string{web, "source: {file: {path: a.json}}"} {
		_, err := w.read(settings)
		assert.ErrorIs(t, err, connector.ErrCannotResume)
	}
}

func TestSQLParametersAreBound(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id bigint PRIMARY KEY, name varchar(20), at "+db.Pick("timestamptz", "datetime(6)", "text")+")",
			"INSERT INTO r VALUES (1, 'O''Neil', '2024-07-01"+db.Pick(" 09:00:00Z", " 09:00:00", "T09:00:00Z")+"'), (9007199254740993, 'b', '2024-07-01"+
				db.Pick(" 10:00:00Z", " 10:00:00", "T10:00:00Z")+"'), (9007199254740992, 'c', NULL)")
		query := func(where string) string {
			return fmt.Sprintf(`sql: {url: %q, query: "SELECT id, name FROM r WHERE %s"}`, db.URL, where)
		}
		w := newWorld(t, map[string]string{"a.json": `[{"id": "1", "n": "O'Neil"}, {"id": 9007199254740993, "n": "' OR ''='"}]`})
		w.scope.Since = "2024-07-01T09:30:00Z"
		w.gives("source: {"+query("at >= {since} AND at >= '{since}'")+"}, incremental: {by: .id, start: 0}", "{id:9007199254740993,name:b}")

		const (
			source = "source: {file: {path: a.json}}, "
			first  = "{id:1,n:O'Neil,r:{id:1,name:O'Neil}} {id:9007199254740993,n:' OR ''=',r:"
		)
		w.gives(source+"join: {r: {by: .id, key: .id, "+query("id IN ({keys})")+"}}", first+"{id:9007199254740993,name:b}}")
		w.gives(source+"join: {r: {by: .id, concurrency: 1, "+query("id = {key}")+"}}", first+"{id:9007199254740993,name:b}}")
		w.gives(source+"join: {r: {by: .n, missing: allow, "+query("name = {key}")+"}}", first+"null}")
		w.gives(source+"join: {r: {by: '[.id, .n]', key: '[.id, .name]', missing: allow, "+query("(id, name) IN ({keys})")+"}}", first+"null}")
		w.gives(source+"children: {"+query("name = {n}")+"}", "{id:1,name:O'Neil,parent:{id:1,n:O'Neil}}")
		w.fails(source+"join: {r: {by: .id, missing: allow, "+query("nothing = {key}")+"}}", "", "nothing")
	})
}

func TestLookup(t *testing.T) {
	w := newWorld(t, map[string]string{
		"/a": `[{"id": 7}, {"id": 8}]`, "/a/7": `{"id": 7}`, "/a/x%2Fy": `{"id": "x/y"}`, "/a/5": "500", "/wrapped/7": `{"data": {"id": 7}}`,
	})
	const source, scan = "source: {http: {url: API/a, retries: 0, lookup: 'API/a/{id}'}}", "{id:7} {id:8} ."
	w.scope.IDs = []item.Identity{`"7"`, `"404"`, `"x/y"`}
	w.gives(source, "{id:7} {id:x/y}")
	assert.NotContains(t, w.asked, "/a")
	w.gives("source: {http: {url: API/a, lookup: {url: 'API/wrapped/{id}', items: .data}}}", "{id:7}")

	for _, settings := range []string{source + ", each: .", source + `, identity: '"a-\(.id)"'`, strings.Replace(source, "a/{id}", "wrapped/{id}", 1)} {
		w.gives(settings, scan)
	}
	for _, id := range []item.Identity{`["7","8"]`, `".."`} {
		w.scope.IDs = []item.Identity{`"7"`, id}
		w.gives(source, scan)
	}
	w.scope.IDs = []item.Identity{`"7"`, `"5"`}
	w.fails(source, "", "lookup: GET /a/5: 500")
}
