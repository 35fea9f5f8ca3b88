// Package httpsource reads items from an API, page by page, or from a file at a URL.
//
// It fails rather than return part of a source: it refuses a last page whose reply says that there is
// more (hints.go, last_page.go), and reads again when rows move between numbered pages (drift.go).
// Start with scan.run.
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

// minIdleConns is how many connections are kept at least, since lookups by id run in parallel.
const minIdleConns = 4

// An endpoint is the connector. It holds what all its queries share.
type endpoint struct {
	settings *Config
	client   *httpclient.Client
	limiter  *rate.Limiter
	env      connector.SourceEnv
	// related says that the source supplies children or a join, and not the items themselves.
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
		client:   httpclient.New(config.Settings, max(env.Concurrency, minIdleConns)),
		limiter:  rate.NewLimiter(rate.Every(time.Duration(config.Rate)), 1),
		env:      env,
		related:  env.Role != connector.MainSource,
	}, nil
}

func (c *endpoint) Close() error {
	c.client.Close()
	return nil
}

func (c *endpoint) Read(ctx context.Context, q connector.Query, emit func(connector.Row) error) error {
	s, err := c.newScan(q, emit)
	if err != nil {
		return connector.BadQuery(err)
	}
	return s.run(ctx)
}

// newScan fills in the URL, which is that of `lookup` if one item is asked for.
func (c *endpoint) newScan(q connector.Query, out func(connector.Row) error) (*scan, error) {
	settings := c.settings
	if q.ID != "" {
		lookup := settings.Lookup
		settings = &Config{Settings: httpclient.Settings{URL: lookup.URL}, Method: http.MethodGet, Decoding: formats.Decoding{Format: formats.JSON, Items: lookup.Items}}
		q = connector.Query{Values: item.Object{"id": q.ID}, ByKey: true}
	}
	address, err := template.Fill(settings.URL, q.Values, template.EscapeURL)
	return &scan{endpoint: c, Config: settings, Query: q, address: address, out: out, seenRows: seenRows{seen: map[item.Hash]bool{}}}, err
}

// fetch makes a request, within the rate, until it has a whole reply that passes check. The reply
// must be closed. No row is emitted before then, so a download can be repeated.
func (c *endpoint) fetch(ctx context.Context, request httpclient.Request, retries int, check func(*reply) error) (r *reply, err error) {
	// When one request is throttled, the others wait too.
	hold := func(_ context.Context, d time.Duration) { c.pause.Extend(time.Now().Add(d)) }
	var last error
	err = retry.Policy{Retries: retries, Throttle: hold}.Do(ctx, func() error {
		r, last = c.fetchOnce(ctx, request, check)
		return last
	})
	if _, transient := errors.AsType[*retry.Transient](last); transient && err != nil {
		err = outage{err}
	}
	return r, err
}

func (c *endpoint) fetchOnce(ctx context.Context, request httpclient.Request, check func(*reply) error) (*reply, error) {
	if err := retry.Sleep(ctx, c.pause.Left(time.Now())); err != nil {
		return nil, err
	}
	if err := retry.Sleep(ctx, c.limiter.Reserve().Delay()); err != nil {
		return nil, err
	}
	r, err := download(ctx, c.client, request)
	if err != nil {
		return nil, err
	}
	if err := check(r); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// An outage is a transient failure that outlasted the retries. It does not mean that the request was wrong.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }
