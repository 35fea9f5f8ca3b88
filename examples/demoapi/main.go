// Command demoapi serves the API that the recipes in examples/ read and write. It keeps its records in memory.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	pageSize  = 4
	maxIDs    = 3
	perSecond = 20
	slowness  = 100 * time.Millisecond
)

//go:embed seed.json
var seed []byte

type record = map[string]any

type api struct {
	mu          sync.Mutex
	collections map[string][]record // by path, such as "old/books"
	created     map[string]record   // by Idempotency-Key
	lastID      int
	recent      []time.Time // the requests to /limited in the last second
}

func main() {
	port := flag.Int("port", 8642, "the port on 127.0.0.1; 0 picks a free one")
	flag.Parse()
	a := &api{created: map[string]record{}, lastID: 100}
	if err := json.Unmarshal(seed, &a.collections); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", a.serve(func(call) (int, any) { return http.StatusOK, a.collections }))
	mux.Handle("GET /{area}/{name}", a.serve(a.list))
	mux.Handle("POST /{area}/{name}", a.serve(a.create))
	mux.Handle("POST /{area}/{name}/batch", a.serve(a.batch))
	mux.Handle("/{area}/{name}/{id}", a.serve(a.one))
	mux.HandleFunc("GET /old/poems/{id}/text", a.text)
	log.Printf("ready at http://%s", listener.Addr())
	log.Fatal(http.Serve(listener, mux))
}

// A call is a request to one collection.
type call struct {
	*http.Request
	collection string
	body       record
}

// serve runs one handler at a time, and answers with its status and value.
func (a *api) serve(handle func(call) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		area := r.PathValue("area")
		c := call{Request: r, collection: area + "/" + r.PathValue("name")}
		if r.Method != http.MethodGet && r.Method != http.MethodDelete {
			if err := json.NewDecoder(r.Body).Decode(&c.body); err != nil || c.body == nil {
				http.Error(w, "the body must be a JSON object", http.StatusBadRequest)
				return
			}
		}
		if area == "slow" {
			time.Sleep(slowness)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		status, reply := http.StatusTooManyRequests, problem("too many requests")
		if area == "limited" && !a.admit() {
			w.Header().Set("Retry-After", "1")
		} else {
			status, reply = handle(c)
		}
		log.Println(r.Method, r.URL, status)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		if reply != nil {
			_ = json.NewEncoder(w).Encode(reply)
		}
	}
}

func problem(message string) any { return record{"message": message} }

func (a *api) admit() bool {
	a.recent = slices.DeleteFunc(a.recent, func(t time.Time) bool { return time.Since(t) > time.Second })
	if len(a.recent) >= perSecond {
		return false
	}
	a.recent = append(a.recent, time.Now())
	return true
}

// list gives a page of the records that pass the filters: ids, since, or the value of any field.
func (a *api) list(c call) (int, any) {
	query := c.URL.Query()
	ids := strings.Split(query.Get("ids"), ",")
	if len(ids) > maxIDs {
		return http.StatusBadRequest, problem(fmt.Sprint("at most ", maxIDs, " ids"))
	}
	found := append([]record{}, a.collections[c.collection]...)
	for name := range query {
		found = slices.DeleteFunc(found, func(r record) bool {
			switch name {
			case "cursor":
				return false
			case "ids":
				return !slices.Contains(ids, fmt.Sprint(r["id"]))
			case "since":
				return fmt.Sprint(r["updated"]) < query.Get(name)
			}
			return fmt.Sprint(r[name]) != query.Get(name)
		})
	}
	start, _ := strconv.Atoi(query.Get("cursor"))
	found = found[min(max(start, 0), len(found)):]
	if len(found) > pageSize {
		return http.StatusOK, record{"items": found[:pageSize], "next": strconv.Itoa(start + pageSize)}
	}
	return http.StatusOK, record{"items": found, "next": nil}
}

func (a *api) index(collection string, id any) int {
	return slices.IndexFunc(a.collections[collection], func(r record) bool { return fmt.Sprint(r["id"]) == fmt.Sprint(id) })
}

func (a *api) put(collection string, r record) {
	if i := a.index(collection, r["id"]); i >= 0 {
		a.collections[collection][i] = r
	} else {
		a.collections[collection] = append(a.collections[collection], r)
	}
}

func (a *api) one(c call) (int, any) {
	id := c.PathValue("id")
	if c.Method == http.MethodPut {
		if fmt.Sprint(c.body["id"]) != id {
			c.body["id"] = id
		}
		a.put(c.collection, c.body)
		return http.StatusOK, c.body
	}
	records, i := a.collections[c.collection], a.index(c.collection, id)
	switch {
	case i < 0:
		return http.StatusNotFound, problem("no such record")
	case c.Method == http.MethodGet:
		return http.StatusOK, records[i]
	case c.Method == http.MethodPatch:
		delete(c.body, "id")
		maps.Copy(records[i], c.body)
		if records[i]["updated"] != nil {
			records[i]["updated"] = time.Now().UTC().Format(time.RFC3339)
		}
		return http.StatusOK, records[i]
	case c.Method == http.MethodDelete:
		a.collections[c.collection] = slices.Delete(records, i, i+1)
		if len(records) == 1 {
			delete(a.collections, c.collection)
		}
		return http.StatusNoContent, nil
	}
	return http.StatusMethodNotAllowed, problem("no such method")
}

func (a *api) create(c call) (int, any) {
	token := c.Header.Get("Idempotency-Key")
	if earlier, ok := a.created[token]; ok {
		return http.StatusCreated, earlier
	}
	a.lastID++
	c.body["id"] = a.lastID
	a.put(c.collection, c.body)
	if token != "" {
		a.created[token] = maps.Clone(c.body)
	}
	return http.StatusCreated, c.body
}

// batch stores the inputs that have a price, and lists the others as errors.
func (a *api) batch(c call) (int, any) {
	inputs, _ := c.body["inputs"].([]any)
	results, refused := []record{}, []record{}
	for _, input := range inputs {
		r, _ := input.(record)
		if r["id"] == nil || r["price"] == nil {
			refused = append(refused, record{"id": r["id"], "message": "a product needs an id and a price"})
			continue
		}
		a.put(c.collection, r)
		results = append(results, r)
	}
	return http.StatusMultiStatus, record{"results": results, "errors": refused}
}

// text serves the first line of a poem as a file.
func (a *api) text(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := a.index("old/poems", r.PathValue("id"))
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	log.Println(r.Method, r.URL, http.StatusOK)
	fmt.Fprintln(w, a.collections["old/poems"][i]["opening"])
}
