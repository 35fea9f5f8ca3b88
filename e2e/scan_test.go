package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKilledDiscoveryResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", `source: {http: {url: "${SOURCE}?token=hunter2hunter2", timeout: 3m, items: .items, paginate: {type: cursor, next: .next, param: at}}}`)
	nats := r.onNATS()
	var mu sync.Mutex
	var asked []string
	hang := true
	r.feed.on(func(w http.ResponseWriter, req *http.Request) {
		page, _ := strconv.Atoi(req.URL.Query().Get("at"))
		mu.Lock()
		asked = append(asked, strconv.Itoa(page))
		hangs := hang && page == 2
		mu.Unlock()
		if hangs {
			<-req.Context().Done()
		}
		fmt.Fprintf(w, `{"items":[{"id":%d},{"id":%d}],"next":%s}`, 2*page+1, 2*page+2, []string{"1", "2", "3", "null"}[page])
	})
	r.project = r.with("JETFERRY_LEASE=2s")
	r.api.reject(http.StatusConflict, "1")
	killed := r.start("jetferry", "run")
	await(t, "two settled pages", func() bool {
		_, err := nats.Stream(t.Context(), "KV_jetferry_m")
		return err == nil && strings.Contains(nats.messages("KV_jetferry_m")["$KV.jetferry_m.run.state"], `"position":4`)
	})
	killed.kill()
	r.api.on(nil)
	mu.Lock()
	asked, hang = nil, false
	mu.Unlock()

	r.jetferry("run", "--prune").is(1, counts{"created": 5}).says("resuming", "nothing is pruned")
	assert.Equal(t, []string{"2", "3"}, asked)
	assert.Len(t, r.api.all(), 8, "the item that failed on a settled page is tried again")
	r.jetferry("run", "--prune").is(0, counts{"unchanged": 8})
}

// serveSince serves the rows whose `at` is after since, and those that have none.
func serveSince(r rig, rows ...string) (since func() string) {
	var mu sync.Mutex
	var last string
	r.feed.on(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		last = req.URL.Query().Get("since")
		var list []string
		for _, text := range rows {
			var row struct{ At string }
			if require.NoError(r.t, json.Unmarshal([]byte(text), &row)); row.At == "" || row.At > last {
				list = append(list, text)
			}
		}
		fmt.Fprint(w, "[", strings.Join(list, ","), "]")
	})
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return last
	}
}

func TestIncrementalMissesNoRow(t *testing.T) {
	t.Parallel()
	settings := []string{`source: {http: {url: "${SOURCE}?since={since}"}}`, `incremental: {by: .at, start: "1970-01-01T00:00:00+02:00"}`}
	r := newRig(t, "", settings...)
	at := func(id int, clock string) string {
		return fmt.Sprintf(`{"at":"2024-07-01T%s:00+02:00","id":%d}`, clock, id)
	}
	rows := []string{at(1, "08:00"), at(2, "09:00"), at(3, "12:00"), `{"id":4}`}
	since := serveSince(r, rows...)
	r.api.reject(http.StatusConflict, "2")
	r.jetferry("run").is(3, counts{"created": 3, "failed": 1})
	assert.Equal(t, "1970-01-01T00:00:00+02:00", since())

	r.api.on(nil)
	r.jetferry("run").is(0, counts{"created": 1, "unchanged": 2})
	assert.Equal(t, "2024-07-01T08:50:00+02:00", since(), "the mark does not pass an item that failed")

	rows = append(rows, at(5, "12:00"), at(6, "11:55"), at(7, "13:00"))
	since = serveSince(r, rows...)
	r.jetferry("run", "--limit", "1").is(0, counts{"created": 1, "unchanged": 2})
	r.jetferry("run").is(0, counts{"created": 2, "unchanged": 3})
	assert.Equal(t, "2024-07-01T11:50:00+02:00", since(), "rows that share the mark or commit late arrive")
	r.jetferry("run", "--prune").exits(1).says("--full")
	assert.Len(t, r.api.all(), 7)

	r.jetferry("rollback", "m", "--id", "1").is(0, counts{"deleted": 1})
	r.jetferry("run").is(0, counts{"created": 1, "unchanged": 6})
	r.define(rigDefinition(append(settings, "to map: '. + {v: 2}'")...))
	r.jetferry("run").is(0, counts{"updated": 7})
	serveSince(r, rows[1:]...)
	r.jetferry("run", "--full", "--prune").is(0, counts{"unchanged": 6, "orphaned": 1, "pruned": 1})
}

func TestIncrementalRewritesWhatChangesBelowTheMark(t *testing.T) {
	t.Parallel()
	define := func(mapping string) []string {
		return []string{`source: {http: {url: "${SOURCE}?since={since}"}}`, `incremental: {by: .at, start: "1970-01-01"}`, "to map: '" + mapping + "'"}
	}
	const good = `{id: .key, up: ref("m"; .up; null)}`
	r := newRig(t, "", define(good)...)
	child, other := `{"id":1,"key":"c","up":2,"at":"2020-01-01"}`, `{"id":3,"key":"o","at":"2024-01-01"}`
	serveSince(r, child, other)
	r.jetferry("run").is(0, counts{"created": 2})
	r.define(rigDefinition(define(`{id: .key, up: "bad"}`)...))
	r.jetferry("run", "--limit", "1").is(0, counts{"updated": 1})
	r.define(rigDefinition(define(good)...))
	r.jetferry("run").is(0, counts{"updated": 1, "unchanged": 1})

	// The parent arrives, and then moves. The run after each reads from the start.
	for _, key := range []string{"p", "q"} {
		r.jetferry("run").exits(0)
		serveSince(r, child, other, `{"id":2,"key":"`+key+`","at":"2024-01-02"}`)
		r.jetferry("run").exits(0)
		r.jetferry("run").exits(0)
		assert.Equal(t, `{"id":"c","up":"`+key+`"}`, r.api.all()["c"])
	}
}
