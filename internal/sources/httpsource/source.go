// Package httpsource reads items from an API, page by page, or from a file at a URL.
package httpsource

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/template"
)

// lookups is how many connections are kept for a source that is read once, but may be looked up in.
const lookups = 4

type endpoint struct {
	settings *definition.HTTPSource
	client   *httpclient.Client
	limiter  *rate.Limiter
	input    definition.Input
	// related says that the source is one of children or of a join.
	related bool
	// countsFromOne says that page 0 was found to have no rows of its own.
	countsFromOne atomic.Bool

	// pause makes all requests wait once one has been throttled.
	pause retry.Pause

	mu sync.Mutex
	// longest is the most rows that a page has had.
	longest int
}

// New builds an HTTP connector.
func New(in definition.Input) sources.Connector {
	return &endpoint{
		settings: in.HTTP,
		client:   httpclient.New(in.HTTP.HTTP, max(in.Concurrency, lookups)),
		limiter:  rate.NewLimiter(rate.Every(time.Duration(in.HTTP.Rate)), 1),
		input:    in,
		related:  in.Concurrency > 0,
	}
}

func (c *endpoint) Close() { c.client.Close() }

func (c *endpoint) Select(selection connector.Query) (sources.Reader, error) {
	return c.source(c.settings, selection)
}

func (c *endpoint) Find(id string) (sources.Reader, bool) {
	lookup := c.settings.Lookup
	if lookup == nil {
		return nil, false
	}
	settings := &definition.HTTPSource{HTTP: definition.HTTP{URL: lookup.URL}, Method: http.MethodGet, Decoding: definition.Decoding{Format: definition.JSON, Items: lookup.Items}}
	s, err := c.source(settings, connector.Query{Values: item.Object{"id": id}, ByKey: true})
	return s, err == nil
}

func (c *endpoint) source(settings *definition.HTTPSource, selection connector.Query) (sources.Reader, error) {
	address, err := template.Fill(settings.URL, selection.Values, template.EscapeURL)
	return &source{endpoint: c, HTTPSource: settings, Query: selection, address: address}, err
}

// exchange makes a request until it has a whole reply, within the rate. The reply must be closed.
// No row is emitted before then, so a download can be repeated.
func (c *endpoint) exchange(ctx context.Context, request httpclient.Request, retries int, check func(*reply) error) (r *reply, err error) {
	policy := retry.Policy{Retries: retries, Hold: c.hold}
	var last error
	err = policy.Do(ctx, func() error {
		if last = c.wait(ctx); last != nil {
			return last
		}
		if r, last = download(ctx, c.client, request); last != nil {
			return last
		}
		if last = check(r); last != nil {
			r.close()
		}
		return last
	})
	if _, passing := errors.AsType[*retry.Transient](last); passing && err != nil {
		err = outage{err}
	}
	return r, err
}

func (c *endpoint) retries() int {
	if c.settings.Retries != nil {
		return *c.settings.Retries
	}
	return definition.DefaultRetries
}

// An outage is a failure that says nothing about the request.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// hold makes the connector's other requests wait too.
func (c *endpoint) hold(_ context.Context, d time.Duration) {
	c.pause.Extend(time.Now().Add(d))
}

func (c *endpoint) wait(ctx context.Context) error {
	if err := retry.Sleep(ctx, c.pause.Left(time.Now())); err != nil {
		return err
	}
	return retry.Sleep(ctx, c.limiter.Reserve().Delay())
}

// A source is a connector with its placeholders filled.
type source struct {
	*endpoint
	*definition.HTTPSource
	connector.Query
	address string
}
