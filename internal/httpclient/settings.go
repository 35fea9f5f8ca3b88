package httpclient

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/template"
)

// Settings holds what every HTTP connector can set.
type Settings struct {
	URL     string            `yaml:"url" secret:"url" required:"the address to call" doc:"The address to call. A <{field}> in it stays one segment, and <{+field}> keeps slashes."`
	Headers map[string]string `yaml:"headers" doc:"Headers for every request."`
	TLS     *TLS              `yaml:"tls" doc:"A private CA, and a client certificate."`
	Auth    *Auth             `yaml:"auth" doc:"The credentials."`
	Timeout time.Duration     `yaml:"timeout" default:"10s" doc:"The longest wait for the server."`
	Outcome *mapping.Expr     `yaml:"outcome" jq:"status,method,headers" doc:"Judges a JSON reply: gives the string <ok>, <missing> or <retry>, raises an error, or gives null for the usual rules. For a create, <{exists: KEY}> names a record that is there already."`
}

var plainHeaders = []string{"Accept", "Accept-Encoding", "Accept-Language", "Content-Type", "Prefer", "User-Agent"}

// isPlainHeader reports whether a header is known to hold no credential.
func isPlainHeader(name string) bool {
	return slices.Contains(plainHeaders, http.CanonicalHeaderKey(name))
}

// CheckRequest validates all but the URL.
func (h *Settings) CheckRequest() error {
	for name, value := range h.Headers {
		if err := checkHeader(name, value, value); err != nil {
			return err
		}
	}
	return nil
}

// CheckHeaderTemplates validates headers whose values may have {fields}, and registers their secrets.
func CheckHeaderTemplates(headers map[string]string) error {
	for name, value := range headers {
		secrets := template.Parse(value).Texts()
		if len(secrets) > 1 && !secret.IsName(name) {
			// The text around a field is syntax, such as `attachment; filename=`.
			secrets = nil
		}
		if err := checkHeader(name, value, secrets...); err != nil {
			return err
		}
	}
	return nil
}

func checkHeader(name, value string, secrets ...string) error {
	for _, text := range secrets {
		if !isPlainHeader(name) {
			secret.Add(text)
			// An error message may quote the value without a scheme such as "Token".
			secret.Add(text[strings.LastIndexByte(text, ' ')+1:])
		}
	}
	if !httpguts.ValidHeaderFieldName(name) || strings.ContainsAny(value, "\r\n\x00") {
		return connector.BadSetting("headers", "has %q, whose name is not valid or whose value holds a line break", name)
	}
	return nil
}

func (h *Settings) Check() error {
	// Parsing only the fixed part also keeps fields out of the host, where they could redirect credentials.
	prefix := template.Parse(h.URL).Prefix
	u, err := ParseURL(prefix)
	if err != nil {
		return connector.BadSetting("url", "must be a valid URL that starts with http:// or https://; percent-encode any password in it")
	}
	if prefix != h.URL && u.Path == "" && !strings.Contains(prefix, "?") {
		return connector.BadSetting("url", "may have a {field} only in its path or query")
	}
	if strings.Contains(h.URL, "#") {
		return connector.BadSetting("url", "has a #, and what follows it is never sent; write it as %%23")
	}
	if password, ok := u.User.Password(); ok {
		(&BasicAuth{u.User.Username(), password}).addSecrets()
	}
	return h.CheckRequest()
}

// UsesOAuth2 reports whether the connector gets tokens from a server.
func (h *Settings) UsesOAuth2() bool { return h.Auth != nil && h.Auth.OAuth2 != nil }

// Auth is one way to authenticate.
type Auth struct {
	Bearer *string    `yaml:"bearer" secret:"value" choice:"one" doc:"A token for the Authorization header."`
	Basic  *BasicAuth `yaml:"basic" choice:"one" doc:"A user and a password."`
	OAuth2 *OAuth2    `yaml:"oauth2" choice:"one" doc:"Gets access tokens with a refresh token, or else with client credentials."`
}

