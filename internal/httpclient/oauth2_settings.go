package httpclient

import (
	"errors"
	"net/url"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/secret"
)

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
