package httpclient

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/testserver"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := testserver.Start(t, handler)
	return server.URL
}

func clientOf(t *testing.T, settings Settings) *Client {
	settings.Timeout = time.Minute
	c := New(settings, 1)
	t.Cleanup(c.Close)
	return c
}

// get gives a reply's body, or the error that it stands for.
func get(ctx context.Context, c *Client, address string) (string, error) {
	resp, body, err := c.Call(ctx, Request{Method: http.MethodGet, URL: address}, 1<<20) //nolint:bodyclose // Call closes it.
	if err != nil {
		return "", err
	}
	return string(body), c.Evaluate(resp, body)
}

func TestAPastedQueryArrivesAsText(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.RawQuery) })
	c := clientOf(t, Settings{URL: address})
	for written, sent := range map[string]string{
		`$filter=name eq 'Ada'`:          `$filter=name%20eq%20'Ada'`,
		`q="José"&n=<5>`:                 `q=%22Jos%C3%A9%22&n=%3C5%3E`,
		`off=50%&name=%z%2`:              `off=50%25&name=%25z%252`,
		`a[b]=1|2&sig=x%2fy+z==&c=%20,;`: `a[b]=1|2&sig=x%2fy+z==&c=%20,;`,
	} {
		got, err := get(t.Context(), c, address+"/?"+written)
		require.NoError(t, err, written)
		assert.Equal(t, sent, got)
	}
}

func FuzzEscapeQuery(f *testing.F) {
	f.Add(`a b="é"&c=100%&d=%41`)
	f.Fuzz(func(t *testing.T, query string) {
		escaped := escapeQuery(query)
		require.Equal(t, escaped, escapeQuery(escaped))
		got, err := url.QueryUnescape(escaped)
		require.NoError(t, err)
		if want, err := url.QueryUnescape(query); err == nil {
			require.Equal(t, want, got)
		}
	})
}

func TestAcceptEncodingInTheSettingsGivesPlainReplies(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked := r.Header.Get("Accept-Encoding")
		if !strings.Contains(asked, "gzip") {
			fmt.Fprint(w, asked)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, asked)
		_ = packed.Close()
	})
	for written, asked := range map[string]string{"gzip": "gzip", "gzip, deflate, br": "gzip", "identity": "identity"} {
		c := clientOf(t, Settings{URL: address, Headers: map[string]string{"accept-encoding": written}})
		got, err := get(t.Context(), c, address)
		require.NoError(t, err)
		assert.Equal(t, asked, got)
	}
}

func TestARedirectNeverLeavesHTTPS(t *testing.T) {
	plain := testserver.StartOn(t, testserver.HTTP, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })).URL
	ca := newCA(t, "Test CA")
	secure := ca.serve(t, &tls.Config{}, http.RedirectHandler(plain+"/rows?api_key=k", http.StatusFound).ServeHTTP)
	_, err := get(t.Context(), clientOf(t, Settings{URL: secure, TLS: &TLS{CA: ca.file}}), secure)
	require.EqualError(t, err, "GET /: 302: redirected to "+plain+"/rows, and a redirect from https to http is never followed")
}

func TestHasCredentials(t *testing.T) {
	const address = "https://api.test/rows"
	has := func(settings Settings) bool { return clientOf(t, settings).HasCredentials() }
	assert.False(t, has(Settings{URL: address}))
	assert.False(t, has(Settings{URL: address, Headers: map[string]string{"accept": "text/csv", "User-Agent": "me", "Accept-Encoding": "identity"}}))
	assert.True(t, has(Settings{URL: address, Headers: map[string]string{"X-Tenant": "7"}}))
	assert.False(t, has(Settings{URL: address, TLS: &TLS{CA: "ca.pem"}}))
	assert.True(t, has(Settings{URL: address, TLS: &TLS{Cert: "client.pem"}}))
	assert.True(t, has(Settings{URL: "https://token@api.test/rows"}))
	assert.True(t, has(Settings{URL: address, Auth: &Auth{Bearer: new("token")}}))
	assert.True(t, has(Settings{URL: address, Auth: &Auth{OAuth2: &OAuth2{}}}))
}

func TestSameOrigin(t *testing.T) {
	for other, same := range map[string]bool{
		"https://API.test:443/b?c={id}": true, "https://ada:pw@api.test": true,
		"http://api.test/a": false, "https://api.test:8443/a": false, "https://api.test.other/a": false, "/a": false,
	} {
		assert.Equal(t, same, SameOrigin("https://api.test/a/{id}", other), other)
	}
	assert.False(t, SameOrigin("", ""))
}
