package httpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/secret"
)

// A StatusError is a reply that refuses the request.
type StatusError struct {
	Status int
	// Declared says that the status comes from the `outcome` expression, not from the reply.
	Declared bool
	// message is built lazily: every new record is first read as a 404, whose text nobody needs.
	message func() string
}

func (e *StatusError) Error() string { return e.message() }

// Describe names a request in a message. It leaves out the query, which may hold a token.
func Describe(req *http.Request) string {
	return req.Method + " " + item.Shorten(req.URL.EscapedPath(), 200)
}

// Classify turns a reply that is not a success into a *StatusError, wrapped in a *retry.Transient
// if another try may succeed.
func Classify(resp *http.Response, body []byte) error {
	status := resp.StatusCode
	err := &StatusError{Status: status, message: func() string { return refusalText(resp, detailOf(resp, body)) }}
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusForbidden:
		wait, throttled := Throttle(resp.Header)
		// GitHub's secondary limits may come with no header, and its docs then ask for a minute.
		if !throttled && strings.Contains(errorText(body), "secondary rate limit") {
			wait, throttled = time.Minute, true
		}
		if throttled || status == http.StatusTooManyRequests {
			return &retry.Transient{Err: err, After: wait}
		}
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly:
		after, _ := retryAfter(resp.Header)
		return &retry.Transient{Err: err, After: after}
	case status >= 500 && status != http.StatusNotImplemented:
		after, _ := retryAfter(resp.Header)
		// The server behind a gateway that gave up may still be working on the request.
		gateway := status == http.StatusBadGateway || status == http.StatusGatewayTimeout
		return &retry.Transient{Err: err, After: after, Unsure: true, Interrupted: gateway}
	}
	return err
}

func refusalText(resp *http.Response, detail string) string {
	return fmt.Sprintf("%s: %d: %s", Describe(resp.Request), resp.StatusCode, item.Shorten(detail, 300))
}

// detailOf explains a refusal by its redirect, its body or its status.
func detailOf(resp *http.Response, body []byte) string {
	detail := errorText(body)
	if next, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		detail = fmt.Sprintf("redirected to %s%s; if that is the right address, put it in url", Origin(next), next.EscapedPath())
		if Downgrades(resp.Request.URL, next) {
			detail = fmt.Sprintf("redirected to %s%s, and a redirect from https to http is never followed", Origin(next), next.EscapedPath())
		}
	} else if detail == "" {
		detail = http.StatusText(resp.StatusCode)
	}
	// A next link may hold a token that is not in the definition, and so is not a known secret.
	for _, values := range resp.Request.URL.Query() {
		if value := values[0]; len(value) >= 8 {
			detail = strings.NewReplacer(value, "[redacted]", url.QueryEscape(value), "[redacted]").Replace(detail)
		}
	}
	return detail
}

// errorText returns a reply's body on one line, without secrets. Of {"error": "text"} it returns only the text.
func errorText(body []byte) string {
	text := string(body)
	v, _ := item.DecodeInput(body)
	if obj, ok := v.(item.Object); ok && len(obj) == 1 {
		for _, value := range obj {
			if message, ok := value.(string); ok {
				text = message
			}
		}
	}
	return strings.Join(strings.Fields(secret.Redact(text)), " ")
}

// networkError classifies a request that ended with no complete reply.
func (c *Client) networkError(ctx context.Context, req *http.Request, err error, connected bool) error {
	timedOut := TimedOut(ctx)
	tlsErr := c.transports.tlsError(req.URL, err)
	if tlsErr == nil {
		tlsErr = c.transports.findLostAlert(ctx, req)
	}
	switch {
	case timedOut:
		err = fmt.Errorf("no answer within the timeout of %s", c.timeout)
	case ctx.Err() != nil:
		return ctx.Err()
	case tlsErr != nil:
		return tlsErr
	}
	// Keep only the cause's text, so that a cut connection is never mistaken for the EOF of a document.
	message := Describe(req) + ": " + err.Error()
	if !connected {
		message = "cannot reach " + Origin(req.URL) + ": " + err.Error()
	}
	return &retry.Transient{Err: errors.New(message), Unsure: connected, Interrupted: connected && !timedOut, Down: !connected}
}
