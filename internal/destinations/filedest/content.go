package filedest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"path"
	"strings"

	"github.com/jetferry/jetferry/connector"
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

// A state is a file and the sum of its bytes. Its zero value means "no file".
type state struct {
	file file
	sum  sum
}

// look reads no bytes if the file is as known, or if the store knows their sum.
func (c *contentFiles) look(ctx context.Context, name string, known state) (state, error) {
	f, err := c.store.stat(ctx, name)
	var body io.ReadCloser
	switch {
	case err != nil:
	case f.stamp != "" && f.stamp == known.file.stamp:
		return known, nil
	case f.sha256 != "":
		return state{f, sum{f.sha256, f.size}}, nil
	default:
		body, f, err = c.store.open(ctx, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return state{}, nil
	} else if err != nil {
		return state{}, err
	}
	defer func() { _ = body.Close() }()
	poured, err := pour(ctx, io.Discard, body)
	if err != nil {
		return state{}, err
	}
	return state{f, poured}, nil
}

// stageFetched stages the bytes that a record names, with the permissions or the storage of the file they replace.
func (c *contentFiles) stageFetched(ctx context.Context, b batch, name string, request connector.Request, old file) (staged, sum, receipt, error) {
	found, err := c.from.fetch(ctx, request.Record, name, "")
	if err != nil {
		return nil, sum{}, receipt{}, err
	}
	defer func() { _ = found.Close() }()
	headers := found.headers
	if kind := mime.TypeByExtension(path.Ext(name)); kind != "" && (headers.ContentType == nil || strings.HasSuffix(*headers.ContentType, "/octet-stream")) {
		headers.ContentType = &kind
	}
	headers.Storage = old.headers.Storage
	s, poured, err := b.stage(ctx, name, found, file{info: old.info, headers: headers})
	return s, poured, receiptFor(poured, found.stamp), err
}
