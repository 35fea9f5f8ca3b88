package httpsource

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/template"
)

// A position identifies a page to request. Resume points store it as JSON.
type position struct {
	// Page counts from 1.
	Page int
	// URL is set where the server gave one.
	URL string `json:",omitempty"`
	// Cursor is the JSON of the server's cursor, if it gave one.
	Cursor string `json:",omitempty"`
	// Count is the page's number or offset, for the types that count.
	Count int `json:",omitempty"`
	// Rows is how many come before the page. Overlaps says that it should begin with the last row of the page before.
	Rows     int  `json:",omitempty"`
	Overlaps bool `json:",omitempty"`
}

func (s *scan) first() position {
	at := position{Page: 1}
	if s.Paginate.counts() {
		at.Count = *s.Paginate.Start
	} else if s.Paginate == nil || s.Paginate.Type == PageByURL {
		at.URL = s.urlWithSize()
	}
	return at
}

// urlWithSize returns the source's address with the page size.
func (s *scan) urlWithSize() string {
	if s.Paginate == nil || s.Paginate.SizeParam == "" {
		return s.address
	}
	return withParam(s.address, s.Paginate.SizeParam, strconv.Itoa(s.Paginate.Size))
}

func (s *scan) request(at position) (r httpclient.Request, err error) {
	r = httpclient.Request{Method: s.Method, URL: cmp.Or(at.URL, s.urlWithSize())}
	if accept := s.accept(); accept != "" {
		r.Header = http.Header{"Accept": {accept}}
	}
	var cursor any
	if s.Paginate.counts() {
		cursor = at.Count
	} else if at.Cursor != "" {
		cursor, err = item.Decode([]byte(at.Cursor))
		if err != nil {
			return r, err
		}
	}
	if cursor != nil && s.Paginate.Param != "" {
		// A number is sent back with exactly the digits that it came with.
		text, isText := cursor.(string)
		if !isText {
			text, _ = item.NumberText(cursor)
		}
		r.URL = withParam(r.URL, s.Paginate.Param, text)
	}
	if s.Body == nil {
		return r, nil
	}
	keys, _ := s.Values[connector.Keys].(template.List)
	body, err := s.Body.One(nil, cursor, s.Values[connector.Since], s.Values[connector.Key], []any(keys), s.Parent)
	if err == nil {
		r.Body, err = item.Encode(body)
	}
	if err != nil {
		return r, fmt.Errorf("body: %w", err)
	}
	return r, nil
}

// withParam sets one parameter, and leaves the others as they were written.
func withParam(address, name, value string) string {
	base, query, _ := strings.Cut(address, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		written, _, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(written)
		return pair == "" || plain == name
	})
	return base + "?" + strings.Join(append(pairs, template.EscapeURL(name)+"="+template.EscapeURL(value)), "&")
}

var (
	offsetName = regexp.MustCompile(`(offset|skip|^(page)?start(at|index)?)$`)
	numberName = regexp.MustCompile(`^(p|(current|sysparm)?paged?|page(number|num|no|index))$`)
)

// isCounted reports whether a position is a page number or an offset, even inside a link or a cursor.
func (s *scan) isCounted(at position) bool {
	if s.Paginate.counts() {
		return true
	}
	_, query, _ := strings.Cut(at.URL, "?")
	params, _ := url.ParseQuery(query)
	if at.Cursor != "" {
		params.Set(s.Paginate.Param, strings.Trim(at.Cursor, `"`))
	}
	for name := range params {
		_, err := strconv.Atoi(params.Get(name))
		plain := plainName(name)
		if err == nil && (offsetName.MatchString(plain) || numberName.MatchString(plain)) {
			return true
		}
	}
	return false
}

// overlaps reports whether the next page should be asked to begin with this page's last row.
func (s *scan) overlaps(current *page) bool {
	_, plain := sources.PathOf(s.Items)
	return !s.Stable && !s.noOverlap && plain && current.isDocument && current.served > 1 && !s.isShort(current)
}

