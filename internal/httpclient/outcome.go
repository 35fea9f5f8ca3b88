package httpclient

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
)

// Evaluate returns nil for a reply that is a success, and otherwise an error as Classify does.
// The `outcome` expression overrides the status. What it calls "missing" gets the status 404.
func (c *Client) Evaluate(resp *http.Response, body []byte) error {
	outcome, raised := c.runOutcome(resp, body)
	return evaluate(resp, body, outcome, raised, resp.StatusCode/100 == 2)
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
	case outcome == "retry":
		if t, transient := errors.AsType[*retry.Transient](Classify(resp, body)); transient {
			return t
		}
		after, _ := Throttle(resp.Header)
		return &retry.Transient{Err: refusal(resp.StatusCode, errorText(body)), After: after}
	}
	return &retry.Transient{
		Err:    fmt.Errorf(`outcome gave %s for %s; it must give "ok", "missing", "retry" or null`, item.Preview(outcome), Describe(resp.Request)),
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
