// Package paging leads from one page of an API's list to the next, for HTTP sources and for the `find` of HTTP
// destinations. It makes no request itself. Start with Pager.After.
package paging

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/template"
)

// A Pager knows the pages of one list.
type Pager struct {
	// Settings is nil to follow the Link header.
	Settings *Settings
	// Address is the URL of the list, with its placeholders filled in.
	Address string
	// HasBody and HasCredentials describe the requests. Either keeps them at the origin of Address.
	HasBody, HasCredentials bool
}

// A Position identifies a page to request. Resume points store it as JSON.
type Position struct {
	// URL is set where the server gave one.
	URL string `json:",omitempty"`
	// Cursor is the JSON of the server's cursor, if it gave one.
	Cursor string `json:",omitempty"`
	// Count is the page's number or offset, for the types that count.
	Count int `json:",omitempty"`
}

// A Reply is a page that has arrived.
type Reply struct {
	// URL is the one that gave it, after any redirects.
	URL    *url.URL
	Header http.Header
	// Rows is how many the server sent.
	Rows int
	// Decode gives its JSON. It is nil for a reply in another format.
	Decode func() (any, error)
}

// First returns the position of the first page.
func (s Pager) First() (at Position) {
	if s.Settings.Counts() {
		at.Count = *s.Settings.Start
	} else if s.Settings == nil || s.Settings.Type == ByURL {
		at.URL = s.URLWithSize()
	}
	return at
}

// URLWithSize returns the list's address with the page size, and no position.
func (s Pager) URLWithSize() string {
	if s.Settings == nil || s.Settings.SizeParam == "" {
		return s.Address
	}
	return withParam(s.Address, s.Settings.SizeParam, strconv.Itoa(s.Settings.Size))
}

// Request returns the URL of a page, and what a request's body gets as $cursor.
func (s Pager) Request(at Position) (address string, cursor any, err error) {
	address = cmp.Or(at.URL, s.URLWithSize())
	if s.Settings.Counts() {
		cursor = at.Count
	} else if at.Cursor != "" {
		cursor, err = item.Decode([]byte(at.Cursor))
	}
	if cursor != nil && s.Settings.Param != "" {
		// A number is sent back with exactly the digits that it came with.
		text, isText := cursor.(string)
		if !isText {
			text, _ = item.NumberText(cursor)
		}
		address = withParam(address, s.Settings.Param, text)
	}
	return address, cursor, err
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

// After returns the position that follows a page, or nil at the end.
func (s Pager) After(at Position, r Reply) (*Position, error) {
	p := s.Settings
	if p == nil {
		target, found, err := FindNext(strings.Join(r.Header.Values("Link"), ", "))
		if !found {
			return nil, err
		}
		return s.Follow(r, target)
	}
	var doc any
	if r.Decode != nil && (p.Next != nil || p.More != nil) {
		var err error
		doc, err = r.Decode()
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
	case p.Counts() && r.Rows == 0 && p.More == nil:
		return nil, nil
	case p.Type == ByNumber:
		return &Position{Count: at.Count + 1}, nil
	case p.Type == ByOffset:
		// Advance by the rows that came, since the server may cap the page size.
		return &Position{Count: at.Count + r.Rows}, nil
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
	return s.positionOf(r, found)
}

// evaluate runs an expression of `paginate` on a reply. doc is its JSON, if it is a document.
func (r Reply) evaluate(doc any, key string, e *mapping.Expr) (any, error) {
	if r.Decode == nil && !strings.Contains(e.String(), "$headers") {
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

// positionOf turns the value of `next` into a position.
func (s Pager) positionOf(r Reply, found any) (*Position, error) {
	text, isText := found.(string)
	_, isNumber := item.NumberText(found)
	switch p := s.Settings; {
	case p.Type == ByURL && isText:
		return s.Follow(r, text)
	case p.Type == ByURL:
		return nil, fmt.Errorf("paginate.next: `%s` gives %s, not a URL", p.Next, item.Preview(found))
	case found == true || p.Param != "" && !isText && !isNumber:
		return nil, fmt.Errorf("paginate.next: `%s` gives %s; it must give the cursor, a string or a number", p.Next, item.Preview(found))
	}
	cursor, err := item.Encode(found)
	return &Position{Cursor: string(cursor)}, err
}
