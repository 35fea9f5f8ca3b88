package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jetferry/jetferry/internal/testserver"
)

// An api is a destination that keeps each record's bytes under /records/{id}.
type api struct {
	*httptest.Server

	mu      sync.Mutex
	records map[string]string
	calls   map[string]int
	hook    hook
}

// A call is one request to an api.
type call struct {
	http.ResponseWriter
	*http.Request
	id, body string
	// apply carries the request out and answers it, as the api does with no hook.
	apply func()
}

// A hook answers in the api's place.
type hook func(*call)

// refuse answers with an error.
func (c *call) refuse(status int, text string) { http.Error(c.ResponseWriter, text, status) }

func newAPI(t testing.TB) *api {
	a := &api{records: map[string]string{}, calls: map[string]int{}}
	a.Server = testserver.Start(t, a)
	return a
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	segment, ok := strings.CutPrefix(r.URL.EscapedPath(), "/records/")
	body, err := io.ReadAll(r.Body)
	if !ok || strings.Contains(segment, "/") || err != nil {
		http.Error(w, "no such route", http.StatusBadRequest)
		return
	}
	c := &call{ResponseWriter: w, Request: r, body: string(body)}
	c.id, _ = url.PathUnescape(segment)
	c.apply = func() { a.apply(c) }
	a.mu.Lock()
	a.calls[r.Method]++
	hook := a.hook
	a.mu.Unlock()
	if hook == nil {
		c.apply()
	} else {
		hook(c)
	}
}

func (a *api) apply(c *call) {
	a.mu.Lock()
	record, found := a.records[c.id]
	switch c.Method {
	case http.MethodPut:
		a.records[c.id], record, found = c.body, c.body, true
	case http.MethodDelete:
		delete(a.records, c.id)
	}
	a.mu.Unlock()
	if !found {
		c.refuse(http.StatusNotFound, "no such record")
		return
	}
	_, _ = io.WriteString(c.ResponseWriter, record)
}

// on sets the hook, or with nil removes it.
func (a *api) on(h hook) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hook = h
}

// onPut sets a hook for writes alone.
func (a *api) onPut(h hook) {
	a.on(func(c *call) {
		if c.Method == http.MethodPut {
			h(c)
		} else {
			c.apply()
		}
	})
}

// reject makes the api refuse writes to some records.
func (a *api) reject(status int, ids ...string) {
	a.onPut(func(c *call) {
		for _, id := range ids {
			if c.id == id {
				c.refuse(status, "name is too long")
				return
			}
		}
		c.apply()
	})
}

// set stores a record, or removes it if it is empty.
func (a *api) set(id, record string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.records[id] = record
	if record == "" {
		delete(a.records, id)
	}
}

type records = map[string]string

func (a *api) all() records {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.records)
}

// count gives the number of requests of a method so far.
func (a *api) count(method string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[method]
}

// A feed is a source API.
type feed struct {
	*httptest.Server

	mu      sync.Mutex
	handler http.HandlerFunc
}

func newFeed(t testing.TB, document string) *feed {
	f := &feed{}
	f.set(document)
	f.Server = testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		handler := f.handler
		f.mu.Unlock()
		handler(w, r)
	}))
	return f
}

func (f *feed) set(document string) {
	f.on(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, document) })
}

func (f *feed) on(handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handler = handler
}

// people gives a document of n items, and the records that they make unmapped.
func people(n int, name string) (document string, want records) {
	want = records{}
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`{"id":%d,"name":"%s %d"}`, i+1, name, i+1)
		want[fmt.Sprint(i+1)] = list[i]
	}
	return "[" + strings.Join(list, ",") + "]", want
}

// A rig is a migration named m from a feed to an api.
type rig struct {
	*project
	feed *feed
	api  *api
}

// newRig builds a rig. Settings are `key: value` lines: for the migration or, after a
// prefix of "to ", for its destination.
func newRig(t testing.TB, document string, settings ...string) rig {
	r := rig{feed: newFeed(t, document), api: newAPI(t)}
	r.project = newProject(t, rigDefinition(settings...), "SOURCE="+r.feed.URL, "API="+r.api.URL)
	return r
}

func rigDefinition(settings ...string) string {
	migration := map[string]string{"identity": ".id", "source": `{http: {url: "${SOURCE}"}}`}
	destination := map[string]string{"http": `{url: "${API}/records/{id}", timeout: "${TIMEOUT:-10s}"}`}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, ": ")
		if key, ok := strings.CutPrefix(key, "to "); ok {
			destination[key] = value
		} else {
			migration[key] = value
		}
	}
	text := "migrations:\n\tm:\n"
	for key, value := range migration {
		text += fmt.Sprintf("\t\t%s: %s\n", key, value)
	}
	text += "\t\tdestinations:\n\t\t\tapi:\n"
	for key, value := range destination {
		text += fmt.Sprintf("\t\t\t\t%s: %s\n", key, value)
	}
	return text
}
