// Package testserver starts HTTP servers on loopback for tests, over each protocol that users have.
//
// A test that calls Start gets one protocol, which follows from its name and so is the same in
// every run. To cover all three, wrap the test in Each. To run all tests on one protocol, set
// JETFERRY_TEST_PROTOCOL to http, https or h2.
//
// Importing this package makes the process trust the servers' certificate.
package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"hash/crc32"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// The protocols. A subtest or sub-benchmark with one of these names gets that protocol.
const (
	HTTP  = "http"  // HTTP/1.1 without TLS
	HTTPS = "https" // HTTP/1.1 over TLS
	HTTP2 = "h2"    // HTTP/2 over TLS
)

// inUse returns the protocols of this run. It reads the variable during a test,
// since `go test` would otherwise reuse a cached result of another protocol.
func inUse(t testing.TB) []string {
	all := []string{HTTP, HTTPS, HTTP2}
	switch only := os.Getenv("JETFERRY_TEST_PROTOCOL"); {
	case slices.Contains(all, only):
		return []string{only}
	case only != "":
		t.Fatalf("JETFERRY_TEST_PROTOCOL is %q; it must be one of %q", only, all)
	case runtime.GOOS == "darwin" || runtime.GOOS == "windows":
		// Go ignores SSL_CERT_FILE there, so the certificate cannot be trusted.
		return []string{HTTP}
	}
	return all
}

// Each runs a test once on each protocol, in parallel subtests.
func Each(t *testing.T, test func(*testing.T)) {
	for _, protocol := range inUse(t) {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// Protocol returns the protocol of all servers that a test starts.
func Protocol(t testing.TB) string {
	protocols, names := inUse(t), strings.Split(t.Name(), "/")
	for _, name := range names {
		if slices.Contains(protocols, name) {
			return name
		}
	}
	return protocols[crc32.ChecksumIEEE([]byte(names[0]))%uint32(len(protocols))]
}

// Start serves a handler over the test's protocol until the test ends.
func Start(t testing.TB, handler http.Handler) *httptest.Server {
	return StartOn(t, Protocol(t), handler)
}

// StartOn is Start for a test that is about one protocol.
func StartOn(t testing.TB, protocol string, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if protocol == HTTP2 && r.ProtoMajor != 2 {
			t.Errorf("a client used %s with a server that offers HTTP/2", r.Proto)
		}
		handler.ServeHTTP(w, r)
		// A handler that waits for its client to give up has not answered. Returning would send a 200,
		// which a client that is still closing its TLS connection may take for the reply.
		if r.Context().Err() != nil {
			panic(http.ErrAbortHandler)
		}
	}))
	server.Config.ErrorLog = log.New(panicsOnly{os.Stderr}, "", 0)
	if protocol == HTTP {
		server.Start()
	} else {
		server.EnableHTTP2 = protocol == HTTP2
		server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
		server.StartTLS()
	}
	t.Cleanup(func() {
		server.Close()
		if t.Failed() {
			t.Logf("the server at %s spoke %s", server.URL, protocol)
		}
	})
	return server
}

// Unreachable returns a URL that refuses connections until the test ends. A closed server's
// port may go to another test, so this one stays in use, as the near end of a connection.
func Unreachable(t testing.TB) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn := must(dialer.Dial("tcp", listener.Addr().String()))
	t.Cleanup(func() { _, _ = conn.Close(), listener.Close() })
	return "http://" + conn.LocalAddr().String()
}

// panicsOnly logs a handler's panic, and drops the server's complaints about clients that were killed or hung up.
type panicsOnly struct{ io.Writer }

func (w panicsOnly) Write(line []byte) (int, error) {
	if !strings.Contains(string(line), "panic") {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

var certificate = must(newCertificate())

// Go reads the system's roots once, so this must come before any test.
func init() {
	dir := must(os.MkdirTemp("", "jetferry-roots-"))
	defer os.RemoveAll(dir)
	for _, variable := range must(TrustEnv(dir)) {
		name, value, _ := strings.Cut(variable, "=")
		defer os.Setenv(name, os.Getenv(name))
		_ = os.Setenv(name, value)
	}
	must(x509.SystemCertPool())
}

// TrustEnv writes the servers' certificate into dir, and returns the environment
// in which another process trusts it and no other.
func TrustEnv(dir string) ([]string, error) {
	file := filepath.Join(dir, "testserver.pem")
	err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600)
	return []string{"SSL_CERT_FILE=" + file, "SSL_CERT_DIR=" + os.DevNull}, err
}

func newCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "testserver"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotAfter:    time.Now().AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
