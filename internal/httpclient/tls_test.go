package httpclient

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/testserver"
)

type testCA struct {
	tls.Certificate
	file connector.Path
}

func writeFile(t *testing.T, text string) connector.Path {
	path := filepath.Join(t.TempDir(), "file.pem")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return connector.Path(path)
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// sign gives a certificate for 127.0.0.1 that lasts so long, and its PEM. With no issuer it is an authority.
func sign(t *testing.T, issuer *tls.Certificate, name string, life time.Duration) (_ tls.Certificate, certPEM, keyPEM string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(life), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM, keyPEM = pemOf("CERTIFICATE", certDER), pemOf("PRIVATE KEY", keyDER)
	cert, err := tls.X509KeyPair([]byte(certPEM), []byte(keyPEM))
	require.NoError(t, err)
	return cert, certPEM, keyPEM
}

func newCA(t *testing.T, name string) testCA {
	cert, certPEM, _ := sign(t, nil, name, time.Hour)
	return testCA{cert, writeFile(t, certPEM)}
}

// client gives settings that trust the authority, with a certificate from it.
func (ca testCA) client(t *testing.T, name string, life time.Duration) *TLS {
	_, certPEM, keyPEM := sign(t, &ca.Certificate, name, life)
	return &TLS{CA: ca.file, Cert: writeFile(t, certPEM), Key: writeFile(t, keyPEM)}
}

// serve starts a server that has a certificate from the authority, and trusts it for clients.
func (ca testCA) serve(t *testing.T, config *tls.Config, handler http.HandlerFunc) string {
	cert, _, _ := sign(t, &ca.Certificate, "server", time.Hour)
	config.Certificates, config.ClientCAs = []tls.Certificate{cert}, x509.NewCertPool()
	config.ClientCAs.AddCert(ca.Leaf)
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = config, true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func callerOf(r *http.Request) string {
	if len(r.TLS.PeerCertificates) == 0 {
		return "nobody"
	}
	return r.TLS.PeerCertificates[0].Subject.CommonName
}

func tellCaller(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, callerOf(r), " ", r.Proto) }

func asking() *tls.Config { return &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven} }

func requireLasting(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	_, lasting := errors.AsType[*TLSError](err)
	_, transient := errors.AsType[*retry.Transient](err)
	require.True(t, lasting && !transient, "%v", err)
}

