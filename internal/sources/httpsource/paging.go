package httpsource

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/paging"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/template"
)

// A position identifies a page to request. Resume points store it as JSON.
type position struct {
	// Page counts from 1.
	Page int
	paging.Position
	// Rows is how many come before the page. Overlaps says that it should begin with the last row of the page before.
	Rows     int  `json:",omitempty"`
	Overlaps bool `json:",omitempty"`
}

func (s *scan) pager() paging.Pager {
	return paging.Pager{Settings: s.Paginate, Address: s.address, HasBody: s.Body != nil || s.Method != http.MethodGet, HasCredentials: s.client.HasCredentials()}
}

func (s *scan) first() position { return position{Page: 1, Position: s.pager().First()} }

func (s *scan) request(at position) (r httpclient.Request, err error) {
	address, cursor, err := s.pager().Request(at.Position)
	if err != nil {
		return r, err
	}
	r = httpclient.Request{Method: s.Method, URL: address}
	if accept := s.accept(); accept != "" {
		r.Header = http.Header{"Accept": {accept}}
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

var (
	offsetName = regexp.MustCompile(`(offset|skip|^(page)?start(at|index)?)$`)
	numberName = regexp.MustCompile(`^(p|(current|sysparm)?paged?|page(number|num|no|index))$`)
)

// isCounted reports whether a position is a page number or an offset, even inside a link or a cursor.
func (s *scan) isCounted(at position) bool {
	if s.Paginate.Counts() {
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
	reply := paging.Reply{URL: current.Request.URL, Header: current.Header, Rows: current.served}
	if current.isDocument {
		reply.Decode = func() (any, error) { return sources.DecodeDocument(current.text()) }
	}
	following, err := s.pager().After(current.at.Position, reply)
	if following == nil || err != nil {
		return nil, err
	}
	next := &position{Page: current.at.Page + 1, Position: *following, Rows: current.rowsToEnd()}
	if s.Paginate != nil && s.Paginate.Type == paging.ByOffset && s.overlaps(current) {
		next.Count, next.Rows, next.Overlaps = next.Count-1, next.Rows-1, true
	}
	return next, nil
}
