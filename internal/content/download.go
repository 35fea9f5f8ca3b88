package content

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
	"github.com/jetferry/jetferry/internal/template"
)

// A downloader fetches over HTTP.
type downloader struct {
	client   *httpclient.Client
	settings *HTTPContent
	pattern  template.Template
	// field, if set, is the record's field that holds the whole URL. A relative URL is resolved against base.
	field   string
	base    *url.URL
	origins []string
}

func newDownloader(settings *HTTPContent, concurrency int) (*downloader, error) {
	d := &downloader{settings: settings, pattern: template.Parse(settings.URL), field: settings.urlField()}
	for i, text := range settings.Origins {
		origin, err := url.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("content: origin %d is not a URL", i+1)
		}
		d.origins, d.base = append(d.origins, httpclient.Origin(origin)), cmp.Or(d.base, origin)
	}
	home := settings.Settings
	home.URL = settings.Origins[0]
	d.client = httpclient.New(home, concurrency)
	d.client.Allow = d.allow
	return d, nil
}

func (d *downloader) allow(u *url.URL) error {
	if u.Scheme != "http" && u.Scheme != "https" {
		return item.Fail(item.Rejected, "content: refusing a %s: URL; only http and https are fetched", item.Shorten(u.Scheme, 20))
	}
	if origin := httpclient.Origin(u); !slices.Contains(d.origins, origin) {
		return item.Fail(item.Rejected, "content: refusing to fetch from %s; if that server is right, add it to origins", origin)
	}
	return nil
}

func (d *downloader) Close() { d.client.Close() }

// Describe leaves out the user and the query, which may hold tokens.
func (d *downloader) Describe() string {
	address, _, _ := strings.Cut(d.settings.URL, "?")
	path := ""
	if parts := strings.SplitN(address, "/", 4); len(parts) == 4 {
		path = parts[3]
	}
	return fmt.Sprint(d.origins[0], "/", path, d.pattern.Fields())
}

func (d *downloader) Fields() []string { return d.pattern.Fields() }

func (d *downloader) Address(record item.Object) item.Object {
	if d.field == "" {
		return template.PublicValues(d.settings.URL, record)
	}
	text, _ := record[d.field].(string)
	u, err := url.Parse(text)
	if err != nil {
		return nil
	}
	query := u.Query()
	maps.DeleteFunc(query, func(name string, values []string) bool { return secret.MayBeParameter(name, strings.Join(values, "")) })
	u.User, u.RawQuery, u.Fragment = nil, query.Encode(), ""
	return template.PublicValues(d.settings.URL, item.Object{d.field: u.String()})
}

func (d *downloader) target(record item.Object) (string, error) {
	if d.field == "" {
		tail, err := d.pattern.Tail(record, template.EscapeURL)
		return d.pattern.Prefix + tail, err
	}
	// The value stays out of messages, since its query may hold a signature.
	text, _ := record[d.field].(string)
	if text == "" {
		return "", fmt.Errorf("{+%s} is %s; it must be a URL, so keep that field in map", d.field, item.Preview(record[d.field]))
	}
	u, err := url.Parse(text)
	if err != nil {
		return "", fmt.Errorf("{+%s} is not a valid URL: %w", d.field, errors.Unwrap(err))
	}
	if slices.Contains(strings.Split(u.Path, "/"), "..") {
		return "", fmt.Errorf(`{+%s} has "..", which would name another place`, d.field)
	}
	return d.base.ResolveReference(u).String(), nil
}

func (d *downloader) Fetch(ctx context.Context, record item.Object, name, knownStamp string) (Stream, error) {
	target, err := d.target(record)
	if err != nil {
		return Stream{}, item.Fail(item.Rejected, "content: %v", err)
	}
	request := requestFor(http.MethodGet, target)
	knownPath, validator, _ := strings.Cut(knownStamp, " ")
	if _, err := http.ParseTime(validator); err == nil {
		request.Header.Set("If-Modified-Since", validator)
	} else if validator != "" {
		request.Header.Set("If-None-Match", validator)
	}
	resp, err := d.client.Open(ctx, request)
	if err != nil {
		return Stream{}, fmt.Errorf("content: %w", err)
	}
	if resp.StatusCode == http.StatusNotModified && validator != "" {
		_ = resp.Body.Close()
		if pathHash(resp) != knownPath {
			// The URL now redirects to another file, of which the validator says nothing.
			return d.Fetch(ctx, record, name, "")
		}
		return Stream{}, errNotModified
	}
	found, err := d.accept(ctx, resp, target, name)
	if err != nil {
		_ = resp.Body.Close()
	}
	return found, err
}

