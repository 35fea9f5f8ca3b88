package connectors

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
)

const paged = "source: {http: {url: API/a, stable: true, paginate: {type: page, start: 1}}}, "

// twoPages adds the pages of paged to entries.
func twoPages(entries map[string]string) map[string]string {
	entries["/a?page=1"], entries["/a?page=2"], entries["/a?page=3"] = `[{"id": 7}, {"id": "8"}]`, `[{"id": 7.0}, {"id": "007"}]`, "[]"
	return entries
}

func TestWhatAMissingMatchDoes(t *testing.T) {
	w := newWorld(t, twoPages(map[string]string{"p.json": `[{"k": "7"}, {"k": 8}, {"k": 9}, {"k": null}, {"k": null}]`}))
	join := func(more string) string {
		return paged + "join: {p: {file: {path: p.json}, by: .id, key: .k" + more + "}}"
	}
	const first = "{id:7,p:{k:7}} {id:8,p:{k:8}} |"
	w.fails(join(""), first, "join p: GET /a (page 2), row 2: no row has the key 007")
	w.gives(join(", missing: fail_item"), first+" {id:7.0,p:{k:7}} {id:007}reference | .")
	w.gives(join(", missing: allow"), first+" {id:7.0,p:{k:7}} {id:007,p:null} | .")
	w.gives(join(", missing: allow, many: true"), "{id:7,p:[{k:7}]} {id:8,p:[{k:8}]} | {id:7.0,p:[{k:7}]} {id:007,p:[]} | .")
}

func TestItemsWithoutAKey(t *testing.T) {
	w := newWorld(t, map[string]string{"a.jsonl": "{\"k\": null}\n{\"k\": {}}\nnot JSON\n5\n", "p.json": "[]"})
	w.gives("source: {file: {path: a.jsonl}}, join: {p: {file: {path: p.json}, by: .k, key: .k, missing: allow}}", "{k:null,p:null} {k:{}}mapping invalid 5mapping")
}

func TestManyMatchesHaveOneOrder(t *testing.T) {
	w := newWorld(t, map[string]string{
		"a.json": `[{"id": 1}]`, "x.json": `[{"k": 1, "n": 10}, {"k": 1, "n": 9}]`, "y.json": `[{"n": 9, "k": 1}, {"k": 1, "n": 10}]`,
		"/p?k=1": `[{"k": 1, "n": 10}, {"k": 1, "n": 9}]`,
	})
	for _, joined := range []string{"file: {path: x.json}", "file: {path: y.json}", "http: {url: 'API/p?k={key}'}", "http: {url: 'API/p?k={keys}'}"} {
		settings := "source: {file: {path: a.json}}, join: {p: {by: .id, key: .k, " + joined
		w.gives(settings+", many: true}}", "{id:1,p:[{k:1,n:9},{k:1,n:10}]}")
		w.fails(settings+"}}", "", "an earlier row has the key 1 too; set `many: true`")
	}
}

func TestAFailingJoinedSourceIsNeverAnEmptyOne(t *testing.T) {
	w := newWorld(t, twoPages(map[string]string{
		"/down": "500", "/down/7": "500", "/cut": `[{"k": 7}`, "/odd": `[{"key": 7}]`, "/said/7": `{"errors": [{"message": "try later"}]}`, "/bare/7": `{"k": 7}`,
		"bad.jsonl": "{\"k\": 7}\nnot JSON\n", "none.json": "[]",
	}))
	for joined, message := range map[string]string{
		"http: {url: API/down, retries: 0}":           "500",
		"http: {url: 'API/down/{key}', retries: 0}":   "key 7: GET /down/7: 500",
		"http: {url: 'API/gone?k={keys}'}":            "404",
		"http: {url: API/cut}":                        "cut off",
		"http: {url: API/odd}":                        "none of its 1 rows has `.k`",
		"http: {url: 'API/said/{key}'}":               "try later",
		"http: {url: 'API/bare/{key}', items: .data}": "the reply has no `.data`",
		"file: {path: bad.jsonl}":                     "bad.jsonl:2",
		"file: {path: 'gone/{key}.json'}":             "there is no file",
		"command: {run: ['false']}":                   "exit status 1",
	} {
		w.fails(paged+"join: {p: {by: .id, key: .k, missing: allow, "+joined+"}}", "", message)
	}
	w.fails("source: {file: {path: none.json}}, join: {p: {by: .id, key: .k, http: {url: API/cut}}}", "", "join p: ")
}

