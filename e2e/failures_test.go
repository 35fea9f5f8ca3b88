package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

func TestAFailedItemIsTriedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":"author-7"},{"id":2}]`)
	r.api.reject(http.StatusUnprocessableEntity, "author-7")
	r.jetferry("run").is(3, counts{"created": 1, "failed": 1})
	failure := r.failure("m").Error
	assert.Equal(t, "PUT /records/author-7: 422: name is too long", failure.Message)
	assert.Equal(t, "jetferry.failed.m.rejected.author-7", failure.Subject)
	assert.Equal(t, 2, r.api.count(http.MethodPut), "a refusal is not retried")

	text := r.start("jetferry", "run").wait().exits(3).stdout
	assert.Contains(t, text, "1 rejected, author-7: PUT /records/author-7: 422")
	assert.Contains(t, text, "jetferry replay m --category rejected")
	r.api.on(nil)
	r.jetferry("run").is(0, counts{"created": 1, "unchanged": 1})
	r.jetferry("status").is(0, counts{"migrated": 2})
}

func TestReplayBySubjectAndCategory(t *testing.T) {
	t.Parallel()
	document, _ := people(4, "old")
	r := newRig(t, document, "to retries: 0")
	nats := r.onNATS()
	r.api.onPut(func(c *call) { c.refuse(map[bool]int{true: 400, false: 503}[c.id < "4"], "no") })
	r.jetferry("run").is(3, counts{"failed": 4})
	// The newer payload must be the one that is replayed.
	document, want := people(4, "new")
	r.feed.set(document)
	r.jetferry("run").is(3, counts{"failed": 4})
	assert.Contains(t, nats.messages("jetferry-failed")["jetferry.failed.m.rejected.2"], `"payload":`+want["2"])

	r.api.on(nil)
	r.feed.Close()
	r.jetferry("replay", "--subject", "jetferry.failed.*.*.2").is(0, counts{"created": 1})
	r.jetferry("replay", "m", "--category", "unavailable").is(0, counts{"created": 1})
	assert.Equal(t, records{"2": want["2"], "4": want["4"]}, r.api.all())
	r.jetferry("replay", "--subject", "failed.m").exits(2)
	r.jetferry("replay", "--subject", "jetferry.failed.m.rejected.>").is(0, counts{"created": 2})
	assert.Equal(t, want, r.api.all())
	assert.Empty(t, nats.messages("jetferry-failed"))
}

func TestRunCanTakeSomeItems(t *testing.T) {
	t.Parallel()
	document, want := people(6, "a")
	r := newRig(t, document)
	r.api.reject(http.StatusBadRequest, "2")
	r.jetferry("run", "--id", "5", "--id", "2").is(3, counts{"created": 1, "failed": 1})
	r.api.on(nil)
	r.jetferry("run", "--failed").is(0, counts{"created": 1})
	r.jetferry("run", "--limit", "2").is(0, counts{"created": 2, "unchanged": 1})
	assert.Equal(t, records{"1": want["1"], "2": want["2"], "3": want["3"], "5": want["5"]}, r.api.all())
	r.jetferry("run", "--update").is(0, counts{"created": 2, "updated": 4})
	// The refused write is sent twice, since the 400 might have been about If-None-Match.
	assert.Equal(t, 12, r.api.count(http.MethodPut))

	r.feed.set(`[]`)
	r.jetferry("run").is(0, counts{"orphaned": 6})
	assert.Equal(t, want, r.api.all())
}

func TestAnOutageIsNoEmptySource(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", `source: {http: {url: "${SOURCE}", items: .data.people}}`)
	document, _ := people(2000, "a")
	for body, cause := range map[string]string{
		"<html>Please log in</html>":         "not JSON",
		`{"data":{"people":` + document:      "cut off",
		`{"data":{"persons":[]}}`:            "`.data.people` is missing",
		`{"data":{"people":null}}`:           "is null",
		`{"data":{"people":[]}}<html>Error…`: "not JSON",
		"":                                   "empty",
	} {
		r.feed.set(body)
		r.jetferry("run").is(1, counts{}).says(cause)
	}
	r.feed.on(http.NotFound)
	r.jetferry("run").is(1, counts{}).says("404")
	assert.Zero(t, r.api.count(http.MethodGet))
}