// requestFor asks for the bytes as they are stored. By default net/http would ask for gzip, and decompress any reply marked so.
func requestFor(method, target string) httpclient.Request {
	return httpclient.Request{Method: method, URL: target, Header: http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}}}
}

// accept checks that a reply holds the file, and returns its bytes.
func (d *downloader) accept(ctx context.Context, resp *http.Response, target, name string) (Stream, error) {
	if resp.StatusCode != http.StatusOK {
		return Stream{}, d.refusal(resp)
	}
	r, err := newReply(resp, target, name)
	if err != nil {
		return Stream{}, err
	}
	if !r.detectsCut() && !d.settings.AllowUnsized {
		r.confirmSize(func() (int64, error) { return d.size(ctx, resp.Request.URL.String()) })
	}
	if err := r.decompress(); err != nil {
		return Stream{}, err
	}
	if err := r.rejectWebPage(); err != nil {
		return Stream{}, err
	}
	found := Stream{Reader: r.body, Closer: resp.Body, Name: r.suggested, Stamp: stampOf(resp)}
	if kind := resp.Header.Get("Content-Type"); kind != "" {
		found.Headers.ContentType = &kind
	}
	return found, nil
}

func (d *downloader) refusal(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	err := httpclient.Classify(resp, body)
	if _, transient := errors.AsType[*connector.Transient](err); transient {
		return fmt.Errorf("content: %w", err)
	}
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		return connector.Denied{Failure: item.Fail(item.Rejected, "content: %v; check auth and headers, which go only to %s", err, d.origins[0])}
	}
	return item.Fail(item.Rejected, "content: %v", err)
}

// size asks for a file's length with a range request, and then with HEAD. It returns -1 if neither gives it.
func (d *downloader) size(ctx context.Context, target string) (int64, error) {
	ranged := requestFor(http.MethodGet, target)
	ranged.Header.Set("Range", "bytes=0-0")
	for _, request := range []httpclient.Request{ranged, requestFor(http.MethodHead, target)} {
		resp, err := d.client.Open(ctx, request)
		if err != nil {
			return 0, fmt.Errorf("content: %w", err)
		}
		_ = resp.Body.Close()
		var total int64
		if _, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes 0-0/%d", &total); err == nil {
			return total, nil
		}
		if resp.StatusCode == http.StatusOK && resp.ContentLength >= 0 {
			return resp.ContentLength, nil
		}
	}
	return -1, nil
}

// stampOf returns a reply's pathHash and its ETag or Last-Modified, or "" if it has none that is reliable.
func stampOf(resp *http.Response) string {
	validator := resp.Header.Get("ETag")
	if modified, err := http.ParseTime(resp.Header.Get("Last-Modified")); err == nil {
		// This date has whole seconds, and many servers make the ETag from it, so a change within the same second would not show.
		if now, err := http.ParseTime(resp.Header.Get("Date")); err != nil || now.Sub(modified) < time.Second {
			return ""
		}
		validator = cmp.Or(validator, resp.Header.Get("Last-Modified"))
	}
	if validator == "" || len(validator) > maxValidator || !utf8.ValidString(validator) {
		return ""
	}
	return pathHash(resp) + " " + validator
}

// maxValidator bounds what a server can put into tracking.
const maxValidator = 200

// pathHash identifies the URL that a request ended at, after redirects. It leaves out the host and the query, which a CDN varies.
func pathHash(resp *http.Response) string { return item.HashText(resp.Request.URL.Path).String()[:8] }
