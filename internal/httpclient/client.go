// Package httpclient is the HTTP that sources and destinations share: credentials that
// stay with their origin, safe redirects, and errors that are classified and free of secrets.
package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/mapping"
)

const maxRedirects = 10

// A Client sends requests, with credentials and custom headers only to its own origins.
type Client struct {
	transports *transports
	origins    map[string]bool
	private    http.Header
	timeout    time.Duration
	outcome    *mapping.Expr
	grant      *grant

	// Allow, if set, vets the URL of every request and redirect.
	Allow func(*url.URL) error
	// Permit, if set, is asked just before the bytes of a request leave the process.
	Permit func(context.Context) error
}

// New builds a client for these settings that keeps up to idle connections for reuse.
// Credentials go to the given origins, or else to that of the settings' URL. A client
// certificate goes only to the first.
func New(settings Settings, idle int, origins ...*url.URL) *Client {
	c := &Client{origins: map[string]bool{}, private: http.Header{}, timeout: settings.Timeout, outcome: settings.Outcome}
	if own, err := parseTemplate(settings.URL); err == nil && len(origins) == 0 {
		origins = append(origins, own)
		if own.User != nil {
			password, _ := own.User.Password()
			(&http.Request{Header: c.private}).SetBasicAuth(own.User.Username(), password)
		}
	}
	for _, origin := range origins {
		c.origins[Origin(origin)] = true
	}
	var first string
	if len(origins) > 0 {
		first = Origin(origins[0])
	}
	c.transports = newTransports(filesOf(settings.TLS, "tls"), first, idle, settings.Timeout)
	for name, value := range settings.Headers {
		c.private.Set(name, value)
	}
	// net/http asks for gzip by itself, and unpacks a reply only if it was the one to ask.
	if encoding := c.private.Get("Accept-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		c.private.Del("Accept-Encoding")
	}
	if auth := settings.Auth; auth != nil && auth.Basic != nil {
		(&http.Request{Header: c.private}).SetBasicAuth(auth.Basic.User, auth.Basic.Password)
	} else if auth != nil && auth.OAuth2 != nil {
		c.grant = grantFor(newTokenEndpoint(*auth.OAuth2, c.transports))
	} else if auth != nil {
		c.private.Set("Authorization", "Bearer "+*auth.Bearer)
	}
	return c
}

// Close drops idle connections.
func (c *Client) Close() { c.transports.close() }

// HasCredentials reports whether requests carry anything that may authenticate them and
// that goes only to the client's own origins. A key in a URL's query does not count.
func (c *Client) HasCredentials() bool {
	for name := range c.private {
		if !IsPlainHeader(name) {
			return true
		}
	}
	return c.grant != nil || c.transports.files.Cert != ""
}

// A Request is what differs from call to call.
type Request struct {
	Method, URL string
	Body        []byte
	// Header goes over the defaults, which ask for JSON and send it. The settings' headers go over both.
	Header http.Header
}

// Call makes a request whose whole exchange must fit in the timeout, and reads up to limit
// bytes of the reply. The response's status is not an error; see Judge.
func (c *Client) Call(ctx context.Context, r Request, limit int64) (*http.Response, []byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, errTimeout)
	defer cancel()
	resp, err := c.follow(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, limit))
	if err != nil {
		return nil, nil, c.broken(ctx, resp.Request, err, true)
	}
	return resp, reply, nil
}

// Open makes a request whose reply may be of any length: the timeout bounds each wait for more of it.
func (c *Client) Open(ctx context.Context, r Request) (*http.Response, error) {
	ctx, stall := WithStallTimer(ctx, c.timeout)
	resp, err := c.follow(ctx, r)
	if err != nil {
		stall.Close()
		return nil, err
	}
	resp.Body = stall.Body(resp.Body, func(err error) error { return c.broken(ctx, resp.Request, err, true) })
	return resp, nil
}

// follow repeats a GET wherever it is sent, and a write only at its own origin and under
// 307 or 308, the redirects that keep the method and the body. It never leaves https for http.
func (c *Client) follow(ctx context.Context, r Request) (*http.Response, error) {
	for hops := 0; ; hops++ {
		resp, err := c.authorized(ctx, r)
		if err != nil || resp.StatusCode/100 != 3 {
			return resp, err
		}
		next, err := resp.Location()
		if err != nil || hops == maxRedirects || Downgrades(resp.Request.URL, next) {
			return resp, nil
		}
		keepsBody := resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
		if r.Method != http.MethodGet && (!keepsBody || !c.origins[Origin(next)]) {
			return resp, nil
		}
		_ = resp.Body.Close()
		r.URL = next.String()
	}
}

func (c *Client) send(ctx context.Context, r Request, token *accessToken) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, fmt.Errorf("%s: the URL is not valid: %w", r.Method, errors.Unwrap(err))
	}
	req.URL.RawQuery = escapeQuery(req.URL.RawQuery)
	if c.Allow != nil {
		if err := c.Allow(req.URL); err != nil {
			return nil, err
		}
	}
	req.Header["User-Agent"], req.Header["Accept"] = []string{"jetferry"}, []string{"application/json"}
	if r.Body != nil {
		req.Header["Content-Type"] = []string{"application/json"}
	}
	maps.Copy(req.Header, r.Header)
	if len(c.private) > 0 && c.origins[Origin(req.URL)] {
		for name, values := range c.private {
			req.Header[name] = values
		}
		if host := c.private.Get("Host"); host != "" {
			req.Host = host
		}
	}
	if token != nil {
		req.Header.Set("Authorization", token.header)
	}
	transport, err := c.transports.to(req)
	if err != nil {
		return nil, &TLSError{err.Error()}
	}
	resp, connected, err := c.roundTrip(ctx, transport, req)
	if err != nil {
		return nil, c.broken(ctx, req, err, connected)
	}
	if resp.TLS != nil {
		c.transports.answered.Store(true)
	}
	if err := c.transports.refusalIn(resp); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

func (c *Client) roundTrip(ctx context.Context, transport *http.Transport, req *http.Request) (resp *http.Response, connected bool, err error) {
	// net/http may try several connections.
	var guards []func(answered bool)
	resp, err = transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		connected = true
		if c.Permit != nil {
			guards = append(guards, guard(info.Conn, func() error { return c.Permit(ctx) }))
		}
	}})))
	for _, end := range guards {
		end(err == nil)
	}
	return resp, connected, err
}
