package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/secret"
)

const (
	tokenTimeout  = 30 * time.Second
	maxTokenReply = 1 << 20

	checkCredentials = "check token_url and the credentials under auth.oauth2"
)

// A tokenEndpoint asks an OAuth2 server for tokens, for one caller at a time.
type tokenEndpoint struct {
	settings OAuth2
	origin   string
	// client has no origin of its own, so it follows no redirect of a POST.
	client *Client
	// styles are the ways to send the client's id and secret. The one that has worked is kept.
	styles []oauth2.AuthStyle
}

// newTokenEndpoint uses the connector's TLS settings, unless the token URL has its own.
func newTokenEndpoint(settings OAuth2, connector *transports) *tokenEndpoint {
	e := &tokenEndpoint{settings: settings, styles: []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}}
	if settings.ClientSecret == "" {
		e.styles = e.styles[1:]
	}
	if u, err := url.Parse(settings.TokenURL); err == nil {
		e.origin = Origin(u)
	}
	files := connector.files
	if settings.TLS != nil {
		files = filesOf(settings.TLS, "auth.oauth2.tls")
	} else if e.origin != connector.origin {
		files.Cert, files.Key = "", ""
		files.setting = "auth.oauth2.tls"
	}
	e.client = &Client{transports: newTransports(files, e.origin, 1, tokenTimeout), timeout: tokenTimeout, Permit: beforeDeadline}
	return e
}

// beforeDeadline keeps a process that was frozen or suspended from sending a refresh token after its lock expired.
func beforeDeadline(ctx context.Context) error {
	deadline, _ := ctx.Deadline()
	// The monotonic clock stops in a suspended machine, so compare the wall clock too. Round(0) selects it.
	if now := time.Now(); now.After(deadline) || now.Round(0).After(deadline.Round(0)) {
		return errTimeout
	}
	return nil
}

// request gets a token with a refresh token or, if that is empty, with client credentials. Pass its error to classify.
func (e *tokenEndpoint) request(ctx context.Context, refreshToken string) (*oauth2.Token, error) {
	// Reuse no connection. If a reused one turned out to be closed, we could not tell whether the refresh token was used.
	defer e.client.Close()
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport:     e,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	// The library can try both styles by itself, but does so after any error, even one that may have spent the token.
	var failure error
	for _, style := range e.styles {
		token, err := e.requestAs(ctx, style, refreshToken)
		if err == nil {
			e.styles = []oauth2.AuthStyle{style}
			secret.Add(token.AccessToken)
			secret.Add(token.RefreshToken)
			return token, nil
		}
		if !isRefusal(err) {
			// Some servers answer the wrong style with a 500, so a retry starts with the other.
			slices.Reverse(e.styles)
			return nil, err
		}
		// invalid_grant means that the server accepted the client, so that is the error to show.
		if first, ok := errors.AsType[*oauth2.RetrieveError](failure); !ok || first.ErrorCode != "invalid_grant" {
			failure = err
		}
	}
	return nil, failure
}

func (e *tokenEndpoint) requestAs(ctx context.Context, style oauth2.AuthStyle, refreshToken string) (*oauth2.Token, error) {
	s := e.settings
	if refreshToken != "" {
		config := oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: s.TokenURL, AuthStyle: style}}
		return config.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	}
	config := clientcredentials.Config{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret, TokenURL: s.TokenURL, AuthStyle: style,
		Scopes: s.Scopes, EndpointParams: url.Values{},
	}
	for name, value := range s.Params {
		config.EndpointParams.Set(name, value)
	}
	return config.Token(ctx)
}

// RoundTrip sends the oauth2 library's request through a Client, for its TLS settings and its errors.
func (e *tokenEndpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	form, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	resp, reply, err := e.client.Call(req.Context(), Request{Method: req.Method, URL: req.URL.String(), Body: form, Header: req.Header}, maxTokenReply)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(reply))
	return resp, nil
}

// causeOf turns an error of the library into one of this package.
func causeOf(err error) error {
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body of a 2xx may hold a token, so leave it out of the message.
		if reply.Response.StatusCode/100 == 2 {
			return Classify(reply.Response, []byte(reply.ErrorCode+" "+reply.ErrorDescription))
		}
		return Classify(reply.Response, reply.Body)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// isRefusal reports whether the server refused a request for a token in a way that a retry cannot fix.
func isRefusal(err error) bool {
	_, answered := errors.AsType[*oauth2.RetrieveError](err)
	_, transient := errors.AsType[*retry.Transient](causeOf(err))
	return answered && !transient
}

// classify returns an error under which the request that needed the token counts as not sent.
// A refusal gets the remedy. It loses its status, which would make it the failure of one record.
func (e *tokenEndpoint) classify(err error, remedy string) error {
	cause := causeOf(err)
	if t, transient := errors.AsType[*retry.Transient](cause); transient {
		return &retry.Transient{Err: e.errorf("%s", item.Shorten(cause.Error(), 400)), After: t.After, Down: t.After == 0}
	}
	if _, ok := errors.AsType[*TLSError](cause); ok {
		return fmt.Errorf("get an OAuth2 token: %w", cause)
	}
	return e.errorf("%s; %s", item.Shorten(cause.Error(), 400), remedy)
}

func (e *tokenEndpoint) errorf(format string, args ...any) error {
	return fmt.Errorf("get an OAuth2 token from %s: %w", e.origin, fmt.Errorf(format, args...))
}