func TestKeysAreAskedForByPage(t *testing.T) {
	w := newWorld(t, twoPages(map[string]string{"/p?k=7,8": `[{"k": 8}, {"k": 7}, {"k": 1}, {"k": 1}]`, "/p?k=7,007": "[]", "/p?k=7": "[]", "/p?k=8": "[]", "/p?k=007": "[]"}))
	const join = paged + "join: {p: {http: {url: 'API/p?k={keys}'}, by: .id, key: .k, missing: allow"
	w.gives(join+"}}", "{id:7,p:{k:7}} {id:8,p:{k:8}} | {id:7.0,p:null} {id:007,p:null} | .")
	assert.Len(t, w.asked, 3+2)
	w.gives(join+", max_keys: 1}}", "{id:7,p:null} {id:8,p:null} | {id:7.0,p:null} {id:007,p:null} | .")
	assert.Len(t, w.asked, 3+4)
}

func TestLongKeysAreSplitOverRequests(t *testing.T) {
	a, b := strings.Repeat("a", 4000), strings.Repeat("b", 4000)
	w := newWorld(t, map[string]string{"a.json": fmt.Sprintf(`[{"id": %q}, {"id": %q}]`, a, b), "/p?k=" + a: "[]", "/p?k=" + b: "[]"})
	_, err := w.read("source: {file: {path: a.json}}, join: {p: {http: {url: 'API/p?k={keys}'}, by: .id, key: .k, missing: allow}}")
	require.NoError(t, err)
	assert.Len(t, w.asked, 2)
}

func TestEachKeyIsAskedForOnce(t *testing.T) {
	w := newWorld(t, twoPages(map[string]string{"/p/7": `{"data": {"n": 1}}`, "/p/8": `{"data": null}`, "p7.json": `[{"n": 1}]`}))
	const want = "{id:7,p:{n:1}} {id:8,p:null} | {id:7.0,p:{n:1}} {id:007,p:null} | ."
	w.gives(paged+"join: {p: {http: {url: 'API/p/{key}', items: .data}, by: .id, missing: allow}}", want)
	assert.Len(t, w.asked, 3+3)
	w.gives(paged+"join: {p: {file: {path: 'p{key}.json'}, by: .id, missing: allow}}", want)
}

// together holds requests under a path until n are there at once, and gives the most that ever were.
func together(w *world, path string, n int) (most *int) {
	var mu sync.Mutex
	open, full := 0, make(chan struct{})
	most = new(int)
	w.before = func(r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, path) {
			return
		}
		mu.Lock()
		open++
		if open > *most {
			*most = open
			if open == n {
				close(full)
			}
		}
		mu.Unlock()
		select {
		case <-full:
		case <-r.Context().Done():
		}
		mu.Lock()
		defer mu.Unlock()
		open--
	}
	return most
}

func TestJoinsApplyInOrderAndLoadSideBySide(t *testing.T) {
	w := newWorld(t, map[string]string{
		"/a": `[{"id": 1, "lines": [{"sku": "x", "shop": 2}]}]`, "/products": `[{"sku": "x", "shop": "2", "maker": 5}]`, "/makers": `[{"id": 5}]`,
	})
	most := together(w, "/", 3)
	w.gives(`source: {http: {url: API/a}}, each: '.lines[]', join: {
		product: {http: {url: API/products}, by: '[.sku, .shop]', key: '[.sku, .shop]'},
		maker: {http: {url: API/makers}, by: .product.maker, key: .id}}`, "{maker:{id:5},product:{maker:5,shop:2,sku:x},shop:2,sku:x} .")
	assert.Equal(t, 3, *most)
}

func TestRequestsForKeysAndParentsAreBounded(t *testing.T) {
	entries := map[string]string{"a.jsonl": ""}
	var want []string
	for id := range 30 {
		entries["a.jsonl"] += fmt.Sprintf("{\"id\": %d}\n", id)
		entries[fmt.Sprint("/p/", id)] = "[{}]"
		want = append(want, fmt.Sprintf("{id:%d}", id))
	}
	for related, shown := range map[string]string{
		"join: {p: {http: {url: 'API/p/{key}'}, by: .id, concurrency: 3}}":     strings.ReplaceAll(strings.Join(want, " "), "}", ",p:{}}"),
		"children: {http: {url: 'API/p/{id}'}, concurrency: 3}, each: .parent": strings.Join(want, " "),
	} {
		w := newWorld(t, entries)
		most := together(w, "/p/", 3)
		w.gives("source: {file: {path: a.jsonl}}, "+related, shown)
		assert.Equal(t, 3, *most)
	}
}

