package filedest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"os"
	"path"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
)

// contentFiles is the Transactional destination whose files hold fetched bytes. The engine
// sees only their sum, and the bytes that a write replaces are saved under that sum.
type contentFiles struct {
	*files
	from fetcher
}

func (c *contentFiles) Close() error {
	c.from.close()
	return c.files.Close()
}

// A fileState is a file and the sum of its bytes. Its zero value means "no file".
type fileState struct {
	file file
	sum  sum
}

// stateOf returns a file's current state. It reads the bytes only if the file's stamp
// differs from known and the store does not know their sum.
func (c *contentFiles) stateOf(ctx context.Context, name string, known fileState) (fileState, error) {
	f, err := c.store.stat(ctx, name)
	var body io.ReadCloser
	switch {
	case err != nil:
	case f.stamp != "" && f.stamp == known.file.stamp:
		return known, nil
	case f.sha256 != "":
		return fileState{f, sum{f.sha256, f.size}}, nil
	default:
		body, f, err = c.store.open(ctx, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fileState{}, nil
	} else if err != nil {
		return fileState{}, err
	}
	defer func() { _ = body.Close() }()
	copied, err := copyAndSum(ctx, io.Discard, body)
	if err != nil {
		return fileState{}, err
	}
	return fileState{f, copied}, nil
}

// stageFetched stages the bytes that a record names, with the permissions or the storage of the file they replace.
func (c *contentFiles) stageFetched(ctx context.Context, b batch, name string, request connector.Request, old file) (staged, sum, string, error) {
	found, err := c.from.fetch(ctx, request.Record, name, "")
	if err != nil {
		return nil, sum{}, "", err
	}
	defer func() { _ = found.Close() }()
	headers := found.headers
	if kind := mime.TypeByExtension(path.Ext(name)); kind != "" && (headers.ContentType == nil || strings.HasSuffix(*headers.ContentType, "/octet-stream")) {
		headers.ContentType = &kind
	}
	headers.Storage = old.headers.Storage
	s, copied, err := b.stage(ctx, name, found, file{info: old.info, headers: headers})
	return s, copied, receiptFor(copied, found.stamp), err
}

// receiptFor returns what tracking keeps of a fetch: the start of the bytes' SHA-256, and their stamp at the source.
func receiptFor(s sum, stamp string) string {
	return strings.TrimSpace(fmt.Sprintf("%.32s %s", s.sha256, stamp))
}

// Recheck implements connector.Rechecker. It reads the bytes only if their stamp has changed, or they have none.
func (c *contentFiles) Recheck(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return c.prepare(ctx, "recheck", func(ctx context.Context, name string, request connector.Request) (item.Object, string, error) {
		knownDigest, knownStamp, _ := strings.Cut(request.Receipt, " ")
		found, err := c.from.fetch(ctx, request.Record, name, knownStamp)
		if errors.Is(err, errNotModified) {
			return nil, request.Receipt, nil
		} else if err != nil {
			return nil, "", err
		}
		defer func() { _ = found.Close() }()
		if knownStamp != "" && found.stamp == knownStamp {
			return nil, request.Receipt, nil
		}
		copied, err := copyAndSum(ctx, io.Discard, found)
		if err != nil || receiptFor(copied, "") == knownDigest {
			return nil, receiptFor(copied, found.stamp), err
		}
		return copied.record(), receiptFor(copied, found.stamp), nil
	}, requests)
}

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
	if from.HTTP != nil {
		return newDownloader(from.HTTP, d.Concurrency)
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
