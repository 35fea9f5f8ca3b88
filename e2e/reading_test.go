package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/testserver"
)

// A library answers each request URI with a body, to whoever has the token that it gives out at /token.
type library struct {
	*httptest.Server

	mu     sync.Mutex
	bodies map[string]string
	tokens int
}

func newLibrary(t *testing.T, bodies map[string]string) *library {
	l := &library{bodies: bodies}
	l.Server = testserver.Start(t, l)
	return l
}

func (l *library) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch body, found := l.bodies[r.URL.RequestURI()]; {
	case r.URL.Path == "/token":
		l.tokens++
		fmt.Fprint(w, `{"access_token": "open-sesame", "token_type": "bearer", "expires_in": 3600}`)
	case r.Header.Get("Authorization") != "Bearer open-sesame":
		w.WriteHeader(http.StatusUnauthorized)
	case !found:
		http.Error(w, "nothing here for "+r.Header.Get("Authorization"), http.StatusNotFound)
	default:
		fmt.Fprint(w, body)
	}
}

// set changes a body, or with "" removes it.
func (l *library) set(uri, body string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bodies[uri] = body; body == "" {
		delete(l.bodies, uri)
	}
}

const libraryLogin = `
x-login: &login
	oauth2: {token_url: "${LIBRARY}/token", client_id: jetferry, client_secret: hunter2}`

func TestReadingTwoAPIsJoined(t *testing.T) {
	t.Parallel()
	source, destination := newLibrary(t, map[string]string{
		"/authors":          `{"authors": [{"id": 1, "retired": true}], "next": "b"}`,
		"/authors?cursor=b": `{"authors": [], "next": "c"}`,
		"/authors?cursor=c": `{"authors": [{"id": 2}, {"id": 3}]}`,
		"/books":            `[{"author": "2", "title": "B"}, {"author": "2", "title": "A"}]`,
	}), newAPI(t)
	p := newProject(t, libraryLogin+`
migrations:
	authors:
		source:
			http: {url: "${LIBRARY}/authors", auth: *login, items: .authors, paginate: {type: cursor, next: .next}}
		join:
			books: {http: {url: "${LIBRARY}/books", auth: *login}, by: .id, key: .author, many: true, missing: allow}
		identity: .id
		where: .retired | not
		destinations:
			directory: {map: '{id, titles: [.books[].title]}', http: {url: "${API}/records/{id}"}}
`, "LIBRARY="+source.URL, "API="+destination.URL)

	p.jetferry("run").is(0, counts{"created": 2, "skipped": 1})
	assert.JSONEq(t, `{"id": 2, "titles": ["A", "B"]}`, destination.records["2"])
	assert.Equal(t, 1, source.tokens)

	source.set("/books", `[{"author": "2", "title": "A"}, {"author": "3", "title": "C"}, {"author": "2", "title": "B"}]`)
	p.jetferry("run").is(0, counts{"updated": 1, "unchanged": 1, "skipped": 1})

	source.set("/books", "")
	p.jetferry("run").exits(1).says("join books: GET /books: 404: nothing here for Bearer [redacted]")
	assert.JSONEq(t, `{"id": 3, "titles": ["C"]}`, destination.records["3"])
}

func TestReadingChildrenWithALookupPerKey(t *testing.T) {
	t.Parallel()
	source, destination := newLibrary(t, map[string]string{
		"/shelves/a%20b/books": `[{"id": 1, "author": 7}, {"id": 2, "author": 8}]`,
		"/authors/7":           `{"name": "Ann"}`,
	}), newAPI(t)
	p := newProject(t, libraryLogin+`
migrations:
	books:
		source: {file: {path: shelves.csv}}
		children: {http: {url: "${LIBRARY}/shelves/{code}/books", auth: *login}}
		join:
			author: {http: {url: "${LIBRARY}/authors/{key}", auth: *login}, by: .author, missing: fail_item}
		identity: .id
		destinations:
			catalogue: {map: '{id, room: .parent.room, by: .author.name}', http: {url: "${API}/records/{id}"}}
`, "LIBRARY="+source.URL, "API="+destination.URL)
	p.write("shelves.csv", "Code,Room\na b,attic\n")

	p.jetferry("run").is(3, counts{"created": 1, "failed": 1})
	assert.JSONEq(t, `{"id": 1, "room": "attic", "by": "Ann"}`, destination.records["1"])
	assert.Equal(t, "reference", p.failure("books").Error.Category)

	// The stored payload has no author, and must not be written as it is.
	p.jetferry("replay").exits(3)
	assert.NotContains(t, destination.records, "2")

	source.set("/authors/8", `{"name": "Bo"}`)
	p.jetferry("run").is(0, counts{"created": 1, "unchanged": 1})
}
