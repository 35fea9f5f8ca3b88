package apptest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Client calls an application's API as its administrator. Any reply but a 2xx fails the test.
type Client struct {
	t                   testing.TB
	base, authorization string
}

// Client calls routes below API.
func (w *WordPress) Client(t testing.TB) Client {
	return Client{t, w.API, "Basic " + base64.StdEncoding.EncodeToString([]byte(w.User+":"+w.Password))}
}

// Client calls routes below API.
func (g *Gitea) Client(t testing.TB) Client { return Client{t, g.API, "token " + g.Token} }

// Client calls routes below URL.
func (m *Meilisearch) Client(t testing.TB) Client { return Client{t, m.URL, "Bearer " + m.Key} }

// JSON sends a JSON text, which may be empty, and decodes the reply into result unless that is nil.
func (c Client) JSON(method, path, body string, result any) {
	c.t.Helper()
	c.Send(method, path, "application/json", []byte(body), result)
}

// Send is JSON for a body of any type.
func (c Client) Send(method, path, contentType string, body []byte, result any) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, bytes.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Authorization", c.authorization)
	request.Header.Set("Content-Type", contentType)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(c.t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(c.t, err)
	require.Equal(c.t, 2, reply.StatusCode/100, "%s %s answers %s: %s", method, path, reply.Status, data)
	if result != nil {
		require.NoError(c.t, json.Unmarshal(data, result), "%s", data)
	}
}
