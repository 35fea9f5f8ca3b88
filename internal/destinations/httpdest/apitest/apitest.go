// Package apitest serves models of three kinds of API, for tests of HTTP destinations.
// They follow what the services document, and were not compared with the services themselves.
package apitest

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

// Bad is the name that every model refuses.
const Bad = "bad"

// An API holds one set of records, which have the key `id`, behind all three models.
type API struct {
	*httptest.Server
	mux *http.ServeMux

	mu      sync.Mutex
	records map[string]item.Object
	deleted map[string]bool
	replies map[string]*storedReply
	last    int
	calls   []*Call
	hook    func(*Call)
	files   map[string]File
	tasks   []*task
}

// New starts an API with no records.
func New(t testing.TB) *API {
	a := &API{mux: http.NewServeMux(), records: map[string]item.Object{}, deleted: map[string]bool{}, replies: map[string]*storedReply{}, last: 1000}
	a.serveREST()
	a.serveStripe()
	a.serveHubSpot()
	a.serveUploads()
	a.Server = testserver.Start(t, http.HandlerFunc(a.serve))
	return a
}

// A Call is one request.
type Call struct {
	*http.Request
	Text string
	w    http.ResponseWriter
	api  *API
}

// Route is the call's method and path.
func (c *Call) Route() string { return c.Method + " " + c.URL.Path }

// Apply carries the call out and answers it.
func (c *Call) Apply() { c.apply(c.w) }

// Quietly carries the call out, and gives its reply instead of sending it.
func (c *Call) Quietly() *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	c.apply(reply)
	return reply
}

func (c *Call) apply(w http.ResponseWriter) {
	c.Body = io.NopCloser(bytes.NewReader([]byte(c.Text)))
	c.api.mu.Lock()
	defer c.api.mu.Unlock()
	c.api.mux.ServeHTTP(w, c.Request)
}

// Answer replies without carrying the call out. Header holds names and values in turn.
func (c *Call) Answer(status int, body string, header ...string) {
	for pair := range slices.Chunk(header, 2) {
		c.w.Header().Set(pair[0], pair[1])
	}
	c.w.WriteHeader(status)
	_, _ = io.WriteString(c.w, body)
}

// Drop sends no reply: it closes the connection, or under HTTP/2 resets the stream.
func (c *Call) Drop() { panic(http.ErrAbortHandler) }

// Lose carries the call out, and then drops it.
func (c *Call) Lose() {
	c.Quietly()
	c.Drop()
}

func (a *API) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c := &Call{Request: r, Text: string(body), w: w, api: a}
	a.mu.Lock()
	a.calls = append(a.calls, c)
	hook := a.hook
	a.mu.Unlock()
	if hook == nil {
		hook = (*Call).Apply
	}
	hook(c)
}

// On lets a hook answer every call, or with nil none.
func (a *API) On(hook func(*Call)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hook = hook
}

// Next lets each hook in turn answer one call of a route.
func (a *API) Next(route string, hooks ...func(*Call)) {
	a.On(func(c *Call) {
		hook := (*Call).Apply
		a.mu.Lock()
		if c.Route() == route && len(hooks) > 0 {
			hook, hooks = hooks[0], hooks[1:]
		}
		a.mu.Unlock()
		hook(c)
	})
}

// Calls lists the calls of a route so far.
func (a *API) Calls(route string) []*Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.calls), func(c *Call) bool { return c.Route() != route })
}

// Set stores a record, given as JSON.
func (a *API) Set(record string) {
	v, _ := item.Decode([]byte(record))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.records[idOf(v.(item.Object))] = v.(item.Object)
}

// All gives the records by key.
func (a *API) All() map[string]item.Object {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.records)
}

// handle serves a route with a function from the request's JSON to a status and JSON.
func (a *API) handle(pattern string, do func(r *http.Request, body item.Object) (int, any)) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body)
		v, _ := item.Decode(text)
		body, _ := v.(item.Object)
		status, reply := do(r, body)
		respond(w, status, reply)
	})
}

func respond(w http.ResponseWriter, status int, reply any) {
	w.WriteHeader(status)
	if reply != nil {
		text, _ := item.Encode(reply)
		_, _ = w.Write(text)
	}
}

func idOf(record item.Object) string {
	id, _ := item.Text(record["id"])
	return id
}

func (a *API) nextID() string {
	a.last++
	return strconv.Itoa(a.last)
}

// store patches the record with a key. A stored record is never changed in place.
func (a *API) store(id any, patch item.Object) item.Object {
	key := idOf(item.Object{"id": id})
	record := mergePatch(a.records[key], patch)
	if record["id"] == nil {
		record["id"] = id
	}
	a.records[key] = record
	return record
}

// mergePatch follows RFC 7396.
func mergePatch(target, patch item.Object) item.Object {
	merged := item.Object{}
	maps.Copy(merged, target)
	for name, value := range patch {
		if inner, nested := value.(item.Object); nested {
			old, _ := merged[name].(item.Object)
			value = mergePatch(old, inner)
		}
		merged[name] = value
		if value == nil {
			delete(merged, name)
		}
	}
	return merged
}

func (a *API) where(keep func(email string) bool) []any {
	found := []any{}
	for _, id := range slices.Sorted(maps.Keys(a.records)) {
		if email, _ := a.records[id]["email"].(string); keep(email) {
			found = append(found, a.records[id])
		}
	}
	return found
}

func objects(v any) (list []item.Object) {
	elements, _ := v.([]any)
	for _, element := range elements {
		list = append(list, element.(item.Object))
	}
	return list
}
