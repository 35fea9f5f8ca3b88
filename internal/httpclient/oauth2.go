package httpclient

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/jetferry/jetferry/internal/retry"
)

// A token is renewed this long before it expires, or a tenth of its life if that is less.
const expiryMargin = 30 * time.Second

// grants holds a *grant for each set of credentials, so that all connectors of a process share its token.
var grants sync.Map

// A grant caches the access token of one OAuth2 client, and renews it.
type grant struct {
	endpoint *tokenEndpoint
	// refresher is nil for client credentials.
	refresher *refresher
	flight    singleflight.Group
	current   atomic.Pointer[accessToken]
	// lastRefused is the generation of the latest token that the API refused.
	lastRefused atomic.Uint64
}

type accessToken struct {
	header string
	// renew is zero for a token that is used until it is refused.
	renew time.Time
	// generation orders the tokens of one refresh token.
	generation uint64
	// fromStore says that another renewal got it, so that it may be old.
	fromStore bool
}

func (t *accessToken) usable() bool {
	return t != nil && (t.renew.IsZero() || time.Now().Before(t.renew))
}

func renewalTime(token *oauth2.Token) time.Time {
	if token.Expiry.IsZero() {
		return time.Time{}
	}
	return token.Expiry.Add(-min(expiryMargin, time.Until(token.Expiry)/10))
}

func grantFor(endpoint *tokenEndpoint) *grant {
	g, settings := &grant{endpoint: endpoint}, endpoint.settings
	if settings.RefreshToken != "" {
		g.refresher = &refresher{endpoint: endpoint}
	}
	settings.TLS = nil
	shared, _ := grants.LoadOrStore(fmt.Sprintf("%#v %#v", settings, endpoint.client.transports.files.TLS), g)
	return shared.(*grant)
}

// invalidate drops a token that the API refused, unless another request has replaced it already.
func (g *grant) invalidate(t *accessToken) {
	if g.current.Load() == t {
		g.lastRefused.Store(t.generation)
		g.current.CompareAndSwap(t, nil)
	}
}

// token returns a usable token. After an error, the caller's request counts as not sent.
func (g *grant) token(ctx context.Context) (*accessToken, error) {
	if t := g.current.Load(); t.usable() {
		return t, nil
	}
	select {
	case result := <-g.flight.DoChan("", func() (any, error) { return g.renew() }):
		return result.Val.(*accessToken), result.Err
	case <-ctx.Done():
	}
	switch {
	case !TimedOut(ctx):
		return nil, ctx.Err()
	case g.refresher != nil && g.refresher.waiting.Load():
		// With After set, the retries last until a dead process's lock expires, whatever `timeout` and `retries` are.
		return nil, &retry.Transient{Err: g.endpoint.errorf("another process is renewing it"), After: lockLimit / 8, Down: true}
	}
	return nil, &retry.Transient{Err: g.endpoint.errorf("%w", errTimeout), Down: true}
}

// renew takes no context, since it must not be cancelled: its reply may hold the only valid refresh token.
func (g *grant) renew() (*accessToken, error) {
	if current := g.current.Load(); current.usable() {
		return current, nil
	}
	t, err := g.newToken()
	if err == nil {
		g.current.Store(t)
	}
	return t, err
}

func (g *grant) newToken() (*accessToken, error) {
	if g.refresher != nil {
		return g.refresher.token(tokenStore.Load(), g.lastRefused.Load())
	}
	token, err := g.endpoint.request(context.Background(), "")
	if err != nil {
		return nil, g.endpoint.classify(err, checkCredentials)
	}
	return &accessToken{header: "Bearer " + token.AccessToken, renew: renewalTime(token)}, nil
}

// authorized sends a request with the OAuth2 token, if its origin gets one. After a 401 it sends
// it again with a new token, and a third time if that token came from the store and may be old too.
func (c *Client) authorized(ctx context.Context, r Request) (*http.Response, error) {
	if c.grant == nil {
		return c.send(ctx, r, nil)
	}
	if u, err := url.Parse(r.URL); err != nil || Origin(u) != c.origin {
		return c.send(ctx, r, nil)
	}
	for try := 1; ; try++ {
		token, err := c.grant.token(ctx)
		if err != nil {
			return nil, err
		}
		resp, err := c.send(ctx, r, token)
		again := try == 1 || try == 2 && token.fromStore
		if err != nil || resp.StatusCode != http.StatusUnauthorized || !again {
			return resp, err
		}
		_ = resp.Body.Close()
		c.grant.invalidate(token)
	}
}