func TestAnAPIThatCannotBeReadNeedsOwned(t *testing.T) {
	t.Parallel()
	for status, mostWrites := range map[int]int{http.StatusMethodNotAllowed: 0, http.StatusNotFound: 1} {
		document, _ := people(300, "a")
		r := newRig(t, document)
		r.api.on(func(c *call) {
			switch {
			case c.Method == http.MethodGet:
				c.refuse(status, "")
			case c.Method == http.MethodPut && r.api.count(http.MethodPut) == 1:
				// A first write that is rejected shows nothing of GET.
				c.refuse(http.StatusUnprocessableEntity, "")
			default:
				c.apply()
			}
		})
		r.jetferry("run").exits(1).says("owned: true")
		assert.Len(t, r.api.all(), mostWrites)
		r.jetferry("rollback", "m").exits(0)
		assert.Empty(t, r.api.all())
	}
}

func TestARedirectedWriteFails(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":301},{"id":302},{"id":307}]`, "to owned: true")
	r.api.on(func(c *call) {
		if status := map[string]int{"301": 301, "302": 302, "307": 307}[c.id]; status > 0 {
			http.Redirect(c.ResponseWriter, c.Request, "/records/moved", status)
		} else {
			c.apply()
		}
	})
	r.jetferry("run").is(3, counts{"created": 1, "failed": 2}).says("redirected to")
	assert.Zero(t, r.api.count(http.MethodGet))
	assert.Equal(t, records{"moved": `{"id":307}`}, r.api.all())
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	other := testserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization")+r.Header.Get("X-Token")+r.Header.Get("Referer"))
		fmt.Fprintf(w, `[{"id":"page-%d"}]`, visits.Add(1))
	}))
	r := newRig(t, "", `source: {http: {url: "${SOURCE}/first", auth: {bearer: s3cret}, headers: {X-Token: custom}}}`)
	r.feed.on(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "<"+other.URL+`/next>; rel="next"`)
		fmt.Fprint(w, "[]")
	})
	r.jetferry("run").exits(1).says("credentials are sent only to the source's own server")
	r.feed.on(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "Bearer s3cret custom", req.Header.Get("Authorization")+" "+req.Header.Get("X-Token"))
		http.Redirect(w, req, other.URL, http.StatusFound)
	})
	r.jetferry("run").is(0, counts{"created": 1})
	r.api.onPut(func(c *call) { http.Redirect(c.ResponseWriter, c.Request, other.URL, http.StatusTemporaryRedirect) })
	r.jetferry("run").exits(3)
	assert.EqualValues(t, 2, visits.Load(), "a record went to another origin")
}

func TestSecretsStayOut(t *testing.T) {
	t.Parallel()
	const password, token = "$ecret${NOPE}word", "tok-12345"
	r := newRig(t, `[{"id":1},{"id":2}]`, `source: {http: {url: "${SOURCE}/?t=${T}"}}`,
		`to http: {url: "${API}/records/{id}?t=${T}", auth: {basic: {user: ada, password: "${P}"}}}`)
	nats := r.onNATS()
	p := r.with("P="+password, "T="+token)
	r.api.on(func(c *call) {
		_, got, _ := c.BasicAuth()
		if assert.Equal(t, password, got); c.id == "1" {
			c.apply()
			return
		}
		c.refuse(http.StatusBadRequest, got+" "+c.URL.String()+" "+c.Request.Header.Get("Authorization"))
	})
	var seen strings.Builder
	note := func(r result) { seen.WriteString(r.stdout + r.stderr) }
	note(p.jetferry("run").exits(3))
	note(p.jetferry("items", "m"))
	note(p.with("API=" + r.feed.URL).jetferry("run").exits(1))
	r.feed.on(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusForbidden) })
	note(p.jetferry("run").exits(1))
	note(p.jetferry("runs"))
	fmt.Fprint(&seen, nats.messages("jetferry-failed"), nats.messages("KV_jetferry_m"), nats.messages("KV_jetferry-control"))

	assert.Contains(t, seen.String(), "[redacted]")
	for _, secret := range []string{password, token, base64.StdEncoding.EncodeToString([]byte("ada:" + password))} {
		assert.NotContains(t, seen.String(), secret)
	}
}

