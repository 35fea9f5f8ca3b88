package httpclient

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/retry"
)

// rawServer answers every request with these bytes, and with hangUp then closes the connection.
func rawServer(t *testing.T, reply string, hangUp bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for reader, more := bufio.NewReader(conn), true; more; more = !hangUp {
					req, err := http.ReadRequest(reader)
					if err != nil {
						return
					}
					_, _ = io.Copy(io.Discard, req.Body)
					_, _ = io.WriteString(conn, reply)
				}
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

func put(c *Client, url string) (string, error) {
	_, body, err := c.Call(context.Background(), Request{Method: http.MethodPut, URL: url, Body: []byte("{}")}, 8) //nolint:bodyclose // Call closes it.
	return string(body), err
}

func TestARequestThatBreaksMayHaveBeenApplied(t *testing.T) {
	for name, c := range map[string]struct {
		reply   string
		hangUp  bool
		timeout time.Duration
	}{
		"no reply":  {"", true, time.Minute},
		"cut off":   {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nok", true, time.Minute},
		"a timeout": {"", false, 500 * time.Millisecond},
	} {
		url := rawServer(t, c.reply, c.hangUp)
		_, err := put(New(Settings{URL: url, Timeout: c.timeout}, 1), url)
		transient, ok := errors.AsType[*retry.Transient](err)
		require.True(t, ok, name)
		assert.True(t, transient.Unsure, name)
		assert.Equal(t, c.hangUp, transient.Interrupted, name)
	}
}

func TestARequestAsksBeforeItLeaves(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }))
	defer server.Close()
	c := New(Settings{URL: server.URL, Timeout: time.Minute}, 1)
	c.Permit = func(context.Context) error { return errors.New("lapsed") }
	_, err := put(c, server.URL)
	require.ErrorContains(t, err, "lapsed")
}
