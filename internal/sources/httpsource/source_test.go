package httpsource

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jetferry/jetferry/internal/paging"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/testserver"
)

func readAll(t *testing.T, handler http.HandlerFunc) (rows []string, err error) {
	got := serve(t, handler, "url: '${API}/a'").read(connector.Query{})
	return got.rows, got.err
}

func pages(links, bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if link := links[r.URL.Path]; link != "" {
			w.Header().Set("Link", link)
		}
		fmt.Fprint(w, bodies[r.URL.Path])
	}
}

func TestLinksAreFollowedPastEmptyPages(t *testing.T) {
	rows, err := readAll(t, pages(
		map[string]string{"/a": `<b>; rel="next"`, "/b": `</a>; rel=prev, </c?ids=1,2>; title="a, b"; rel="last next"`},
		map[string]string{"/a": "\uFEFF[1]", "/b": "[]", "/c": "[2]"}))
	require.NoError(t, err)
	assert.Equal(t, []string{"1", "2"}, rows)
}

func TestABadPageEndsTheSourceAndGivesNoRow(t *testing.T) {
	for want, link := range map[string]string{"would loop": "</a>; rel=next", "page 2": "</cut>; rel=next", "not of the form": "/cut; rel=next"} {
		rows, err := readAll(t, pages(map[string]string{"/a": link}, map[string]string{"/a": "[1]", "/cut": "[2,"}))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, rows, "2")
	}
}

func FuzzFindNext(f *testing.F) {
	f.Add(`<a>; title="x\"; rel=next", <b>;REL = "Next"`)
	f.Fuzz(func(t *testing.T, header string) {
		if target, found, err := paging.FindNext(header); found {
			require.NoError(t, err)
			require.Contains(t, header, "<"+target+">")
			require.Contains(t, strings.ToLower(header), "next")
		}
	})
}

func TestAPageThatIsCutOffIsAskedForAgain(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		asked := 0
		serve(t, func(w http.ResponseWriter, _ *http.Request) {
			asked++
			fmt.Fprint(w, "1\n")
			w.(http.Flusher).Flush()
			if asked == 1 {
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, "2\n")
		}, "url: '${API}/a.jsonl'").gives("1", "2")
	})
}