func TestADestinationThatIsDownStopsTheRun(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable} {
		document, want := people(1000, "a")
		r := newRig(t, document, "to retries: 0", "to owned: true")
		r.api.onPut(func(c *call) { c.refuse(status, "") })
		c := r.jetferry("run").exits(1).says(fmt.Sprint(status)).summary()[0]
		assert.Positive(t, c["pending"])
		assert.Less(t, r.api.count(http.MethodPut), 100)
		r.api.on(nil)
		r.jetferry("run").is(0, counts{"created": 1000})
		assert.Equal(t, want, r.api.all())
	}
}

func TestARefusedConnectionStopsTheRun(t *testing.T) {
	t.Parallel()
	document, want := people(50, "a")
	r := newRig(t, document, "to retries: 1", "to owned: true")
	r.with("API="+testserver.Unreachable(t)).jetferry("run").is(1, counts{"pending": 50}).says("cannot reach")
	// Nothing was written, so the address is free to be corrected.
	r.jetferry("run").is(0, counts{"created": 50})
	assert.Equal(t, want, r.api.all())
}

func TestItemsThatAlwaysFailDoNotBlockTheRest(t *testing.T) {
	t.Parallel()
	document, _ := people(39, "a")
	r := newRig(t, document, "to retries: 0", "to concurrency: 1", "to owned: true")
	r.api.onPut(func(c *call) {
		if c.id == "40" {
			c.apply()
		} else {
			c.refuse(http.StatusInternalServerError, "")
		}
	})
	r.jetferry("run").exits(1)
	document, _ = people(40, "a")
	r.feed.set(document)
	r.jetferry("run").is(3, counts{"created": 1, "failed": 39})
}

func TestTheFailureCeiling(t *testing.T) {
	t.Parallel()
	document, _ := people(2000, "a")
	r := newRig(t, document, "max_failures: 5", "to concurrency: 2", "to owned: true")
	r.api.onPut(func(c *call) { c.refuse(http.StatusBadRequest, "") })
	r.jetferry("run").exits(1).says("more than 5 items failed")
	assert.Less(t, r.api.count(http.MethodPut), 200)
	r.jetferry("run", "--max-failures", "10", "--limit", "10").is(3, counts{"failed": 10})
}

func TestTransientFailuresAreRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	var fetches atomic.Int32
	r.feed.on(func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1) == 1 {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, `[{"id":9},`)
			return
		}
		_, _ = io.WriteString(w, `[{"id":1}]`)
	})
	var mu sync.Mutex
	var times []time.Time
	r.api.onPut(func(c *call) {
		mu.Lock()
		defer mu.Unlock()
		switch times = append(times, time.Now()); len(times) {
		case 1:
			c.refuse(http.StatusInternalServerError, "")
		case 2:
			c.ResponseWriter.Header().Set("Retry-After", "1")
			c.refuse(http.StatusTooManyRequests, "")
		default:
			c.apply()
		}
	})
	r.jetferry("run").is(0, counts{"created": 1})
	mu.Lock()
	defer mu.Unlock()
	require.Len(t, times, 3)
	assert.GreaterOrEqual(t, times[2].Sub(times[1]), time.Second)
}

func TestAReplayThatStopsKeepsItsFailures(t *testing.T) {
	t.Parallel()
	document, want := people(3, "a")
	r := newRig(t, document, `to map: 'error("not yet")'`)
	r.jetferry("run").is(3, counts{"failed": 3})
	r.define(rigDefinition())
	r.api.onPut(func(c *call) { c.refuse(http.StatusUnauthorized, "") })
	r.jetferry("replay").is(1, counts{"pending": 3})
	r.api.on(nil)
	r.jetferry("replay", "--category", "mapping").is(0, counts{"created": 3})
	assert.Equal(t, want, r.api.all())
}

func TestAWriteThatCannotBeReadBackStaysInDoubt(t *testing.T) {
	t.Parallel()
	r := newRig(t, `[{"id":1}]`, "to retries: 0")
	r.api.on(func(c *call) {
		switch {
		case c.Method == http.MethodPut:
			r.api.set(c.id, c.body)
		case len(r.api.all()) > 0:
			c.refuse(http.StatusServiceUnavailable, "")
		default:
			c.apply()
		}
	})
	r.jetferry("run").is(3, counts{"failed": 1}).says("not read back")
	r.api.on(nil)
	r.jetferry("rollback", "m").is(0, counts{"deleted": 1})
	assert.Empty(t, r.api.all())
}
