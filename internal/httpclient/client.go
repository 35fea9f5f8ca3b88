// Package httpclient is the HTTP client of sources and destinations. It sends credentials only to
// their own origin, follows only safe redirects, and returns errors that are classified for
// package retry and hold no secrets. It does not retry a request that the server may have applied.
//
// Start with Client.Call. A request passes through follow (redirects), authorized (OAuth2) and send.
package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/mapping"
)

const maxRedirects = 10

// A Client sends requests, with credentials and custom headers only to its own origin.
type Client struct {
	transports *transports
	// origin is the one that gets ownHeaders and the OAuth2 token.
	origin     string
	ownHeaders http.Header
	timeout    time.Duration
	deadlines  deadlines
	// usualHeaders has the headers of requests that add none, so that they are built once.
	usualHeaders map[requestKind]http.Header
	outcome      *mapping.Expr
	grant        *grant

	// Allow, if set, checks the URL of every request and redirect.
	Allow func(*url.URL) error
	// Permit, if set, is called just before the bytes of a request leave the process.
	Permit func(context.Context) error
}

// New builds a client for these settings that keeps up to idle connections for reuse.
// Credentials and the client certificate go only to the origin of the settings' URL.
func New(settings Settings, idle int) *Client {
	c := &Client{ownHeaders: http.Header{}, timeout: settings.Timeout, outcome: settings.Outcome}
	if own, err := parseTemplate(settings.URL); err == nil {
		c.origin = Origin(own)
		if own.User != nil {
			password, _ := own.User.Password()
			c.setBasicAuth(own.User.Username(), password)
		}
	}
	c.transports = newTransports(filesOf(settings.TLS, "tls"), c.origin, idle, settings.Timeout)
	for name, value := range settings.Headers {
		c.ownHeaders.Set(name, value)
	}
	// net/http requests gzip by itself, and decompresses a reply only if it set this header.
	if encoding := c.ownHeaders.Get("Accept-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		c.ownHeaders.Del("Accept-Encoding")
	}
	switch auth := settings.Auth; {
	case auth == nil:
	case auth.Basic != nil:
		c.setBasicAuth(auth.Basic.User, auth.Basic.Password)
	case auth.OAuth2 != nil:
		c.grant = grantFor(newTokenEndpoint(*auth.OAuth2, c.transports))
	default:
		c.ownHeaders.Set("Authorization", "Bearer "+*auth.Bearer)
	}
	c.usualHeaders = c.buildUsualHeaders()
	return c
}

func (c *Client) setBasicAuth(user, password string) {
	(&http.Request{Header: c.ownHeaders}).SetBasicAuth(user, password)
}

// Close drops idle connections.
func (c *Client) Close() { c.transports.close() }

// HasCredentials reports whether requests carry anything that may authenticate them and
// that goes only to the client's own origin. A key in a URL's query does not count.
func (c *Client) HasCredentials() bool {
	for name := range c.ownHeaders {
		if !isPlainHeader(name) {
			return true
		}
	}
	return c.grant != nil || c.transports.files.Cert != ""
}

// A Request is one call. The client's settings supply the rest.
type Request struct {
	Method, URL string
	Body        []byte
	// Header overrides the defaults, which ask for JSON and send it. The settings' headers override both.
	Header http.Header
	// Own overrides the settings' headers. Like those, it goes only to the client's own origin.
	Own http.Header
	// Upload, if set, takes the place of Body.
	Upload *Upload
	// StaysAtOrigin keeps a GET from following a redirect to another origin.
	StaysAtOrigin bool
}

// Call makes a request and reads up to limit bytes of the reply, all within the timeout unless it is an upload.
// No status is an error here; pass the reply to Evaluate.
func (c *Client) Call(ctx context.Context, r Request, limit int64) (*http.Response, []byte, error) {
	if r.Upload != nil {
		var stall *StallTimer
		ctx, stall = WithStallTimer(ctx, c.timeout)
		defer stall.Close()
		r.Upload = r.Upload.watchedBy(stall)
	} else {
		deadline := c.deadlines.join(ctx, c.timeout)
		defer c.deadlines.leave(deadline)
		ctx = deadline.ctx
	}
	resp, err := c.follow(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, limit))
	if err != nil {
		return nil, nil, c.networkError(ctx, resp.Request, err, true)
	}
	return resp, reply, nil
}

// Open makes a request and streams the reply. The timeout limits each wait for more bytes, not the whole reply.
func (c *Client) Open(ctx context.Context, r Request) (*http.Response, error) {
	ctx, stall := WithStallTimer(ctx, c.timeout)
	resp, err := c.follow(ctx, r)
	if err != nil {
		stall.Close()
		return nil, err
	}
	resp.Body = stall.Body(resp.Body, func(err error) error { return c.networkError(ctx, resp.Request, err, true) })
	return resp, nil
}

// follow sends a request and follows redirects. A GET may go anywhere. Any other method stays at the
// client's origin and needs a 307 or 308, which keep the method and the body. None goes from https to http.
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
		changes, leaves := r.Method != http.MethodGet, Origin(next) != c.origin
		if changes && !keepsBody || leaves && (changes || r.StaysAtOrigin) {
			return resp, nil
		}
		_ = resp.Body.Close()
		r.URL = next.String()
	}
}

// send makes one request, with no redirect and no retry.
func (c *Client) send(ctx context.Context, r Request, token *accessToken) (*http.Response, error) {
	var connected bool
	// Each connection that net/http tries is guarded. If there was none, nothing was sent.
	var guards []func(answered bool)
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		connected = true
		if c.Permit != nil {
			guards = append(guards, guard(ctx, info.Conn, c.Permit))
		}
	}})
	req, err := http.NewRequestWithContext(traced, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, fmt.Errorf("%s: the URL is not valid: %w", r.Method, errors.Unwrap(err))
	}
	r.Upload.attach(req)
	req.URL.RawQuery = escapeQuery(req.URL.RawQuery)
	if c.Allow != nil {
		if err := c.Allow(req.URL); err != nil {
			return nil, err
		}
	}
	c.setHeaders(req, r, token)
	transport, err := c.transports.to(req)
	if err != nil {
		return nil, &TLSError{err.Error()}
	}
	resp, err := transport.RoundTrip(req)
	for _, end := range guards {
		end(err == nil)
	}
	if err != nil {
		return nil, c.networkError(ctx, req, err, connected)
	}
	if resp.TLS != nil {
		c.transports.answered.Store(true)
	}
	if err := c.transports.nginxRefusal(resp); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}