// nextPosition returns the position that follows a page, or nil at the end.
func (s *scan) nextPosition(current *page) (*position, error) {
	at, r, rows := current.at, current.reply, current.served
	next, p := &position{Page: at.Page + 1, Rows: current.rowsToEnd()}, s.Paginate
	if p == nil {
		target, found, err := findNext(r.links())
		if !found {
			return nil, err
		}
		return next, s.setNextLink(next, r, target)
	}
	var doc any
	if r.isDocument && (p.Next != nil || p.More != nil) {
		var err error
		doc, err = sources.DecodeDocument(r.text())
		if err != nil {
			return nil, fmt.Errorf("paginate needs the whole reply: %w", err)
		}
	}
	if p.More != nil {
		more, err := r.evaluate(doc, "more", p.More)
		if _, isBool := more.(bool); err == nil && !isBool {
			err = fmt.Errorf("paginate.more: `%s` gives %s; it must give true or false", p.More, item.Preview(more))
		}
		if err != nil || more == false {
			return nil, err
		}
	}
	switch {
	case p.counts() && rows == 0 && p.More == nil:
		return nil, nil
	case p.Type == PageByNumber:
		next.Count = at.Count + 1
		return next, nil
	case p.Type == PageByOffset:
		// Advance by the rows that came, since the server may cap the page size.
		next.Count = at.Count + rows
		if s.overlaps(current) {
			next.Count, next.Rows, next.Overlaps = next.Count-1, next.Rows-1, true
		}
		return next, nil
	}
	found, err := r.evaluate(doc, "next", p.Next)
	if err != nil {
		return nil, err
	}
	if found == nil || found == false || found == "" {
		if p.More != nil {
			err = fmt.Errorf("paginate.more says that there is another page, but `%s` gives none; check `next`", p.Next)
		}
		return nil, err
	}
	return next, s.setNext(next, r, found)
}

// evaluate runs an expression of `paginate` on a reply. doc is its JSON, if it is a document.
func (r *reply) evaluate(doc any, key string, e *mapping.Expr) (any, error) {
	if !r.isDocument && !strings.Contains(e.String(), headersRoot) {
		return nil, fmt.Errorf("paginate.%s: of a reply that is not JSON it can read only $headers; page by `type: page` or `offset`", key)
	}
	values, err := e.All(doc, httpclient.Headers(r.Header))
	switch {
	case err != nil:
		return nil, fmt.Errorf("paginate.%s: %w", key, err)
	case len(values) > 1:
		return nil, fmt.Errorf("paginate.%s: `%s` gives several values where one is needed", key, e)
	case len(values) == 0:
		return nil, nil
	}
	return values[0], nil
}

// setNext puts the value of `next` into a position.
func (s *scan) setNext(next *position, r *reply, found any) error {
	text, isText := found.(string)
	_, isNumber := item.NumberText(found)
	switch p := s.Paginate; {
	case p.Type == PageByURL && isText:
		return s.setNextLink(next, r, text)
	case p.Type == PageByURL:
		return fmt.Errorf("paginate.next: `%s` gives %s, not a URL", p.Next, item.Preview(found))
	case found == true || p.Param != "" && !isText && !isNumber:
		return fmt.Errorf("paginate.next: `%s` gives %s; it must give the cursor, a string or a number", p.Next, item.Preview(found))
	}
	cursor, err := item.Encode(found)
	next.Cursor = string(cursor)
	return err
}

const parameter = `\s*;\s*([^\s;,="<>]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^\s;,"]*))?`

var (
	linkValue = regexp.MustCompile(`^[\s,]*<([^>]*)>((?:` + parameter + `)*)\s*(?:,|$)`)
	linkParam = regexp.MustCompile(parameter)
)

// findNext returns the target of the rel="next" link in a Link header (RFC 8288).
func findNext(header string) (target string, found bool, err error) {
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

// setNextLink checks a next link and puts it into a position. Its errors leave out the link, which may hold a token.
func (s *scan) setNextLink(next *position, r *reply, target string) error {
	u, err := r.Request.URL.Parse(target)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the next link is not an http or https URL")
	}
	own, err := url.Parse(s.address)
	if err != nil {
		return errors.Unwrap(err)
	}
	if httpclient.Downgrades(r.Request.URL, u) {
		// A server behind a proxy that terminates TLS writes http:// in its own links. Those are upgraded.
		sameHost := strings.EqualFold(u.Hostname(), r.Request.URL.Hostname())
		samePort := u.Port() == "" || u.Port() == "80" || u.Port() == r.Request.URL.Port()
		if !sameHost || !samePort {
			return fmt.Errorf("the next link leads from https to %s, where it would travel in clear; correct the server's own address", httpclient.Origin(u))
		}
		u.Scheme, u.Host = r.Request.URL.Scheme, r.Request.URL.Host
	}
	switch origin := httpclient.Origin(u); {
	case origin == httpclient.Origin(own):
	case s.Body != nil || s.Method != http.MethodGet:
		return fmt.Errorf("the next link leads to %s, and a body is sent only to the source's own server; if that address is right, put it in url", origin)
	case s.client.HasCredentials():
		return fmt.Errorf("the next link leads to %s, and credentials are sent only to the source's own server, so rows could be missed; "+
			"if that address is right, put it in url, and otherwise set `paginate` to a type that needs no link", origin)
	}
	u.Fragment = ""
	next.URL = u.String()
	return nil
}
