package httpsource

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/paging"
)

// answer gives one body to every request, with headers written as "Name: value".
func answer(body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		fmt.Fprint(w, body)
	}
}

const unpaged = "url: '${API}/a', items: .rows"

func TestAReplyThatHintsAtMoreIsNotTheWholeSource(t *testing.T) {
	for beside, want := range map[string]string{
		`"has_more": true`:                                 ".has_more is true. Set `paginate`",
		`"isLast": false, "startAt": 0`:                    "`paginate: {type: offset}`",
		`"done": false, "nextRecordsUrl": "/q/2"`:          "`paginate: {type: url, next: .nextRecordsUrl}`",
		`"@odata.nextLink": "https://x.test/2"`:            `next: ."@odata.nextLink"}`,
		`"nextPageToken": "hunter2"`:                       "`paginate: {type: cursor, next: .nextPageToken, param: cursor}`",
		`"response_metadata": {"next_cursor": "hunter2"}`:  "next: .response_metadata.next_cursor,",
		`"paging": {"next": {"after": "hunter2"}}`:         "next: .paging.next.after,",
		`"_links": {"next": {"href": "/a?p=2"}}`:           "type: url, next: ._links.next.href}",
		`"links": [{"rel": "next", "href": "/a?p=2"}]`:     `next: '.links[] | select(.rel == "next").href'}`,
		`"id": "request-1", "total": 3`:                    "counts 3 rows",
		`"page_context": {"has_more_page": true}`:          ".page_context.has_more_page is true",
		`"hydra:view": {"hydra:next": "/a?p=2"}`:           "`ignore_hints: [\"hydra:next\"]`",
		`"offset": "hunter2"`:                              "next: .offset,",
		`"cursor": "hunter2"`:                              "next: .cursor,",
		`"pageInfo": {"hasNextPage": true}`:                ".pageInfo.hasNextPage is true",
		`"total": 3`:                                       ".total counts 3 rows, and 2 were read",
		`"count": 2, "meta": {"totalCount": "3"}`:          "`ignore_hints: [totalCount]`",
		`"total": {"value": 3, "relation": "eq"}`:          ".total.value counts 3 rows",
		`"meta": {"current_page": 1, "last_page": 2}`:      "counts 2 pages, and 1 were read",
		`"has_more": false, "next": null, "total_rows": 3`: "counts 3 rows",
	} {
		got := serve(t, answer(`{"rows": [1, 2], `+beside+`}`), unpaged).read(connector.Query{})
		require.ErrorContains(t, got.err, want, beside)
		assert.NotContains(t, got.err.Error(), "hunter2")
		assert.Empty(t, got.rows)
	}
	for _, header := range []string{"X-Total-Count: 3", "X-WP-TotalPages: 2", "Content-Range: 0-1/3", "X-Next-Page: 2", "X-HasMore: true"} {
		name, _, _ := strings.Cut(header, ":")
		serve(t, answer(`[1, 2]`, header), "url: '${API}/a'").fails(`$headers["` + strings.ToLower(name) + `"]`)
		serve(t, answer(`[1, 2]`, header), "url: '${API}/a', ignore_hints: ["+name+"]").gives("1", "2")
	}
}

func TestWhatIsNoHintOfMore(t *testing.T) {
	for _, beside := range []string{
		`"has_more": false, "next_cursor": "abc"`, `"pageInfo": {"hasNextPage": false, "endCursor": "abc"}`,
		`"next": null, "count": 2, "total_pages": 1`, `"next_cursor": 0`, `"next_page": ""`, `"offset": 0`,
		`"nextSyncToken": "abc"`, `"next_billing_date": "2030-01-01"`, `"total": 19.99`,
		`"stars": {"totalCount": 900}`,
		`"links": [{"rel": "self", "href": "/a"}]`, `"ok": true, "error": null`,
	} {
		serve(t, answer(`{"rows": [1, 2], `+beside+`}`), unpaged).gives("1", "2")
	}
	serve(t, answer(`{"rows": [1, 2], "total": 1999}`), unpaged+", ignore_hints: [total]").gives("1", "2")
	serve(t, answer(`{"rows": [], "error": "OK"}`), unpaged).gives()
	serve(t, answer(`{"groups": [{"rows": [1, 2]}], "count": 2}`), "url: '${API}/a', items: '[.groups[].rows[]]'").gives("1", "2")
	serve(t, answer(`{"total": 5, "ok": false}`), "url: '${API}/a', items: '[.]'").gives(`{"ok":false,"total":5}`)
	serve(t, answer(`{"rows": [1, 2], "total": 2}`), "url: '${API}/a', items: '[.rows[] | select(. > 1)]'").gives("2")
}

func TestAParentsOwnTotalIsNoHint(t *testing.T) {
	e := readEnvelope(strings.NewReader(`{"id": 7, "total": 1999, "done": false, "lines": [1]}`), nil)
	assert.Empty(t, findHints(e, nil, nil, true))
}

