package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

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
