package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
)

// transports holds a client's connections. Only one origin gets the client certificate, so that
// origin has a transport of its own. The TLS files are read at the first request.
type transports struct {
	files tlsFiles
	// origin gets the client certificate.
	origin  string
	idle    int
	timeout time.Duration
	proxy   func(*http.Request) (*url.URL, error)

	built atomic.Pointer[transportPair]
	// certRequested says that a server has asked for a client certificate, and answered that one has replied.
	certRequested, answered atomic.Bool
}

type transportPair struct {
	// If cert is nil, both are the same transport.
	withCert, withoutCert *http.Transport
	cert                  *tls.Certificate
}

func newTransports(files tlsFiles, origin string, idle int, timeout time.Duration) *transports {
	return &transports{files: files, origin: origin, idle: idle, timeout: timeout, proxy: http.ProxyFromEnvironment}
}

// sendsCert reports whether a request to this URL may present the client certificate.
func (t *transports) sendsCert(u *url.URL) bool { return t.files.Cert != "" && Origin(u) == t.origin }

func (t *transports) to(req *http.Request) (*http.Transport, error) {
	pair, err := t.pair()
	if err != nil {
		return nil, err
	}
	if t.sendsCert(req.URL) {
		return pair.withCert, nil
	}
	return pair.withoutCert, nil
}

// pair builds the transports once. It caches no error, so that a service need not restart once a missing file is there.
func (t *transports) pair() (*transportPair, error) {
	if pair := t.built.Load(); pair != nil {
		return pair, nil
	}
	roots, cert, err := t.files.load()
	if err != nil {
		return nil, err
	}
	plain := t.transport(roots, &tls.Certificate{})
	pair := &transportPair{withCert: plain, withoutCert: plain, cert: cert}
	if cert != nil {
		pair.withCert = t.transport(roots, cert)
		// Under TLS 1.2, a server that protects only some paths asks for the certificate in a second handshake.
		pair.withCert.TLSClientConfig.Renegotiation = tls.RenegotiateFreelyAsClient
		if t.behindTLSProxy() {
			// Otherwise net/http would present the client certificate to the proxy too.
			pair.withCert.DialTLSContext = tlsDialer(&tls.Config{RootCAs: roots})
		}
	}
	// Of several first requests, one wins. The others' transports have no connections yet.
	t.built.CompareAndSwap(nil, pair)
	return t.built.Load(), nil
}

func (t *transports) transport(roots *x509.CertPool, cert *tls.Certificate) *http.Transport {
	// Config.Certificates would silently omit a certificate whose issuer the server did not list.
	config := &tls.Config{RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		t.certRequested.Store(true)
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

// tlsDialer returns TLS connections whose handshake net/http will make.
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
	if pair := t.built.Load(); pair != nil {
		pair.withCert.CloseIdleConnections()
		pair.withoutCert.CloseIdleConnections()
	}
}

// ConfigureHTTP2 makes HTTP/2 as safe as HTTP/1.1 on a new transport whose requests have this timeout.
func ConfigureHTTP2(transport *http.Transport, timeout time.Duration) {
	// A timeout cancels only its own stream, so retries would keep using a connection that the
	// network has dropped. Pings close such a connection at about the time of the first timeout.
	half := max(timeout/2, time.Second)
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: half, PingTimeout: half}

	// The HTTP/2 client in Go 1.26's net/http sends any request again after a stream is reset with
	// PROTOCOL_ERROR, though the server may have applied it. That would create a record twice.
	// The one in x/net repeats only what the server says that it did not process.
	_ = http2.ConfigureTransport(transport) //nolint:staticcheck // See above. It fails only on a transport that was configured before.
}
