package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// transports keeps a client's connections, and shows its certificate to one origin only.
// It reads its files at the first request.
type transports struct {
	files tlsFiles
	// origin gets the client certificate.
	origin  string
	idle    int
	timeout time.Duration
	proxy   func(*http.Request) (*url.URL, error)

	mu    sync.Mutex
	built atomic.Pointer[transportPair]
	// asked says that a server has asked for a client certificate, and answered that one has replied.
	asked, answered atomic.Bool
}

type transportPair struct {
	anonymous *http.Transport
	// identified and cert are nil without a client certificate.
	identified *http.Transport
	cert       *tls.Certificate
}

func newTransports(files tlsFiles, origin string, idle int, timeout time.Duration) *transports {
	return &transports{files: files, origin: origin, idle: idle, timeout: timeout, proxy: http.ProxyFromEnvironment}
}

// identifies reports whether a request to this URL may show the client certificate.
func (t *transports) identifies(u *url.URL) bool { return t.files.Cert != "" && Origin(u) == t.origin }

func (t *transports) to(req *http.Request) (*http.Transport, error) {
	pair, err := t.pair()
	if err != nil {
		return nil, err
	}
	if t.identifies(req.URL) {
		return pair.identified, nil
	}
	return pair.anonymous, nil
}

// pair keeps no error, so that a service need not restart once a missing file is there.
func (t *transports) pair() (*transportPair, error) {
	if pair := t.built.Load(); pair != nil {
		return pair, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if pair := t.built.Load(); pair != nil {
		return pair, nil
	}
	roots, cert, err := t.files.load()
	if err != nil {
		return nil, err
	}
	pair := &transportPair{anonymous: t.transport(roots, &tls.Certificate{}), cert: cert}
	if cert != nil {
		pair.identified = t.transport(roots, cert)
		// Under TLS 1.2, a server that guards only some paths asks in a second handshake.
		pair.identified.TLSClientConfig.Renegotiation = tls.RenegotiateFreelyAsClient
		if t.behindTLSProxy() {
			// net/http would use the same configuration for the proxy as for the server behind it.
			pair.identified.DialTLSContext = tlsDialer(&tls.Config{RootCAs: roots})
		}
	}
	t.built.Store(pair)
	return pair, nil
}

func (t *transports) transport(roots *x509.CertPool, cert *tls.Certificate) *http.Transport {
	// With Certificates, one from an issuer that the server did not list would be left out in silence.
	config := &tls.Config{RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		t.asked.Store(true)
		return cert, nil
	}}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = t.idle, t.idle
	transport.DialContext, transport.Proxy, transport.TLSClientConfig = dialGuarded, t.proxy, config
	ConfigureHTTP2(transport, t.timeout)
	return transport
}

func (t *transports) behindTLSProxy() bool {
	origin, err := url.Parse(t.origin)
	if err != nil {
		return false
	}
	proxy, _ := t.proxy(&http.Request{URL: origin})
	return proxy != nil && proxy.Scheme == "https"
}

// tlsDialer leaves the handshake to net/http.
func tlsDialer(base *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialGuarded(ctx, network, address)
		if err != nil {
			return nil, err
		}
		config := base.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address)
		return tls.Client(conn, config), nil
	}
}

func (t *transports) close() {
	pair := t.built.Load()
	if pair == nil {
		return
	}
	pair.anonymous.CloseIdleConnections()
	if pair.identified != nil {
		pair.identified.CloseIdleConnections()
	}
}
