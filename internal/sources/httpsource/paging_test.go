package httpsource

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
)

const byCursor = "url: '${API}/a', items: .rows, paginate: {type: cursor, next: .next}"

func TestACursorIsEscapedAndLeadsPastAnEmptyPage(t *testing.T) {
	got := serve(t, replies(map[string]string{
		"/a":                                     `{"rows": [1], "next": "a+b &c=#/{x}"}`,
		"/a?cursor=a%2Bb%20%26c%3D%23%2F%7Bx%7D": `{"rows": [], "next": 9007199254740993}`,
		"/a?cursor=9007199254740993":             `{"rows": [2], "next": 0}`,
		"/a?cursor=0":                            `{"rows": [3]}`,
	}), byCursor).gives("1", "2", "3")
	require.Len(t, got.resumes, 4)
	assert.Equal(t, 3, slices.Index(got.resumes, ""))
}

func TestWhatEndsACursor(t *testing.T) {
	for _, end := range []string{"null", "false", `""`} {
		serve(t, replies(map[string]string{"/a": `{"rows": [1], "next": ` + end + `}`}), byCursor).gives("1")
	}
	for _, odd := range []string{"true", "{}"} {
		serve(t, replies(map[string]string{"/a": `{"rows": [1], "next": ` + odd + `}`}), byCursor).fails("it must give the cursor")
	}
}

func TestStripeStylePaging(t *testing.T) {
	serve(t, replies(map[string]string{
		"/v1/customers?limit=2":                      `{"object": "list", "data": [{"id": "cus_1"}, {"id": "cus_2"}], "has_more": true}`,
		"/v1/customers?limit=2&starting_after=cus_2": `{"object": "list", "data": [{"id": "cus_3"}], "has_more": false}`,
	}), `url: '${API}/v1/customers', items: .data, paginate: {type: cursor, param: starting_after, size_param: limit, size: 2,
  next: 'if .has_more then .data[-1].id else null end'}`).gives(`{"id":"cus_1"}`, `{"id":"cus_2"}`, `{"id":"cus_3"}`)
}

func TestACursorInAHeader(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" {
			w.Header().Set("X-Next", "b")
		}
		fmt.Fprintf(w, "[%q]", r.URL.RawQuery)
	}, `url: '${API}/a', paginate: {type: cursor, next: '$headers["x-next"]'}`).gives(`""`, `"cursor=b"`)
}

func TestAServerThatCapsThePageSize(t *testing.T) {
	capped := func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("offset"))
		if page, err := strconv.Atoi(r.FormValue("page")); err == nil {
			from = max(page-1, 0) * 2
		}
		assert.Equal(t, "100", r.FormValue("limit"))
		_ = json.NewEncoder(w).Encode([]int{1, 2, 3, 4, 5}[min(from, 5):min(from+2, 5)])
	}
	for _, kind := range []string{"page", "offset"} {
		serve(t, capped, "url: '${API}/a', paginate: {size_param: limit, size: 100, type: "+kind+"}").gives("1", "2", "3", "4", "5")
	}
}

func TestWhereCountingStartsAndEnds(t *testing.T) {
	bodies := replies(map[string]string{"/a?x=a,b&p=0": `{"rows": [0], "more": true}`, "/a?x=a,b&p=1": `{"rows": [], "more": true}`, "/a?x=a,b&p=2": `{"rows": [2], "more": false}`})
	serve(t, bodies, "url: '${API}/a?x=a,b', items: .rows, paginate: {type: page, param: p, start: 0, more: .more}").gives("0", "2")
	serve(t, bodies, "url: '${API}/a?p=0&x=a,b', items: .rows, paginate: {type: page, param: p, more: .more}").gives("0", "2")
	serve(t, bodies, "url: '${API}/a?p=0&x=a,b', items: .rows, paginate: {type: page, param: p, more: .has_more}").fails("must give true or false")

	last := "url: '${API}/a?p=2&x=a,b', items: .rows, paginate: {type: page, param: p}"
	serve(t, bodies, last).fails("set `more`", "2")
	serve(t, bodies, last+`, outcome: 'if $status == 404 then "missing" else null end'`).gives("2")
}

