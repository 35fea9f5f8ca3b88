package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/jetferry/jetferry/connector"
)

// tlsFiles are the TLS settings of a connector or of a token URL.
type tlsFiles struct {
	TLS
	// setting is their name in messages. caSetting is the name for CA alone, which a token URL may inherit from its connector.
	setting, caSetting string
}

func filesOf(settings *TLS, setting string) tlsFiles {
	return tlsFiles{*cmp.Or(settings, &TLS{}), setting, setting + ".ca"}
}

// checkFiles reads all the files that a connector's settings name, and reports each that cannot be used.
func checkFiles(settings Settings) error {
	all := []tlsFiles{filesOf(settings.TLS, "tls")}
	if settings.UsesOAuth2() {
		all = append(all, filesOf(settings.Auth.OAuth2.TLS, "auth.oauth2.tls"))
	}
	var errs []error
	for _, files := range all {
		_, _, err := files.load()
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// TryTLS checks a connector's TLS without reading its data. It loads the files and, if the address is https,
// sends OPTIONS / with no credentials but the client certificate. It returns only errors that TLS caused.
func TryTLS(ctx context.Context, settings Settings, address string) error {
	if err := checkFiles(settings); err != nil {
		return err
	}
	u, err := parseTemplate(address)
	if err != nil || u.Scheme != "https" {
		return nil
	}
	root := "https://" + u.Host + "/"
	c := New(Settings{URL: root, TLS: settings.TLS, Timeout: settings.Timeout}, 1)
	defer c.Close()
	// A handshake alone would not do, since some servers refuse a certificate only in their reply.
	_, _, err = c.Call(ctx, Request{Method: http.MethodOptions, URL: root}, 1) //nolint:bodyclose // Call closes it.
	if _, ok := errors.AsType[*TLSError](err); ok {
		return err
	}
	return nil
}

// load returns nil for what is not set.
func (f tlsFiles) load() (*x509.CertPool, *tls.Certificate, error) {
	roots, rootsErr := f.roots()
	cert, certErr := f.certificate()
	return roots, cert, errors.Join(rootsErr, certErr)
}

func (f tlsFiles) roots() (*x509.CertPool, error) {
	if f.CA == "" {
		return nil, nil
	}
	data, err := readPEM(f.caSetting, f.CA, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s: the certificates in %s are damaged", f.caSetting, f.CA)
	}
	return roots, nil
}

func (f tlsFiles) certificate() (*tls.Certificate, error) {
	if f.Cert == "" {
		return nil, nil
	}
	keyFile := cmp.Or(f.Key, f.Cert)
	certPEM, certErr := readPEM(f.setting+".cert", f.Cert, "CERTIFICATE")
	if certErr != nil && f.Key == "" {
		return nil, certErr
	}
	keyPEM, keyErr := readPEM(f.setting+".key", keyFile, "PRIVATE KEY")
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	if bytes.Contains(keyPEM, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(keyPEM, []byte("Proc-Type: 4,ENCRYPTED")) {
		return nil, fmt.Errorf("%s.key: %s has a passphrase; make a copy without one, with `openssl pkey`", f.setting, keyFile)
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s.cert and %[1]s.key are not a pair: %w", f.setting, err)
	}
	return &cert, nil
}

// readPEM reads a file, which must have a PEM block of this kind.
func readPEM(setting string, path connector.Path, kind string) ([]byte, error) {
	data, err := os.ReadFile(string(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	if !bytes.Contains(data, []byte(kind+"-----")) {
		return nil, fmt.Errorf("%s: %s has no %s in PEM form; name the right file, or convert a .der, .p12 or .pfx with openssl", setting, path, kind)
	}
	// Windows editors put a byte order mark first, behind which the first block would be missed.
	return bytes.ReplaceAll(data, []byte("\uFEFF"), nil), nil
}
