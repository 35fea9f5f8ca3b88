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
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/template"
)

// lookups is how many connections are kept for a source that is read once, but may be looked up in.
const lookups = 4

type endpoint struct {
	settings *Config
	client   *httpclient.Client
	limiter  *rate.Limiter
	input    connector.SourceEnv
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

// New builds an HTTP source.
func New(config Config, env connector.SourceEnv) (connector.Source, error) {
	return &endpoint{
		settings: &config,
		client:   httpclient.New(config.Settings, max(env.Concurrency, lookups)),
		limiter:  rate.NewLimiter(rate.Every(time.Duration(config.Rate)), 1),
		input:    env,
		related:  env.Role != connector.MainSource,
	}, nil
}

func (c *endpoint) Close() error {
	c.client.Close()
	return nil
}

func (c *endpoint) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	s, err := c.source(q)
	if err != nil {
		return connector.BadQuery(err)
	}
	return s.Read(ctx, emit)
}

// source fills in the URL, which is that of `lookup` if one item is asked for.
func (c *endpoint) source(q connector.Query) (*source, error) {
	settings := c.settings
	if q.ID != "" {
		lookup := settings.Lookup
		settings = &Config{Settings: httpclient.Settings{URL: lookup.URL}, Method: http.MethodGet, Decoding: formats.Decoding{Format: formats.JSON, Items: lookup.Items}}
		q = connector.Query{Values: item.Object{"id": q.ID}, ByKey: true}
	}
	address, err := template.Fill(settings.URL, q.Values, template.EscapeURL)
	return &source{endpoint: c, Config: settings, Query: q, address: address}, err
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
	*Config
	connector.Query
	address string
}