func TestLoopsAreNamedAndTheirPageGivesNoRow(t *testing.T) {
	serve(t, replies(map[string]string{
		"/a": `{"rows": [1], "next": "a"}`, "/a?cursor=a": `{"rows": [2], "next": "b"}`, "/a?cursor=b": `{"rows": [3], "next": "a"}`,
	}), byCursor).fails("the next cursor of page 3 leads back to page 2, so paging would loop", "1", "2")

	n := 0
	deaf := func(w http.ResponseWriter, _ *http.Request) {
		n++
		fmt.Fprintf(w, `{"rows": [1, 2], "next": %d}`, n)
	}
	for _, kind := range []string{"page", "offset"} {
		serve(t, deaf, "url: '${API}/a', items: .rows, paginate: {type: "+kind+"}").fails("page 2 has the same rows as page 1, so paging would loop", "1", "2")
	}
	serve(t, deaf, byCursor).fails("page 3 has the same rows as page 1", "1", "2", "1", "2")
}

func TestCredentialsAndBodiesStayWithTheirOrigin(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"rows": [%q]}`, r.Header.Get("Authorization")+r.Header.Get("X-Key"))
	}, "")
	own := replies(map[string]string{"/a": `{"rows": [1], "next": "b?q=x y"}`, "/b?q=x%20y": `{"rows": [2], "next": "` + other.url + `/c"}`})
	const settings = "url: '${API}/a', items: .rows, paginate: {type: url, next: .next}"
	serve(t, own, settings).gives("1", "2", `""`)
	for _, credentials := range []string{", auth: {bearer: hunter2}", ", headers: {X-Key: hunter3}"} {
		serve(t, own, settings+credentials).fails("credentials are sent only to the source's own server", "1")
	}
	serve(t, own, settings+", body: '{}'").fails("a body is sent only to the source's own server", "1")
	assert.Len(t, other.asked, 1)
}

func TestGitHubStyleLinksAndThrottles(t *testing.T) {
	refusals := []http.Header{{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"1377013266"}}, {"Retry-After": {"0"}}}
	a := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("page") == "":
			w.Header().Set("Link", `<http://`+r.Host+`/repositories/1/issues?page=2>; rel="next", <http://`+r.Host+`/repositories/1/issues?page=2>; rel="last"`)
			fmt.Fprint(w, "[1]")
		case len(refusals) > 0:
			for name, values := range refusals[0] {
				w.Header()[name] = values
			}
			refusals = refusals[1:]
			http.Error(w, `{"message": "API rate limit exceeded"}`, http.StatusForbidden)
		default:
			fmt.Fprint(w, "[2]")
		}
	}, "url: '${API}/repos/o/r/issues'")
	a.gives("1", "2")
	assert.Len(t, a.asked, 6, "two throttles, and each page twice")
}

func TestGraphQL(t *testing.T) {
	const settings = `url: '${API}/graphql', items: .data.issues.nodes,
  body: '{query: "query($cursor: String, $since: String) { … }", variables: {cursor: $cursor}}',
  paginate: {type: cursor, next: '.data.issues.pageInfo | select(.hasNextPage).endCursor'}`
	withErrors := func(errors string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.Equal(t, "POST /graphql", r.Method+" "+r.URL.RequestURI())
			if strings.Contains(string(body), `{"cursor":null}`) {
				fmt.Fprint(w, `{"errors": [], "data": {"issues": {"nodes": [1], "pageInfo": {"hasNextPage": true, "endCursor": "Y\"3"}}}}`)
			} else if strings.Contains(string(body), `{"cursor":"Y\"3"}`) {
				fmt.Fprintf(w, `{"data": {"issues": {"nodes": [2], "pageInfo": {"hasNextPage": false, "endCursor": "Y4"}}}, "errors": %s}`, errors)
			}
		}
	}
	serve(t, withErrors("null"), settings).gives("1", "2")
	partial := withErrors(`[{"message": "a resolver timed out"}]`)
	serve(t, partial, settings).fails("page 2: POST /graphql: the reply has errors: a resolver timed out", "1")
	serve(t, partial, settings+`, outcome: '"ok"'`).gives("1", "2")
	serve(t, replies(map[string]string{"/a": `{"errors": [1]}`}), "url: '${API}/a', items: .errors").gives("1")
}

