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
	s, copied, err := b.stage(ctx, name, found, file{info: old.info, headers: headers})
	return s, copied, receiptFor(copied, found.stamp), err
}
