package filedest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/bucket"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

// A fetcher gets the bytes that a record names. Bytes that are cut off end in an error.
type fetcher interface {
	fetch(ctx context.Context, record item.Object) (io.ReadCloser, bucket.Headers, error)
	// shape changes when a record would name other bytes. It holds no credentials.
	shape() string
	close()
}

func newFetcher(d *definition.Destination) (fetcher, error) {
	if settings := d.File.Content.HTTP; settings != nil {
		return newDownloader(settings, d.Concurrency)
	}
	p, err := locate(d, *d.File.Content.File, true)
	return folderFetcher{p}, err
}

type folderFetcher struct{ place }

func (f folderFetcher) shape() string { return f.address }
func (f folderFetcher) close()        { f.store.close() }

func (f folderFetcher) fetch(ctx context.Context, record item.Object) (io.ReadCloser, bucket.Headers, error) {
	// These files have their names already, so what is not one segment is refused, not escaped.
	tail, err := f.pattern.Tail(record, func(segment string) string {
		if strings.ContainsAny(segment, "/\x00"+string(os.PathSeparator)) {
			return ""
		}
		return segment
	})
	if err != nil {
		return nil, bucket.Headers{}, item.Fail(item.Rejected, "content: %v; it must be relative to %q, and only {+field} may hold slashes", err, f.store.show(""))
	}
	body, found, err := f.store.open(ctx, f.pattern.Prefix+tail)
	if err != nil {
		return nil, found.headers, fmt.Errorf("content: %w", err)
	}
	return body, found.headers, nil
}

type downloader struct {
	client   *httpclient.Client
	settings *definition.HTTPContent
	pattern  template.Template
	// field holds the whole URL, if it is not empty. A relative one starts at base.
	field   string
	base    *url.URL
	origins []string
}

func newDownloader(settings *definition.HTTPContent, concurrency int) (*downloader, error) {
	d := &downloader{settings: settings, pattern: template.Parse(settings.URL)}
	for i, text := range settings.Origins {
		origin, err := url.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("content: origin %d is not a URL", i+1)
		}
		if d.origins = append(d.origins, httpclient.Origin(origin)); i == 0 {
			d.base = origin
		}
	}
	var whole bool
	if d.field, whole = settings.URLField(); whole {
		d.client = httpclient.New(settings.HTTP, concurrency, d.base)
	} else {
		d.client = httpclient.New(settings.HTTP, concurrency)
	}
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

func (d *downloader) close() { d.client.Close() }

// shape leaves out the user and the query, where tokens travel.
func (d *downloader) shape() string {
	path, _, _ := strings.Cut(d.settings.URL, "?")
	if parts := strings.SplitN(path, "/", 4); len(parts) == 4 {
		path = parts[3]
	} else {
		path = ""
	}
	return fmt.Sprint(d.origins[0], "/", path, d.pattern.Fields())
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
	// Parsing escapes the spaces of a path, but not those of a query.
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return d.base.ResolveReference(u).String(), nil
}

func (d *downloader) fetch(ctx context.Context, record item.Object) (io.ReadCloser, bucket.Headers, error) {
	var headers bucket.Headers
	target, err := d.target(record)
	if err != nil {
		return nil, headers, item.Fail(item.Rejected, "content: %v", err)
	}
	resp, err := d.client.Stream(ctx, httpclient.Request{Method: http.MethodGet, URL: target, Header: http.Header{"Accept": {"*/*"}}})
	if err == nil {
		if kind := resp.Header.Get("Content-Type"); kind != "" {
			headers.ContentType = &kind
		}
		return resp.Body, headers, nil
	}
	_, transient := errors.AsType[*destinations.Transient](err)
	refused, ok := errors.AsType[*httpclient.StatusError](err)
	switch {
	case transient || !ok:
		return nil, headers, fmt.Errorf("content: %w", err)
	case refused.Status == http.StatusUnauthorized || refused.Status == http.StatusForbidden:
		return nil, headers, destinations.Denied{Failure: item.Fail(item.Rejected, "content: %v; check auth and headers, which go only to %s", err, d.origins[0])}
	}
	return nil, headers, item.Fail(item.Rejected, "content: %v", err)
}
