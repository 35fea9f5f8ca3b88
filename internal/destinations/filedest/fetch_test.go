package filedest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := testserver.Start(t, handler)
	return server.URL
}

// echo answers with what it was asked, or redirects to ?to=.
func echo(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
	} else if r.URL.Path == "/absent" {
		http.NotFound(w, r)
	} else {
		fmt.Fprint(w, r.RequestURI, "|", r.Header.Get("Authorization"))
	}
}

func TestOnlyListedOriginsAreAsked(t *testing.T) {
	s := onDisk(t)
	cms, cdn := serve(t, echo), serve(t, echo)
	unlisted := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("an unlisted origin was asked") })
	d := s.content(fmt.Sprintf(`http: {url: "{+url}", origins: [%q, %q], auth: {bearer: let-me-in}}`, cms, cdn))
	for url, message := range map[string]string{
		unlisted + "/a":                       "add it to origins",
		cms + "/a?to=" + unlisted:             "add it to origins",
		strings.TrimPrefix(unlisted, "http:"): "add it to origins",
		cms + "@" + unlisted[len("http://"):]: "add it to origins",
		"file://" + s.dir:                     "only http and https",
		cms + "/a/%2e%2e/b":                   "another place",
		cms + "/%zz":                          "not a valid URL",
		cms + "/absent?signature=x":           "GET /absent: 404",
		"":                                    "must be a URL",
	} {
		d.rejects(item.Object{"id": "a", "url": url}, message)
	}
	assert.Empty(t, s.files())

	for url, want := range map[string]string{
		cms + "/a%2Fb c?x=1 2#part": "/a/b%20c?x=1%202|Bearer let-me-in",
		cms + "/a%2Fb":              "/a%2Fb|Bearer let-me-in",
		"/relative":                 "/relative|Bearer let-me-in",
		cms + "/a?to=" + cdn + "/b": "/b|",
	} {
		d.write(item.Object{"id": "a", "url": url})
		assert.Equal(t, want, s.files()["out/a"])
	}
}

func TestFieldsStayTextInAFixedURL(t *testing.T) {
	s := onDisk(t)
	d := s.content(fmt.Sprintf(`http: {url: "%s/files/{+path}?v={id}"}`, serve(t, echo)))
	d.write(item.Object{"id": "a&b", "path": "x y/z?#"})
	assert.Equal(t, map[string]string{"out/a&b": "/files/x%20y/z%3F%23?v=a%26b|"}, s.files())
	d.rejects(item.Object{"id": "a", "path": "../admin"}, "another place")
}

func TestACutOffDownloadNeverBecomesAFile(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		everywhere(t, func(s site) {
			var asked atomic.Int32
			origin := serve(s, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/chunked" {
					w.Header().Set("Content-Length", "5")
				}
				fmt.Fprint(w, "who")
				w.(http.Flusher).Flush()
				if r.URL.Path != "/once" || asked.Add(1) == 1 {
					panic(http.ErrAbortHandler)
				}
				fmt.Fprint(w, "le")
			})
			d := s.content(fmt.Sprintf(`http: {url: "%s/{id}"}`, origin))
			for _, id := range []string{"sized", "chunked"} {
				result := d.apply(connector.Records.Write, request(item.Object{"id": id}))
				require.NotNil(s, result.Failure)
				assert.Equal(s, item.Unavailable, result.Failure.Category)
				assert.False(s, result.Unsure || result.Interrupted)
			}
			d.write(item.Object{"id": "once"})
			assert.Equal(s, map[string]string{"out/once": "whole"}, s.files())
		})
	})
}

func TestCancellingEndsADownload(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		s := onDisk(t)
		ctx, cancel := context.WithCancel(t.Context())
		origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			cancel()
			<-r.Context().Done()
		})
		tx := s.content(fmt.Sprintf(`http: {url: "%s/{id}", timeout: 1h}`, origin)).staged()
		results, err := tx.Write(ctx, []connector.Request{request(item.Object{"id": "a"})})
		require.NoError(t, err)
		assert.Equal(t, []connector.Result{{}}, results)
		require.NoError(t, tx.Commit(t.Context()))
		assert.Empty(t, s.files())
	})
}

// TLS and HTTP/2 take their buffers from pools, which the race detector empties at random.
func TestMemoryDoesNotGrowWithTheFile(t *testing.T) { t.Run(testserver.HTTP, testMemory) }

func testMemory(t *testing.T) {
	const size = 64 << 20
	everywhere(t, func(s site) {
		origin := serve(s, func(w http.ResponseWriter, _ *http.Request) {
			for piece, sent := make([]byte, 1<<16), 0; sent < size; sent += len(piece) {
				_, _ = w.Write(piece)
			}
		})
		if s.server != nil {
			s.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodPut {
					next.ServeHTTP(w, r)
				} else if n, _ := io.Copy(io.Discard, r.Body); n != size {
					s.Errorf("%d bytes arrived", n)
				}
			})
		}
		d := s.content(fmt.Sprintf(`http: {url: "%s/{id}"}`, origin))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		assert.EqualValues(s, size, sumOf(d.write(item.Object{"id": "a"})).Size)
		runtime.ReadMemStats(&after)
		assert.Less(s, after.TotalAlloc-before.TotalAlloc, uint64(size/8))
	})
}
