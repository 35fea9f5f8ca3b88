package httpdest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/destinations/conformance"
	"github.com/jetferry/jetferry/internal/item"
)

func open(t *testing.T, url string) destinations.Destination {
	settings := &definition.HTTPDestination{HTTP: definition.HTTP{URL: url, Timeout: time.Minute}}
	d, err := New(&definition.Destination{Key: []string{"id"}, Concurrency: 4, HTTP: settings}, destinations.Standalone())
	require.NoError(t, err)
	return d
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T) destinations.Destination {
		var records sync.Map
		mux := http.NewServeMux()
		mux.HandleFunc("PUT /r/{id}", func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			records.Store(r.PathValue("id"), string(body))
		})
		mux.HandleFunc("/r/{id}", func(w http.ResponseWriter, r *http.Request) {
			if body, found := records.Load(r.PathValue("id")); !found {
				http.NotFound(w, r)
			} else if fmt.Fprint(w, body); r.Method == http.MethodDelete {
				records.Delete(r.PathValue("id"))
			}
		})
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		return open(t, server.URL+"/r/{id}")
	})
}

func TestKeysAreNamedByTheirURL(t *testing.T) {
	names, err := open(t, "http://a.test/{a}-{id}/{+path}").Canonical(t.Context(), []item.Object{
		{"a": "1-2", "id": 3, "path": "x y/z"}, {"a": 1, "id": "2-3", "path": "x y/z"},
		{"a": 1, "id": 2, "path": "x/../y"}, {"a": 1, "id": "..", "path": "x"}, {"a": 1, "id": item.Object{}, "path": "x"},
	})
	require.NoError(t, err)
	assert.Equal(t, []destinations.Name{{Text: "1-2-3/x%20y/z"}, {Text: "1-2-3/x%20y/z"}}, names[:2])
	for _, name := range names[2:] {
		assert.NotNil(t, name.Failure)
	}
}

func TestTheAddressSurvivesNewCredentials(t *testing.T) {
	assert.Equal(t, "http://a.test/r/{id}?tenant=1", open(t, "http://ada:pw@a.test/r/{id}?api_key=k1&tenant=1").Traits().Address)
}
