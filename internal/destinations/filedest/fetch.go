package filedest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
)

// A fetcher gets the bytes that a record names. If they are cut off, reading them ends in an error.
type fetcher interface {
	// fetch gets them for the file of this name. It may return errNotModified if they still have knownStamp.
	fetch(ctx context.Context, record item.Object, name, knownStamp string) (content, error)
	// describe returns a text that changes when a record would name other bytes. It holds no credentials.
	describe() string
	close()
}

var errNotModified = errors.New("not modified")

// A content is the bytes of one file, on their way from the source.
type content struct {
	io.Reader
	io.Closer
	headers s3.Headers
	// stamp changes when the bytes do, like an ETag. It is empty if the source offers nothing of the kind.
	stamp string
}

func newFetcher(from *Content, d connector.Options) (fetcher, error) {
	if settings := from.HTTP; settings != nil {
		return newDownloader(settings, d.Concurrency)
	}
	p, err := newLayout(d, *from.File, true)
	return folderFetcher{p}, err
}

type folderFetcher struct{ layout }

func (f folderFetcher) describe() string { return f.address }
func (f folderFetcher) close()           { f.store.close() }

func (f folderFetcher) fetch(ctx context.Context, record item.Object, _, knownStamp string) (content, error) {
	// These files exist already, so escaping would name another file. Refuse a value that is not one segment.
	tail, err := f.pattern.Tail(record, func(segment string) string {
		if strings.ContainsAny(segment, "/\x00"+string(os.PathSeparator)) {
			return ""
		}
		return segment
	})
	if err != nil {
		return content{}, item.Fail(item.Rejected, "content: %v; it must be relative to %q, and only {+field} may hold slashes", err, f.store.show(""))
	}
	name := f.pattern.Prefix + tail
	if knownStamp != "" {
		if found, err := f.store.stat(ctx, name); err == nil && found.stamp == knownStamp {
			return content{}, errNotModified
		}
	}
	body, found, err := f.store.open(ctx, name)
	if err != nil {
		return content{}, fmt.Errorf("content: %w", err)
	}
	return content{Reader: body, Closer: body, headers: found.headers, stamp: found.stamp}, nil
}
