package httpclient

import (
	"cmp"
	"maps"
	"net/http"
)

// A requestKind is what decides the headers of a request that adds none.
type requestKind struct {
	hasBody bool
	// own says that the request goes to the client's own origin.
	own bool
}

func (c *Client) buildUsualHeaders() map[requestKind]http.Header {
	headers := map[requestKind]http.Header{}
	for _, kind := range []requestKind{{}, {hasBody: true}, {own: true}, {hasBody: true, own: true}} {
		headers[kind] = c.buildHeaders(kind, nil)
	}
	return headers
}

func (c *Client) buildHeaders(kind requestKind, added http.Header) http.Header {
	header := http.Header{"User-Agent": {"jetferry"}, "Accept": {"application/json"}}
	if kind.hasBody {
		header["Content-Type"] = []string{"application/json"}
	}
	maps.Copy(header, added)
	if kind.own {
		maps.Copy(header, c.ownHeaders)
	}
	return header
}

// setHeaders gives a request its headers. They may be shared with other requests, so nothing may change them afterwards.
func (c *Client) setHeaders(req *http.Request, r Request, token *accessToken) {
	kind := requestKind{hasBody: r.Body != nil, own: len(c.ownHeaders)+len(r.Own) > 0 && Origin(req.URL) == c.origin}
	if kind.own {
		req.Host = cmp.Or(c.ownHeaders.Get("Host"), req.Host)
	}
	if usual := c.usualHeaders[kind]; usual != nil && r.Header == nil && r.Own == nil && token == nil {
		req.Header = usual
		return
	}
	req.Header = c.buildHeaders(kind, r.Header)
	if kind.own {
		maps.Copy(req.Header, r.Own)
	}
	if token != nil {
		req.Header.Set("Authorization", token.header)
	}
}
