package paging

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/httpclient"
)

const parameter = `\s*;\s*([^\s;,="<>]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^\s;,"]*))?`

var (
	linkValue = regexp.MustCompile(`^[\s,]*<([^>]*)>((?:` + parameter + `)*)\s*(?:,|$)`)
	linkParam = regexp.MustCompile(parameter)
)

// FindNext returns the target of the rel="next" link in a Link header (RFC 8288).
func FindNext(header string) (target string, found bool, err error) {
	for {
		m := linkValue.FindStringSubmatch(header)
		if m == nil {
			break
		}
		for _, param := range linkParam.FindAllStringSubmatch(m[2], -1) {
			relations := strings.Fields(strings.ToLower(strings.Trim(param[2], `"'`)))
			if strings.EqualFold(param[1], "rel") && slices.Contains(relations, "next") {
				return m[1], true, nil
			}
		}
		header = header[len(m[0]):]
	}
	// Ignoring a malformed next link would make the first page look like the whole source.
	if strings.Contains(strings.ToLower(header), "next") {
		return "", false, errors.New(`the Link header mentions a next page but is not of the form <URL>; rel="next"`)
	}
	return "", false, nil
}

// Follow checks a next link, and returns its position. Its errors leave out the link, which may hold a token.
func (s Pager) Follow(r Reply, target string) (*Position, error) {
	u, err := r.URL.Parse(target)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the next link is not an http or https URL")
	}
	own, err := url.Parse(s.Address)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if httpclient.Downgrades(r.URL, u) {
		// A server behind a proxy that terminates TLS writes http:// in its own links. Those are upgraded.
		sameHost := strings.EqualFold(u.Hostname(), r.URL.Hostname())
		samePort := u.Port() == "" || u.Port() == "80" || u.Port() == r.URL.Port()
		if !sameHost || !samePort {
			return nil, fmt.Errorf("the next link leads from https to %s, where it would travel in clear; correct the server's own address", httpclient.Origin(u))
		}
		u.Scheme, u.Host = r.URL.Scheme, r.URL.Host
	}
	switch origin := httpclient.Origin(u); {
	case origin == httpclient.Origin(own):
	case s.HasBody:
		return nil, fmt.Errorf("the next link leads to %s, and a body is sent only to the source's own server; if that address is right, put it in url", origin)
	case s.HasCredentials:
		return nil, fmt.Errorf("the next link leads to %s, and credentials are sent only to the source's own server, so rows could be missed; "+
			"if that address is right, put it in url, and otherwise set `paginate` to a type that needs no link", origin)
	}
	u.Fragment = ""
	return &Position{URL: u.String()}, nil
}
