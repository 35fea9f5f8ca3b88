package connectors

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/sources/commandsource"
	"github.com/jetferry/jetferry/internal/sources/filesource"
	"github.com/jetferry/jetferry/internal/sources/httpsource"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
)

func jsonLines(t *testing.T, rows []connector.Object) (text []byte) {
	for _, row := range rows {
		line, err := connector.Encode(row)
		require.NoError(t, err)
		text = append(append(text, line...), '\n')
	}
	return text
}

// inFile keeps the rows in a file of JSON Lines, and gives the function that removes it.
func inFile(t *testing.T, rows []connector.Object) (path string, remove func()) {
	path = filepath.Join(t.TempDir(), "rows.jsonl")
	require.NoError(t, os.WriteFile(path, jsonLines(t, rows), 0o600))
	return path, func() { require.NoError(t, os.Remove(path)) }
}

func built[C any](t *testing.T, build func(C, connector.SourceEnv) (connector.Source, error), settings string, args ...any) connector.Source {
	source, err := build(connectortest.Config[C](t, fmt.Sprintf(settings, args...)), connector.SourceEnv{})
	require.NoError(t, err)
	return source
}

func TestBuiltInSourcesPassTheSuite(t *testing.T) {
	for name, open := range map[string]connectortest.OpenSource{
		"file": func(t *testing.T, rows []connector.Object) (connector.Source, func()) {
			path, remove := inFile(t, rows)
			if len(rows) == 0 {
				// A file of no bytes is taken for a failed export.
				require.NoError(t, os.WriteFile(path, []byte("[]"), 0o600))
				return built(t, filesource.New, "{path: %q, format: json}", path), remove
			}
			return built(t, filesource.New, "{path: %q}", path), remove
		},
		"command": func(t *testing.T, rows []connector.Object) (connector.Source, func()) {
			path, remove := inFile(t, rows)
			return built(t, commandsource.New, "{run: [cat, %q]}", path), remove
		},
		"http": func(t *testing.T, rows []connector.Object) (connector.Source, func()) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				assert.NoError(t, json.NewEncoder(w).Encode(rows))
			}))
			t.Cleanup(server.Close)
			return built(t, httpsource.New, "{url: %q, retries: 0}", server.URL), server.Close
		},
		"sql": func(t *testing.T, rows []connector.Object) (connector.Source, func()) {
			path := filepath.Join(t.TempDir(), "rows.db")
			db, err := sql.Open("sqlite", path)
			require.NoError(t, err)
			t.Cleanup(func() { _ = db.Close() })
			exec := func(statement string, args ...any) {
				_, err := db.ExecContext(t.Context(), statement, args...)
				require.NoError(t, err)
			}
			all, err := json.Marshal(rows)
			require.NoError(t, err)
			exec("CREATE TABLE r (id TEXT PRIMARY KEY, name TEXT, count INTEGER)")
			exec("INSERT INTO r SELECT value->>'id', value->>'name', value->>'count' FROM json_each(?)", string(all))
			return built(t, sqlsource.New, "{url: %q, table: r}", "sqlite:"+path), func() { exec("DROP TABLE r") }
		},
	} {
		t.Run(name, func(t *testing.T) { connectortest.Source(t, open) })
	}
}

func TestTheBuiltInConnectorsAreWellDeclared(t *testing.T) {
	assert.NoError(t, BuiltIn().Validate())
}