func (a *Auth) Check() error {
	switch {
	case a.Basic != nil:
		a.Basic.addSecrets()
	case a.Bearer != nil && (*a.Bearer == "" || strings.ContainsAny(*a.Bearer, "\r\n\x00")):
		return connector.BadSetting("bearer", "is empty or holds a line break")
	}
	return nil
}

// BasicAuth is a user and a password.
type BasicAuth struct {
	User     string `yaml:"user" required:"the user's name" doc:"The user's name, or an API key that stands in for it."`
	Password string `yaml:"password" secret:"value" doc:"The password."`
}

// addSecrets has the credentials redacted from messages, in the form in which they are sent.
func (b *BasicAuth) addSecrets() {
	secret.Add(base64.StdEncoding.EncodeToString([]byte(b.User + ":" + b.Password)))
	if b.Password == "" {
		secret.Add(b.User)
	}
}

// OAuth2 gets access tokens with a refresh token if there is one, and else with client credentials.
type OAuth2 struct {
	TokenURL     string            `yaml:"token_url" secret:"url" required:"the address that gives out tokens" doc:"The address that gives out tokens."`
	ClientID     string            `yaml:"client_id" required:"the name under which the API knows this client" doc:"The name under which the API knows this client."`
	ClientSecret string            `yaml:"client_secret" secret:"value" doc:"The client's secret. This, <refresh_token> or both are required."`
	RefreshToken string            `yaml:"refresh_token" secret:"value" doc:"A refresh token that was granted earlier. If the server replaces it, the new one is stored."`
	Scopes       []string          `yaml:"scopes" doc:"The scopes to ask for. Not with <refresh_token>."`
	Params       map[string]string `yaml:"params" doc:"Further fields of the token request, such as audience. Not with <refresh_token>."`
	TLS          *TLS              `yaml:"tls" default:"~the connector's <ca>, and its <cert> if the server is the same" doc:"A private CA and a client certificate for <token_url>."`
}

func (o *OAuth2) Check() error {
	if u, err := ParseURL(o.TokenURL); err != nil || u.User != nil {
		return connector.BadSetting("token_url", "must be a URL that starts with https:// or http://, with no credentials in it")
	}
	switch {
	case o.ClientSecret == "" && o.RefreshToken == "":
		return errors.New("needs client_secret, refresh_token or both")
	case o.RefreshToken != "" && (o.Scopes != nil || o.Params != nil):
		return connector.BadSetting("refresh_token", "has the scopes that it was granted with; remove scopes and params")
	}
	for name, value := range o.Params {
		if secret.IsName(name) {
			secret.Add(value)
		}
	}
	if o.ClientSecret != "" {
		(&BasicAuth{url.QueryEscape(o.ClientID), url.QueryEscape(o.ClientSecret)}).addSecrets()
	}
	return nil
}

// TLS names the files for a server with a private CA, or one that asks for a client certificate.
// The paths are absolute. The files are read only where they are used, as a processor has no need of a source's.
type TLS struct {
	CA   connector.Path `yaml:"ca" doc:"A PEM file of authorities to trust besides the system's."`
	Cert connector.Path `yaml:"cert" doc:"A PEM file with the client certificate, followed by any intermediates."`
	Key  connector.Path `yaml:"key" default:"~the file of <cert>" doc:"A PEM file with the certificate's private key, not encrypted."`
}

func (t *TLS) Check() error {
	for _, setting := range [][2]string{{"ca", string(t.CA)}, {"cert", string(t.Cert)}, {"key", string(t.Key)}} {
		if strings.Contains(setting[1], "-----BEGIN") {
			return connector.BadSetting(setting[0], "must be the name of a file, not what the file holds")
		}
	}
	if t.Key != "" && t.Cert == "" {
		return connector.BadSetting("key", "needs cert, the certificate that it belongs to")
	}
	return nil
}