func TestOutcome(t *testing.T) {
	answers := func(status int, bodies ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, bodies[0])
			bodies = bodies[1:]
		}
	}
	const source = "url: '${API}/a', items: .rows, retries: 1"
	const slack = source + `, outcome: 'if .ok then "ok" elif .error == "busy" then "retry" elif .error == "gone" then "missing" else error(.error) end'`
	serve(t, answers(200, `{"error": "busy"}`, `{"ok": true, "rows": [1]}`), slack).gives("1")
	serve(t, answers(400, `{"error": "busy"}`, `{"ok": true, "rows": [1]}`), slack).gives("1")
	serve(t, answers(200, `{"error": "invalid_auth", "rows": []}`), slack).fails("invalid_auth")
	serve(t, answers(200, `{"error": "gone", "rows": []}`), slack).fails("gone")
	for _, status := range []int{202, 204, 206, 404} {
		serve(t, answers(status, `{"rows": [1]}`), source).fails(strconv.Itoa(status))
	}
}

func TestResuming(t *testing.T) {
	status := http.StatusOK
	a := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/a":
			fmt.Fprint(w, `{"rows": [1], "next": "/b?token=hunter2"}`)
		case "/b":
			w.WriteHeader(status)
			fmt.Fprint(w, `{"rows": [2], "next": "/c"}`)
		default:
			fmt.Fprint(w, `{"rows": [3]}`)
		}
	}, "url: '${API}/a', retries: 0, items: .rows, paginate: {type: url, next: .next}, auth: {bearer: first}")
	point := connector.Query{Resume: a.gives("1", "2", "3").resumes[0]}
	stored, err := base64.RawURLEncoding.DecodeString(point.Resume)
	require.NoError(t, err)
	assert.NotContains(t, string(stored), "hunter2")

	got := a.read(point)
	require.NoError(t, got.err)
	assert.Equal(t, []string{"2", "3"}, got.rows)
	assert.Equal(t, []string{"3"}, a.read(connector.Query{Resume: got.resumes[0]}).rows)

	refused := func(selection connector.Query) {
		t.Helper()
		got := a.read(selection)
		require.ErrorIs(t, got.err, connector.ErrCannotResume)
		assert.Empty(t, got.rows)
	}
	for _, token := range []string{"x", "AAAA", "not base64!", point.Resume[4:]} {
		refused(connector.Query{Resume: token})
	}
	status = http.StatusGone
	refused(point)

	status = http.StatusServiceUnavailable
	err = a.read(point).err
	require.ErrorContains(t, err, "503")
	require.NotErrorIs(t, err, connector.ErrCannotResume, "an outage must not cost the resume point")

	status = http.StatusOK
	a.settings = strings.Replace(a.settings, "first", "second", 1)
	refused(point)
}

func TestRateSpacesRequests(t *testing.T) {
	start := time.Now()
	serve(t, replies(map[string]string{"/a?page=1": "[1]", "/a?page=2": "[2]", "/a?page=3": "[]"}), "url: '${API}/a', rate: 20/s, paginate: {type: page}").gives("1", "2")
	assert.GreaterOrEqual(t, time.Since(start), 99*time.Millisecond)
}

func TestAHugeDocumentStreams(t *testing.T) {
	const rows = 7000
	element := `"` + strings.Repeat("x", 10_000) + `",`
	a := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"rows": [`)
		for range rows - 1 {
			_, _ = io.WriteString(w, element)
		}
		fmt.Fprint(w, `1]}`)
	}, "url: '${API}/a', items: .rows, timeout: 5m, outcome: 'null'")
	var memory runtime.MemStats
	n := 0
	require.NoError(t, a.source(connector.Query{}).Read(t.Context(), func(row connector.Row) error {
		n++
		if n == rows/2 {
			runtime.GC()
			runtime.ReadMemStats(&memory)
		}
		return row.Err
	}))
	assert.Equal(t, rows+1, n)
	assert.Less(t, memory.HeapAlloc, uint64(16<<20))
}