func TestTheCertificateGoesOnlyToItsOrigin(t *testing.T) {
	ca := newCA(t, "Test CA")
	other := ca.serve(t, asking(), tellCaller)
	own := ca.serve(t, asking(), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other, http.StatusFound)
			return
		}
		tellCaller(w, r)
	})
	c := clientOf(t, Settings{URL: own, TLS: ca.client(t, "ada", time.Hour)})
	for address, want := range map[string]string{own: "ada HTTP/2.0", other: "nobody HTTP/2.0", own + "/away": "nobody HTTP/2.0"} {
		got, err := get(t.Context(), c, address)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAProxyDoesNotGetTheCertificate(t *testing.T) {
	ca := newCA(t, "Test CA")
	own := ca.serve(t, asking(), tellCaller)
	callers := make(chan string, 1)
	config := asking()
	config.NextProtos = []string{"http/1.1"}
	proxy, err := url.Parse(ca.serve(t, config, func(w http.ResponseWriter, r *http.Request) {
		callers <- callerOf(r)
		far, err := net.Dial("tcp", strings.TrimPrefix(own, "https://"))
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	require.NoError(t, err)
	c := clientOf(t, Settings{URL: own, TLS: ca.client(t, "ada", time.Hour)})
	c.transports.proxy = http.ProxyURL(proxy)
	got, err := get(t.Context(), c, own)
	require.NoError(t, err)
	assert.Equal(t, "ada HTTP/2.0", got)
	assert.Equal(t, "nobody", <-callers)
}

func TestFailedHandshakesNameTheirRemedy(t *testing.T) {
	ca, stranger := newCA(t, "Test CA"), newCA(t, "Stranger")
	foreign := stranger.client(t, "eve", time.Hour)
	foreign.CA = ca.file
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, protocol := range []string{"h2", "http/1.1"} {
			address := ca.serve(t, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, MaxVersion: version, NextProtos: []string{protocol}}, tellCaller)
			for text, settings := range map[string]*TLS{
				"name that authority's certificate in tls.ca": nil,
				"to the file of tls.ca":                       {CA: stranger.file},
				"set tls.cert and tls.key":                    {CA: ca.file},
				"trusts CN=Stranger, which issued tls.cert":   foreign,
				"that of tls.cert expired on":                 ca.client(t, "ada", -time.Hour),
			} {
				_, err := get(t.Context(), clientOf(t, Settings{URL: address, TLS: settings}), address)
				requireLasting(t, err, text)
				requireLasting(t, TryTLS(t.Context(), Settings{TLS: settings, Timeout: time.Minute}, address+"/{id}"), text)
			}
		}
	}

	c := clientOf(t, Settings{TLS: &TLS{CA: ca.file}})
	_, err := get(t.Context(), c, strings.Replace(ca.serve(t, asking(), tellCaller), "127.0.0.1", "localhost", 1))
	requireLasting(t, err, "wanted to match localhost")
	plain := testserver.StartOn(t, testserver.HTTP, http.HandlerFunc(tellCaller))
	_, err = get(t.Context(), c, strings.Replace(plain.URL, "http:", "https:", 1))
	requireLasting(t, err, "does not speak TLS")
}

func TestOnlyNginxsOwnPageCountsAsARefusedCertificate(t *testing.T) {
	ca := newCA(t, "Test CA")
	address := ca.serve(t, asking(), func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<html>\r\n<head><title>400 %s</title></head>", r.FormValue("title"))
	})
	c := clientOf(t, Settings{URL: address, TLS: &TLS{CA: ca.file}})
	_, err := get(t.Context(), c, address+"?title=No required SSL certificate was sent")
	requireLasting(t, err, "set tls.cert and tls.key")
	body, err := get(t.Context(), c, address+"?title=Bad")
	require.ErrorContains(t, err, ": 400: ")
	assert.Equal(t, "<html>\r\n<head><title>400 Bad</title></head>", body)
}

func TestUnfitFilesAreNamed(t *testing.T) {
	ca := newCA(t, "Test CA")
	good, other := ca.client(t, "ada", time.Hour), ca.client(t, "bob", time.Hour)
	for text, settings := range map[string]TLS{
		"tls.ca: open ":                  {CA: ca.file + ".gone"},
		"has no CERTIFICATE in PEM form": {CA: writeFile(t, string(ca.Leaf.Raw))},
		"are damaged":                    {CA: writeFile(t, pemOf("CERTIFICATE", []byte("cut")))},
		"tls.cert: " + string(good.Key) + " has no CERT": {Cert: good.Key, Key: good.Cert},
		"tls.key: " + string(good.Cert) + " has no PRIV": {Cert: good.Cert},
		"tls.cert and tls.key are not a pair":            {Cert: good.Cert, Key: other.Key},
		"has a passphrase":                               {Cert: good.Cert, Key: writeFile(t, pemOf("ENCRYPTED PRIVATE KEY", []byte("locked")))},
	} {
		connector := Settings{URL: ca.serve(t, asking(), tellCaller), TLS: &settings}
		require.ErrorContains(t, checkFiles(connector), text)
		_, err := get(t.Context(), clientOf(t, connector), connector.URL)
		requireLasting(t, err, text)
		require.ErrorContains(t, checkFiles(Settings{Auth: &Auth{OAuth2: &OAuth2{TLS: &settings}}}), "auth.oauth2.tls.")
	}
}

func TestOneFileFromWindowsHoldsCertificateAndKey(t *testing.T) {
	ca := newCA(t, "Test CA")
	_, certPEM, keyPEM := sign(t, &ca.Certificate, "ada", time.Hour)
	address := ca.serve(t, asking(), tellCaller)
	both := writeFile(t, strings.ReplaceAll("\uFEFF"+keyPEM+"\uFEFF"+certPEM, "\n", "\r\n"))
	got, err := get(t.Context(), clientOf(t, Settings{URL: address, TLS: &TLS{CA: ca.file, Cert: both}}), address)
	require.NoError(t, err)
	assert.Equal(t, "ada HTTP/2.0", got)
}

func TestTheTokenURLHasTLSOfItsOwn(t *testing.T) {
	t.Cleanup(grants.Clear)
	ca := newCA(t, "Test CA")
	// The token is the name of whoever asked for it, and the API echoes it.
	handler := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			fmt.Fprint(w, r.Header.Get("Authorization"))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "for-%s"}`, callerOf(r))
	}
	api, login := ca.serve(t, asking(), handler), ca.serve(t, asking(), handler)
	ada := ca.client(t, "ada", time.Hour)
	call := func(server string, own *TLS) (string, error) {
		auth := &Auth{OAuth2: &OAuth2{TokenURL: server + "/token", ClientID: "app", ClientSecret: "app-secret", TLS: own}}
		return get(t.Context(), clientOf(t, Settings{URL: api, TLS: ada, Auth: auth}), api)
	}
	for _, c := range []struct {
		server string
		own    *TLS
		want   string
	}{{api, nil, "ada"}, {login, nil, "nobody"}, {login, ca.client(t, "bob", time.Hour), "bob"}} {
		got, err := call(c.server, c.own)
		require.NoError(t, err)
		assert.Equal(t, "Bearer for-"+c.want, got)
	}
	_, err := call(login, &TLS{})
	requireLasting(t, err, "certificate in auth.oauth2.tls.ca")
}
