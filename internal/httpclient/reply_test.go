package httpclient

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/testserver"
)

func put(c *Client, url string) (string, error) {
	_, body, err := c.Call(context.Background(), Request{Method: http.MethodPut, URL: url, Body: []byte("{}")}, 8) //nolint:bodyclose // Call closes it.
	return string(body), err
}

func TestARequestThatBreaksMayHaveBeenApplied(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			handler     http.HandlerFunc
			timeout     time.Duration
			interrupted bool
		}{
			"no reply": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, time.Minute, true},
			"cut off": {func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", "5")
				_, _ = io.WriteString(w, "ok")
			}, time.Minute, true},
			"a timeout": {func(_ http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut {
					_, _ = io.Copy(io.Discard, r.Body)
					<-r.Context().Done()
				}
			}, 100 * time.Millisecond, false},
		} {
			url := serve(t, c.handler)
			client := clientOf(t, Settings{URL: url})
			// This opens the connection, so that a slow handshake cannot use up the timeout.
			_, _ = get(t.Context(), client, url)
			client.timeout = c.timeout
			_, err := put(client, url)
			transient, ok := errors.AsType[*retry.Transient](err)
			require.True(t, ok, name)
			assert.True(t, transient.Unsure, name)
			assert.Equal(t, c.interrupted, transient.Interrupted, name)
		}
	})
}

func TestARequestAsksBeforeItLeaves(t *testing.T) {
	testserver.Each(t, func(t *testing.T) {
		server := testserver.Start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }))
		c := New(Settings{URL: server.URL, Timeout: time.Minute}, 1)
		c.Permit = func(context.Context) error { return errors.New("lapsed") }
		_, err := put(c, server.URL)
		require.ErrorContains(t, err, "lapsed")
	})
}
