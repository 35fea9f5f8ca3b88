package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

func authors(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`{"id":%d,"first_name":"Ada","last_name":"Lovelace %[1]d","email":"ada%[1]d@example.com","active":true,"score":%d.25}`, i+1, i%100)
	}
	return `{"authors":[` + strings.Join(list, ",") + "]}"
}

// BenchmarkAPIToAPI times jetferry, from start to exit, beside a loop that sends the same PUTs and tracks nothing.
// Both use TLS, with HTTP/1.1 and then with HTTP/2.
func BenchmarkAPIToAPI(b *testing.B) {
	b.Run(testserver.HTTPS, benchmarkAPIToAPI)
	b.Run(testserver.HTTP2, benchmarkAPIToAPI)
}

func benchmarkAPIToAPI(b *testing.B) {
	const concurrency = 64
	items := 100_000 / *shrink
	f, document := newFigures(b), authors(items)
	rigFor := func(owned bool) rig {
		return newRig(b, document, `source: {http: {url: "${SOURCE}", items: .authors}}`, fmt.Sprint("to owned: ", owned), fmt.Sprint("to concurrency: ", concurrency),
			`to map: '{id: "imported-\(.id)", name: "\(.first_name) \(.last_name)", email, active, score}'`)
	}
	for b.Loop() {
		owned, shared, bare := rigFor(true), rigFor(false), newAPI(b)
		loop := f.time("loop", func() { statelessLoop(b, owned.feed.URL, bare.URL, concurrency) })
		f.add("first-x-loop", f.run("first", owned.project, counts{"created": items}, "run")/loop)
		f.add("rerun-x-loop", f.run("rerun", owned.project, counts{"unchanged": items}, "run")/loop)
		require.Equal(b, bare.all(), owned.api.all())
		f.add("rollback-x-loop", f.run("rollback", owned.project, counts{"deleted": items}, "rollback", "m")/loop)
		require.Empty(b, owned.api.all())
		f.add("unowned-x-loop", f.run("unowned", shared.project, counts{"created": items}, "run")/loop)
		require.Equal(b, bare.all(), shared.api.all())
		// The servers stay until the end, and their records would slow later rounds.
		shared.api.records, bare.records = nil, nil
	}
}

func statelessLoop(b *testing.B, source, destination string, concurrency int) {
	type author struct {
		ID        int
		FirstName string `json:"first_name"`
		LastName  string `json:"last_name"`
		Email     string
		Active    bool
		Score     json.Number
	}
	type record struct {
		Active bool        `json:"active"`
		Email  string      `json:"email"`
		ID     string      `json:"id"`
		Name   string      `json:"name"`
		Score  json.Number `json:"score"`
	}
	_, body := get(b, source)
	var document struct{ Authors []author }
	require.NoError(b, json.Unmarshal([]byte(body), &document))
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	queue := make(chan author, concurrency)
	var workers sync.WaitGroup
	for range concurrency {
		workers.Go(func() {
			for a := range queue {
				id := fmt.Sprint("imported-", a.ID)
				body, _ := json.Marshal(record{a.Active, a.Email, id, a.FirstName + " " + a.LastName, a.Score})
				req, _ := http.NewRequest(http.MethodPut, destination+"/records/"+id, bytes.NewReader(body))
				req.Header.Set("Content-Type", "application/json")
				// A failure shows when the destinations are compared.
				if resp, err := client.Do(req); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					_ = resp.Body.Close()
				}
			}
		})
	}
	for _, a := range document.Authors {
		queue <- a
	}
	close(queue)
	workers.Wait()
}

// BenchmarkReplicas times the discoverer with one processor and with several, against a destination that takes 40 ms a write.
func BenchmarkReplicas(b *testing.B) {
	for _, size := range []struct{ items, replicas int }{{1200, 4}, {20_000, 8}} {
		b.Run(fmt.Sprintf("%d-items-%d-replicas/%s", size.items, size.replicas, testserver.HTTPS), func(b *testing.B) {
			f := newFigures(b)
			for b.Loop() {
				f.add("times-as-fast", withReplicas(b, f, "one", size.items, 1)/withReplicas(b, f, "many", size.items, size.replicas))
			}
		})
	}
}

func withReplicas(b *testing.B, f figures, name string, items, replicas int) float64 {
	document, want := people(items, "a")
	r := newRig(b, document, "to concurrency: 4")
	r.onNATS()
	r.api.onPut(func(c *call) {
		time.Sleep(40 * time.Millisecond)
		c.apply()
	})
	for range replicas {
		defer r.serve("processor").signal(syscall.SIGTERM)
	}
	took := f.time(name, func() {
		discoverer := r.discoverer()
		<-discoverer.done
		discoverer.wait().is(0, counts{"created": items})
	})
	require.Equal(b, want, r.api.all())
	return took
}
