package httpclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/secret"
)

const (
	// A token is renewed this long before it expires, or a tenth of its life if that is less.
	expiryMargin = 30 * time.Second
	tokenTimeout = 30 * time.Second
)

// grants holds a *grant for each set of credentials. It is process-wide because a server that
// rotates refresh tokens takes a second use of one for theft.
var grants sync.Map

// A grant keeps one OAuth2 client supplied with access tokens.
type grant struct {
	origin  string
	obtain  func(context.Context) (*oauth2.Token, error)
	flight  singleflight.Group
	current atomic.Pointer[accessToken]
}

type accessToken struct {
	header string
	// renew is zero for a token that is used until it is refused.
	renew time.Time
}

func grantFor(settings *definition.OAuth2) *grant {
	g := &grant{obtain: obtainer(settings)}
	if u, err := url.Parse(settings.TokenURL); err == nil {
		g.origin = Origin(u)
	}
	shared, _ := grants.LoadOrStore(fmt.Sprintf("%q", *settings), g)
	return shared.(*grant)
}

// obtainer gives a function for one caller at a time.
func obtainer(settings *definition.OAuth2) func(context.Context) (*oauth2.Token, error) {
	if settings.RefreshToken == "" {
		config := &clientcredentials.Config{
			ClientID: settings.ClientID, ClientSecret: settings.ClientSecret, TokenURL: settings.TokenURL,
			Scopes: settings.Scopes, EndpointParams: url.Values{},
		}
		for name, value := range settings.Params {
			config.EndpointParams.Set(name, value)
		}
		return config.Token
	}
	config := &oauth2.Config{ClientID: settings.ClientID, ClientSecret: settings.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: settings.TokenURL}}
	if settings.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	refresh := settings.RefreshToken
	return func(ctx context.Context) (*oauth2.Token, error) {
		token, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: refresh}).Token()
		if err == nil {
			refresh = token.RefreshToken
		}
		return token, err
	}
}

func (g *grant) usable() *accessToken {
	if t := g.current.Load(); t != nil && (t.renew.IsZero() || time.Now().Before(t.renew)) {
		return t
	}
	return nil
}

// refused drops a token, unless another request has replaced it already.
func (g *grant) refused(t *accessToken) { g.current.CompareAndSwap(t, nil) }

// token gives a usable token. Its errors say that the caller's request was not sent.
func (g *grant) token(ctx context.Context) (*accessToken, error) {
	if t := g.usable(); t != nil {
		return t, nil
	}
	select {
	case result := <-g.flight.DoChan("", func() (any, error) { return g.renew() }):
		return result.Val.(*accessToken), result.Err
	case <-ctx.Done():
		if errors.Is(context.Cause(ctx), errTimeout) {
			return nil, g.classify(errTimeout)
		}
		return nil, ctx.Err()
	}
}

// renew outlives the request that began it, since its reply may hold the only valid refresh token.
func (g *grant) renew() (*accessToken, error) {
	if t := g.usable(); t != nil {
		return t, nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: tokenTimeout, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	token, err := g.obtain(context.WithValue(context.Background(), oauth2.HTTPClient, client))
	if err != nil {
		return nil, g.classify(err)
	}
	secret.Add(token.AccessToken)
	secret.Add(token.RefreshToken)
	t := &accessToken{header: "Bearer " + token.AccessToken}
	if !token.Expiry.IsZero() {
		t.renew = token.Expiry.Add(-min(expiryMargin, time.Until(token.Expiry)/10))
	}
	g.current.Store(t)
	return t, nil
}

// classify reports refused credentials as a 401, as the API itself would.
func (g *grant) classify(err error) error {
	describe := func(cause error, remedy string) string {
		return fmt.Sprintf("get an OAuth2 token from %s: %s%s", g.origin, item.Shorten(cause.Error(), 400), remedy)
	}
	const remedy = "; check token_url and the credentials under auth.oauth2"
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body of what passes for a success may hold a token.
		if reply.Response.StatusCode/100 == 2 {
			reply.Body = []byte(reply.ErrorCode + " " + reply.ErrorDescription)
		}
		err = Classify(reply.Response, reply.Body)
		if t, transient := errors.AsType[*retry.Transient](err); transient {
			return &retry.Transient{Err: errors.New(describe(err, "")), After: t.After, Down: t.After == 0}
		}
	} else if failed, ok := errors.AsType[*url.Error](err); ok || errors.Is(err, errTimeout) {
		if ok {
			err = failed.Err
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
			return &retry.Transient{Err: errors.New(describe(err, "")), Down: true}
		}
	}
	return &StatusError{Status: http.StatusUnauthorized, message: func() string { return describe(err, remedy) }}
}

// authorized sends a request, and once more with a new token if the server refuses the first.
func (c *Client) authorized(ctx context.Context, r Request) (*http.Response, error) {
	if u, err := url.Parse(r.URL); c.grant == nil || err != nil || !c.origins[Origin(u)] {
		return c.send(ctx, r, nil)
	}
	for repeated := false; ; repeated = true {
		token, err := c.grant.token(ctx)
		if err != nil {
			return nil, err
		}
		resp, err := c.send(ctx, r, token)
		if err != nil || resp.StatusCode != http.StatusUnauthorized || repeated {
			return resp, err
		}
		_ = resp.Body.Close()
		c.grant.refused(token)
	}
}
