package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/secret"
)

// A StatusError is a reply that refuses the request.
type StatusError struct {
	Status int
	// Declared says that the status comes from the `outcome` expression, not from the reply.
	Declared bool
	// Exists is the key in an `outcome` of {exists: KEY}.
	Exists any
	// message is built lazily: every new record is first read as a 404, whose text nobody needs.
	message func() string
}

func (e *StatusError) Error() string { return e.message() }

// Describe names a request in a message. It leaves out the query, which may hold a token.
func Describe(req *http.Request) string {
	return req.Method + " " + item.Shorten(cmp.Or(req.URL.EscapedPath(), "/"), 200)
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

// Evaluate returns nil for a reply that is a success, and otherwise an error as Classify does.
// The `outcome` expression overrides the status. What it calls "missing" gets the status 404.
func (c *Client) Evaluate(resp *http.Response, body []byte) error {
	outcome, raised := c.runOutcome(resp, body)
	return evaluate(resp, body, outcome, raised, resp.StatusCode/100 == 2)
}

// EvaluateList is Evaluate for a reply that may be a bare array. An `outcome` that is written for
// objects, such as `if .code == …`, cannot be applied to one, and then has no say.
func (c *Client) EvaluateList(resp *http.Response, body []byte) error {
	outcome, raised := c.runOutcome(resp, body)
	if raised != nil && !IsDeliberate(raised) && bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		raised = nil
	}
	return evaluate(resp, body, outcome, raised, resp.StatusCode/100 == 2)
}

// IsDeliberate reports whether a jq expression raised its error with error(), and not by a mistake.
func IsDeliberate(err error) bool {
	_, deliberate := errors.AsType[gojq.ValueError](err)
	return deliberate
}

// EvaluateDocument is Evaluate for a reply that must be a whole document, so that of the
// 2xx statuses only 200 is a success. It also reports whether `outcome` gave "ok".
func (c *Client) EvaluateDocument(resp *http.Response, body []byte) (declaredOK bool, err error) {
	outcome, raised := c.runOutcome(resp, body)
	return outcome == "ok", evaluate(resp, body, outcome, raised, resp.StatusCode == http.StatusOK)
}

// evaluate takes the value that `outcome` gave, or the error that it raised.
func evaluate(resp *http.Response, body []byte, outcome any, raised error, succeeded bool) error {
	refusal := func(status int, detail string) *StatusError {
		return &StatusError{Status: status, Declared: true, message: func() string { return refusalText(resp, detail) }}
	}
	verdict, _ := outcome.(item.Object)
	key, exists := verdict["exists"]
	switch {
	case raised != nil:
		// If the expression fails on a gateway's HTML page, the write may still have been applied.
		if t, transient := errors.AsType[*retry.Transient](Classify(resp, body)); transient && t.Unsure {
			return t
		}
		return refusal(http.StatusUnprocessableEntity, strings.TrimPrefix(raised.Error(), "error: "))
	case outcome == "ok", outcome == nil && succeeded:
		return nil
	case outcome == nil:
		return Classify(resp, body)
	case outcome == "missing":
		return refusal(http.StatusNotFound, errorText(body))
	case exists:
		conflict := refusal(http.StatusConflict, errorText(body))
		conflict.Exists = key
		return conflict
	case outcome == "retry":
		if t, transient := errors.AsType[*retry.Transient](Classify(resp, body)); transient {
			return t
		}
		after, _ := Throttle(resp.Header)
		return &retry.Transient{Err: refusal(resp.StatusCode, errorText(body)), After: after}
	}
	return &retry.Transient{
		Err:    fmt.Errorf(`outcome gave %s for %s; it must give "ok", "missing", "retry", {exists: KEY} or null`, item.Preview(outcome), Describe(resp.Request)),
		Unsure: true,
	}
}

func (c *Client) runOutcome(resp *http.Response, body []byte) (any, error) {
	if c.outcome == nil {
		return nil, nil
	}
	// A reply that is not JSON is null to the expression.
	reply, _ := item.DecodeInput(body)
	values, err := c.outcome.All(reply, resp.StatusCode, resp.Request.Method, Headers(resp.Header))
	if len(values) == 0 {
		return nil, err
	}
	return values[0], nil
}

// Headers gives a reply's headers as jq has them in $headers, with names in lower case.
func Headers(header http.Header) item.Object {
	headers := item.Object{}
	for name := range header {
		headers[strings.ToLower(name)] = header.Get(name)
	}
	return headers
}
