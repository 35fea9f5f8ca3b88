package preflight

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/connectors"
)

var patient = Options{Rows: 2, Timeout: time.Minute}

// last checks a migration in dir from an endless API to one destination, and gives the destination's finding.
func last(t *testing.T, dir, destination string) Finding {
	t.Helper()
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", fmt.Sprintf(`</?p=%s0>; rel="next"`, r.URL.Query().Get("p")))
		fmt.Fprintf(w, `[{"id":"a%s"}]`, r.URL.Query().Get("p"))
	}))
	defer source.Close()
	text := fmt.Sprintf("migrations: {m: {source: {http: {url: %q}}, identity: .id, destinations: {d: %s}}}", source.URL, destination)
	file, err := connectors.BuiltIn().Parse(filepath.Join(dir, "jetferry.yaml"), []byte(text), os.LookupEnv)
	require.NoError(t, err)
	findings := patient.Migration(t.Context(), file.Migrations[0])
	require.Len(t, findings, 4)
	assert.Equal(t, found(OK, "m.source", "read 2 rows"), findings[0])
	return findings[3]
}

func TestAnAPIGetsOneRead(t *testing.T) {
	for _, c := range []struct {
		status   int
		settings string
		want     Status
		requests []string
	}{
		{http.StatusNotFound, "", OK, []string{"GET /a"}},
		{http.StatusUnauthorized, "", Failed, []string{"GET /a"}},
		{http.StatusForbidden, "", Failed, []string{"GET /a"}},
		{http.StatusBadGateway, "retries: 0,", Failed, []string{"GET /a"}},
		{http.StatusMethodNotAllowed, "owned: true,", Warning, nil},
	} {
		var requests []string
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests = append(requests, r.Method+" "+r.URL.Path)
			w.WriteHeader(c.status)
		}))
		finding := last(t, t.TempDir(), fmt.Sprintf(`{%s http: {url: "%s/{id}"}}`, c.settings, api.URL))
		api.Close()
		assert.Equal(t, c.want, finding.Status, finding.Message)
		assert.Equal(t, c.requests, requests)
	}
}

func TestAnAPIThatAssignsKeysIsSearchedOrAskedForAMadeUpKey(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodGet, r.Method)
		if r.URL.RequestURI() == "/r?name=a" {
			fmt.Fprint(w, "[]")
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer api.Close()
	for find, want := range map[string]Status{"null": Warning, `{url: "` + api.URL + `/r?name={name}"}`: OK} {
		finding := last(t, t.TempDir(), fmt.Sprintf(`{map: '{name: .id}', http: {url: "%s/r/{id}", create: {}, find: %s}}`, api.URL, find))
		assert.Equal(t, want, finding.Status, finding.Message)
	}
}

func TestAFolderIsLeftAsItIs(t *testing.T) {
	dir := t.TempDir()
	// A destination that a run builds would remove this.
	hidden := filepath.Join(dir, "out", ".jetferry-files")
	require.NoError(t, os.MkdirAll(hidden, 0o700))
	assert.Equal(t, OK, last(t, dir, `{file: {path: "out/{id}.json"}}`).Status)
	assert.DirExists(t, hidden)
}

func TestNATSNeedsJetStreamAndGetsNoStream(t *testing.T) {
	for enabled, want := range map[bool]Status{true: OK, false: Failed} {
		s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: enabled, StoreDir: t.TempDir(), NoSigs: true})
		require.NoError(t, err)
		s.Start()
		t.Cleanup(s.Shutdown)
		require.True(t, s.ReadyForConnections(time.Minute))
		finding := patient.NATS(t.Context(), broker.Options{URL: s.ClientURL(), Namespace: "jetferry"}, 0, nil)[0]
		assert.Equal(t, want, finding.Status, finding.Message)
		info, err := s.Jsz(nil)
		require.NoError(t, err)
		assert.Zero(t, info.Streams)
	}
}
