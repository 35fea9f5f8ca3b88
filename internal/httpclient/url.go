package httpclient

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/jetferry/jetferry/internal/template"
)

// ParseURL parses an absolute http or https URL. Its error does not quote the URL, which may hold a secret.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("not an http:// or https:// URL")
	}
	return u, nil
}

// parseTemplate parses the part of a URL before its first {field}, which includes the host.
func parseTemplate(address string) (*url.URL, error) { return ParseURL(template.Parse(address).Prefix) }

// SameOrigin reports whether two URLs, which may have {fields}, are valid and have the same origin.
func SameOrigin(a, b string) bool {
	first, firstErr := parseTemplate(a)
	second, secondErr := parseTemplate(b)
	return firstErr == nil && secondErr == nil && Origin(first) == Origin(second)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Origin returns a URL's scheme, host and port in canonical form.
func Origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = defaultPorts[u.Scheme]
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// Downgrades reports whether going from one URL to the next would give up TLS.
func Downgrades(from, to *url.URL) bool { return from.Scheme == "https" && to.Scheme == "http" }

// escapeQuery percent-encodes what a browser would in a pasted query, and a % that starts no
// escape. net/url does that only for paths. All else stays as written, since it may be signed.
func escapeQuery(query string) string {
	var escaped strings.Builder
	escaped.Grow(len(query))
	for i := range len(query) {
		b := query[i]
		forbidden := b <= ' ' || b > '~' || b == '"' || b == '<' || b == '>'
		strayPercent := b == '%' && !startsWithHexByte(query[i+1:])
		if forbidden || strayPercent {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

func startsWithHexByte(text string) bool {
	return len(text) >= 2 && strings.Trim(text[:2], "0123456789abcdefABCDEF") == ""
}