func TestASourceWithoutPagesIsOnePage(t *testing.T) {
	const n = 2500
	var rows, want strings.Builder
	for id := range n {
		fmt.Fprintf(&rows, "%d\n", id)
		fmt.Fprintf(&want, "{id:%d,p:{id:%[1]d}} ", id)
	}
	w := newWorld(t, map[string]string{"a.csv": "id\n" + rows.String() + "odd\n1,2\n", "p.csv": "id\n" + rows.String(), "q.csv": "id\nodd\n" + rows.String()})
	const join = "source: {file: {path: a.csv}}, join: {p: {by: .id, key: .id, "
	w.fails(join+"file: {path: p.csv}}}", "", "a.csv:2502: no row has the key odd")
	w.gives(join+"file: {path: p.csv}, missing: fail_item}, again: {by: .id, key: .id, file: {path: q.csv}}}",
		regexp.MustCompile(`\{id:(\d+),`).ReplaceAllString(want.String(), "{again:{id:$1},id:$1,")+"{id:odd}reference invalid")
}

func TestAJoinedFileIsCheckedForItsColumns(t *testing.T) {
	w := newWorld(t, map[string]string{"a.csv": "id\n1\n", "p.csv": "Author ID,Full Name\n1,Ann\n"})
	const join = "source: {file: {path: a.csv}}, join: {p: {file: {path: p.csv}, by: .id, key: .author_id}}, version: "
	w.gives(join+".p.full_name", "{id:1,p:{author_id:1,full_name:Ann}}")
	w.fails(join+".p.ful_name", "", `lacks: "ful_name"`)
}

func TestChildren(t *testing.T) {
	w := newWorld(t, map[string]string{
		"/a?page=1": `[{"o": {"n": "x/y"}}, {"o": {"n": null}}]`, "/a?page=2": `[{"o": {"n": "z"}}, {"o": {"n": "gone"}}]`, "/a?page=3": "[]",
		"/c/x%2Fy?page=1": `[{"id": 1}]`, "/c/x%2Fy?page=2": `[{"id": 2}, 5]`, "/c/x%2Fy?page=3": "[]", "/c/z?page=1": "[]",
		"/c/gone?page=1": `[{"id": 3}]`,
	})
	const first = "{id:1,parent:{o:{n:x/y}}} {id:2,parent:{o:{n:x/y}}} invalid invalid |"
	const children = paged + "children: {http: {url: 'API/c/{o.n}', stable: true, paginate: {type: page, start: 1}"
	w.fails(children+"}}", first, "children of GET /a (page 2), row 2: page 2: GET /c/gone: 404")
	w.gives(children+`, outcome: 'if $status == 404 then "missing" else null end'}}`, first+" {id:3,parent:{o:{n:gone}}} | .")
	w.fails(paged+"children: {http: {url: 'API/nowhere/{o.n}'}}", "", "404")
}

func TestAParentNamesOnlyOneFile(t *testing.T) {
	w := newWorld(t, map[string]string{"a.csv": "n\n*\n../c\nb\n", "*.json": `[{"id": 1}]`, "b.json": `[{"id": 2}]`})
	w.gives("source: {file: {path: a.csv}}, children: {file: {path: '{n}.json'}}", "{id:1,parent:{n:*}} invalid {id:2,parent:{n:b}}")
}

func TestAnErrorOfEmitComesBackAsItIs(t *testing.T) {
	w := newWorld(t, twoPages(map[string]string{"/c/7": "[{}]", "/c/8": "[{}]", "/c/007": "[{}]", "p.json": "[]"}))
	enough := errors.New("enough")
	source := w.source(paged + "children: {http: {url: 'API/c/{id}'}}, each: ., join: {p: {file: {path: p.json}, by: .id, key: .id, missing: allow}}")
	for range 2 {
		assert.Same(t, enough, source.Read(t.Context(), func(connector.Row) error { return enough }))
	}
}