func TestAMisspeltNextIsAnError(t *testing.T) {
	for next, beside := range map[string]string{
		".nxt": `"next": "b"`, ".next": `"meta": {"next": "b"}`, ".cursr": `"cursor": "b"`, ".meta.nxt // null": `"meta": {"next": "b"}`,
		".pageInfo | select(.hasNextPag).endCursor": `"pageInfo": {"hasNextPage": true, "endCursor": "b"}`,
	} {
		serve(t, answer(`{"rows": [1], `+beside+`}`), unpaged+", paginate: {type: cursor, next: '"+next+"'}").fails("the source has more")
	}
	serve(t, answer(`{"rows": [1]}`, `Link: </b>; rel="next"`), byCursor).fails("remove `paginate`")
	serve(t, answer(`{"rows": [1], "page": 1, "total_pages": 2}`), unpaged+", paginate: {type: page, more: .page < .pages}").fails("Check `more`")
	serve(t, answer(`{"rows": [1], "next_page": 2}`), unpaged+", paginate: {type: page, more: .nextpage != null}").fails("Check `more`")
	serve(t, answer(`{"rows": {"a": 1, "b": 2}, "next": "/b"}`), "url: '${API}/a', items: '[.rows[]]'").fails("the source has more")
	// This API gives a cursor on every page, and the definition knows when to stop.
	serve(t, answer(`{"rows": [1], "next": "b"}`), unpaged+", paginate: {type: cursor, next: 'select(.rows | length > 1).next'}").gives("1")
}

func TestATotalThatThePagesDoNotReach(t *testing.T) {
	second := func(total int) http.HandlerFunc {
		return replies(map[string]string{"/a": `{"rows": [1], "next": "b", "total": 4}`, "/a?cursor=b": fmt.Sprintf(`{"rows": [2], "total": %d}`, total)})
	}
	serve(t, second(4), byCursor).fails("counts 4 rows, and 2 were read", "1")
	serve(t, second(2), byCursor).gives("1", "2")
	serve(t, second(4), strings.Replace(byCursor, "/a", "/a?cursor=b", 1)).gives("2")
}

func TestPagesThatStartAtZero(t *testing.T) {
	const settings = "url: '${API}/a', paginate: {type: page"
	serve(t, replies(map[string]string{"/a?page=0": "[1]", "/a?page=1": "[]"}), settings+"}").fails("set `start: 0`")
	fromZero := replies(map[string]string{"/a?page=0": "[1]", "/a?page=1": "[2]", "/a?page=2": "[]"})
	serve(t, fromZero, settings+"}").fails("set `start: 0`")
	serve(t, fromZero, settings+", start: 0}").gives("1", "2")
	serve(t, fromZero, settings+", start: 1}").gives("2")

	for name, zero := range map[string]http.HandlerFunc{
		"page 1": answer("[2]"), "all rows": answer("[2, 3]"), "none": answer("[]"), "a message": answer(`{"message": "bad page"}`), "a 404": http.NotFound,
		"a 500":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"a crash": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue("page") == "0" {
					zero(w, r)
				} else {
					fromZero(w, r)
				}
			}, settings+"}").gives("2")
		})
	}
}

func TestNullForTheRowsOfTheLastPage(t *testing.T) {
	last := func(body string) *api {
		return serve(t, replies(map[string]string{"/a": `{"rows": [1], "next": "b"}`, "/a?cursor=b": body}), byCursor)
	}
	last(`{"rows": null, "next": null}`).gives("1")
	last(`{"rows": null}`).gives("1")
	last(`{"status": "ok", "rows": null, "has_more": false}`).gives("1")
	last(`{"rows": null, "message": "try later"}`).fails("`.rows` is null", "1")
	last(`{"rows": null, "status": {"code": 500}}`).fails("`.rows` is null", "1")
	last(`{"rows": null, "next": null, "errors": {"message": "timeout"}}`).fails("timeout", "1")
	last(`{"rows": null, "next": null`).fails("is null", "1")
	last(`null`).fails("is null", "1")
}

func TestAReplyThatCallsItselfAFailureDoesNotEndPaging(t *testing.T) {
	for body, want := range map[string]string{
		`{"ok": false, "rows": []}`:                     "`ok` is false",
		`{"success": false, "rows": [2]}`:               "`success` is false",
		`{"ok": false, "error": "ratelimited"}`:         "ratelimited",
		`{"error": {"message": "expired"}, "rows": []}`: "expired",
		`{"error": "busy", "rows": null, "next": null}`: "busy",
	} {
		serve(t, replies(map[string]string{"/a": `{"rows": [1], "next": "b"}`, "/a?cursor=b": body}), byCursor).fails(want, "1")
	}
}

func TestANextLinkNeverLeavesHTTPS(t *testing.T) {
	settings := &Config{Settings: httpclient.Settings{URL: "https://api.example.com/a?api_key=k"}, Method: http.MethodGet}
	selected, err := New(*settings, connector.SourceEnv{})
	require.NoError(t, err)
	s, err := selected.(*endpoint).newScan(connector.Query{}, nil)
	require.NoError(t, err)
	r := paging.Reply{URL: httptest.NewRequestWithContext(t.Context(), http.MethodGet, settings.URL, nil).URL}

	next, err := s.pager().Follow(r, "http://api.example.com/a?api_key=k&page=2")
	require.NoError(t, err)
	assert.Equal(t, "https://api.example.com/a?api_key=k&page=2", next.URL)
	for _, host := range []string{"backend.example.com", "api.example.com:8080"} {
		target := url.URL{Scheme: "http", Host: host, RawQuery: "api_key=k"}
		_, err := s.pager().Follow(r, target.String())
		require.ErrorContains(t, err, "in clear")
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add(`{"rows": [1], "meta": {"next": {"href": "x"}, "total": 3}, "links": [{"rel": "next"}], "errors": [{}], "error": 1}`)
	f.Fuzz(func(t *testing.T, body string) {
		e := readEnvelope(strings.NewReader(body), nil)
		for _, h := range findHints(e, nil, nil, true) {
			require.NotEmpty(t, h.String())
		}
	})
}
