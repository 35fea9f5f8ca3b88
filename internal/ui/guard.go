package ui

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// With Trusted Types required and no policy allowed, the browser refuses any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Loopback checks an address to listen on, and gives it in a form that needs no resolver.
func Loopback(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return "", fmt.Errorf("%q must be a host and a port, such as 127.0.0.1:7070", address)
	case !isLoopback(host):
		return "", fmt.Errorf("%q is not a loopback address, and the dashboard shows records and can undo them. "+
			"To reach it from elsewhere, use --listen 127.0.0.1:7070 and a tunnel: ssh -L 7070:127.0.0.1:7070 HOST", address)
	case host == "localhost":
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port), nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// guard keeps other sites out. It takes any port in Host, since a tunnel may have its own.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		origin, reads := r.Header.Get("Origin"), r.Method == http.MethodGet || r.Method == http.MethodHead
		// A browser leaves Origin out of a page's own reads.
		ownPage := origin == "http://"+r.Host || origin == "" && reads
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			writeError(w, http.StatusForbidden, "the dashboard answers only as localhost or a loopback address")
		case !ownPage:
			writeError(w, http.StatusForbidden, "the dashboard answers only its own page")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// admit wants the token in a header, since a browser would send a cookie to every other port of the host too.
// It lets Serve wait for the requests under way, which closing an http.Server does not.
func (d *Dashboard) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+d.token)) != 1 {
			writeError(w, http.StatusUnauthorized, "open the link that `jetferry ui` printed")
			return
		}
		if !d.requests.TryRLock() {
			writeError(w, http.StatusServiceUnavailable, "the dashboard is stopping")
			return
		}
		defer d.requests.RUnlock()
		next.ServeHTTP(w, r)
	})
}
