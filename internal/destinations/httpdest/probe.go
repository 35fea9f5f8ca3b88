package httpdest

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/template"
)

// Probe implements connector.Prober. An `owned` API is never read, so only its port and its TLS can be tried.
func (h *Config) Probe(ctx context.Context, options connector.Options) (connector.Probed, error) {
	if !options.Owned {
		return connector.Probed{}, nil
	}
	if err := dial(ctx, h.URL); err != nil {
		return connector.Probed{}, fmt.Errorf("%w; check url, and that the server is up", err)
	}
	const message = "its port is open, but an `owned` API is never read, so its path and credentials were not tried"
	return connector.Probed{Message: message, Partial: true}, httpclient.TryTLS(ctx, h.Settings, h.URL)
}

// dial opens and closes a connection to the server of a URL, or to the proxy before it.
func dial(ctx context.Context, address string) error {
	u, err := url.Parse(template.Parse(address).Prefix)
	if err != nil {
		return err
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
	if err != nil {
		return err
	}
	u = cmp.Or(proxy, u)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return err
	}
	return conn.Close()
}
