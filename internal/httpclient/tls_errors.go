package httpclient

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const alertTimeout = 3 * time.Second

// A TLSError is a TLS failure that a retry cannot fix. The server has not acted on the request.
type TLSError struct{ message string }

func (e *TLSError) Error() string { return e.message }

func tlsErrorf(u *url.URL, format string, args ...any) error {
	return &TLSError{Origin(u) + ": " + fmt.Sprintf(format, args...)}
}

// crypto/tls exports no type for the alerts that it receives, and HTTP/2 may pass on only their text.
var (
	certificateAlert = regexp.MustCompile(`remote error: tls: ((?:bad|unsupported|revoked|expired|unknown) certificate(?: authority)?|certificate required|access denied|error decrypting message)`)
	handshakeAlert   = regexp.MustCompile(`remote error: tls: (protocol version not supported|insufficient security level|unrecognized name)`)
)

// tlsError returns a *TLSError if TLS caused err, and otherwise nil.
func (t *transports) tlsError(u *url.URL, err error) error {
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return t.untrusted(u, failed.Err)
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && record.Conn != nil {
		return tlsErrorf(u, "the server does not speak TLS on that port; check the scheme and the port")
	}
	text := err.Error()
	if alert := certificateAlert.FindStringSubmatch(text); alert != nil {
		return t.certRefused(u, alert[1])
	}
	if alert := handshakeAlert.FindStringSubmatch(text); alert != nil {
		return tlsErrorf(u, "the server refuses the TLS handshake (%s)", alert[1])
	}
	// Under TLS 1.2, these are all that a server says of a missing certificate.
	if strings.Contains(text, "remote error: tls: handshake failure") || strings.Contains(text, "local error: tls: no renegotiation") {
		return tlsErrorf(u, "the TLS handshake failed (%v); if the server asks for a client certificate, %s", err, t.certificateRemedy(u))
	}
	return nil
}

// findLostAlert dials again to learn why the first connection broke. Under TLS 1.3 a server refuses a
// certificate after the client has begun to send, and net/http may then report the failed write and not the alert.
func (t *transports) findLostAlert(ctx context.Context, req *http.Request) error {
	if !t.certRequested.Load() || t.answered.Load() || req.URL.Scheme != "https" {
		return nil
	}
	transport, err := t.to(req)
	if proxy, _ := t.proxy(req); err != nil || proxy != nil {
		return nil
	}
	dialer := tls.Dialer{Config: transport.TLSClientConfig}
	conn, err := dialer.DialContext(ctx, "tcp", strings.TrimPrefix(Origin(req.URL), "https://"))
	if err != nil {
		return nil
	}
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(alertTimeout))
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return t.tlsError(req.URL, err)
	}
	return nil
}

func (t *transports) untrusted(u *url.URL, cause error) error {
	_, unknown := errors.AsType[x509.UnknownAuthorityError](cause)
	switch {
	case !unknown:
		return tlsErrorf(u, "the server's certificate is not valid: %v", cause)
	case t.files.CA == "":
		return tlsErrorf(u, "the server's certificate is from an unknown authority; name that authority's certificate in %s", t.files.caSetting)
	}
	return tlsErrorf(u, "the server's certificate is from an unknown authority; add that authority, and any intermediate that the server leaves out, to the file of %s", t.files.caSetting)
}

func (t *transports) certRefused(u *url.URL, reason string) error {
	if t.sendsCert(u) {
		return tlsErrorf(u, "the server refuses the client certificate (%s); %s", reason, t.certificateRemedy(u))
	}
	return tlsErrorf(u, "the server requires a client certificate (%s); %s", reason, t.certificateRemedy(u))
}

func (t *transports) certificateRemedy(u *url.URL) string {
	setting := t.files.setting
	switch {
	case t.files.Cert == "":
		return fmt.Sprintf("set %s.cert and %[1]s.key", setting)
	case !t.sendsCert(u):
		return fmt.Sprintf("that of %s.cert goes only to %s", setting, t.origin)
	}
	leaf := t.built.Load().cert.Leaf
	if time.Now().After(leaf.NotAfter) {
		return fmt.Sprintf("that of %s.cert expired on %s", setting, leaf.NotAfter.Format(time.DateOnly))
	}
	return fmt.Sprintf("check that it trusts %s, which issued %s.cert, and that the file has any intermediates", leaf.Issuer, setting)
}

// nginxRefusals are the titles of the pages with which nginx refuses a client certificate. It completes
// the handshake and answers 400, which would otherwise fail each record in turn.
var nginxRefusals = []string{"No required SSL certificate was sent", "The SSL certificate error"}

// nginxRefusal returns a *TLSError if the reply is such a page. The body can still be read afterwards.
func (t *transports) nginxRefusal(resp *http.Response) error {
	if resp.StatusCode != http.StatusBadRequest || resp.TLS == nil {
		return nil
	}
	body := bufio.NewReader(resp.Body)
	resp.Body = struct {
		io.Reader
		io.Closer
	}{body, resp.Body}
	// A read that fails here fails again for the caller.
	start, _ := body.Peek(128)
	for _, title := range nginxRefusals {
		if bytes.Contains(start, []byte("<title>400 "+title)) {
			return t.certRefused(resp.Request.URL, title)
		}
	}
	return nil
}
