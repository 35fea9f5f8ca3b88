package httpsource

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/filedest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/filesource"
	"github.com/jetferry/jetferry/internal/sources/sourcetest"
	"github.com/jetferry/jetferry/internal/testserver"
)

// An api is a server, and the settings of a source that reads it.
type api struct {
	t             *testing.T
	url, settings string
	// migration has further settings of the migration, and joined makes the source a join with `many`.
	migration string
	joined    bool

	mu    sync.Mutex
	asked []string
}

// serve takes the settings as the inside of a YAML map, with ${API} for the server.
func serve(t *testing.T, handler http.HandlerFunc, settings string) *api {
	a := &api{t: t, settings: settings}
	server := testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.asked = append(a.asked, r.URL.RequestURI())
		handler(w, r)
	}))
	a.url = server.URL
	return a
}

// replies answers each request URI with its body, and any other with 404.
func replies(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, ok := bodies[r.URL.RequestURI()]; ok {
			fmt.Fprint(w, body)
		} else {
			http.NotFound(w, r)
		}
	}
}

func (a *api) source(selection connector.Query) sources.Reader {
	from := "source: {http: {" + a.settings + "}}"
	if a.joined {
		from = "source: {file: {path: a.json}}, join: {j: {by: .id, key: .owner, many: true, http: {" + a.settings + "}}}"
	}
	text := "migrations: {m: {identity: .id, destinations: {d: {file: {path: 'out/{id}'}}}, " + a.migration + from + "}}"
	file, err := registry.Parse("jetferry.yaml", []byte(strings.ReplaceAll(text, "${API}", a.url)), nil)
	require.NoError(a.t, err)
	m := file.Migrations[0]
	input := m.Input()
	if a.joined {
		input = m.JoinInput(m.Join[0])
	}
	return sourcetest.Open(a.t, input, selection)
}

// A reading is what one read gave.
type reading struct {
	rows []string
	// resumes has an entry for the end of each page.
	resumes []string
	err     error
}

func (a *api) read(selection connector.Query) (got reading) {
	got.err = a.source(selection).Read(a.t.Context(), func(row connector.Row) error {
		if row.PageEnd {
			got.resumes = append(got.resumes, row.Resume)
			return nil
		}
		data, err := item.Encode(row.Value)
		got.rows = append(got.rows, string(data))
		return err
	})
	return got
}

// gives checks that a whole read succeeds with these rows.
func (a *api) gives(rows ...string) reading {
	a.t.Helper()
	got := a.read(connector.Query{})
	require.NoError(a.t, got.err)
	require.Equal(a.t, rows, got.rows)
	return got
}

// fails checks that a whole read ends with this error after these rows.
func (a *api) fails(message string, rows ...string) {
	a.t.Helper()
	got := a.read(connector.Query{})
	require.ErrorContains(a.t, got.err, message)
	require.Equal(a.t, rows, got.rows)
}

var registry = definition.Registry{
	Sources:      []definition.Kind{definition.SourceKind("http", New), definition.SourceKind("file", filesource.New)},
	Destinations: []definition.Kind{definition.DestinationKind("file", filedest.New)},
}
