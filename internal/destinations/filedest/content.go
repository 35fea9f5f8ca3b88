package filedest

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// contentFiles is the Transactional destination whose files hold fetched bytes. The engine
// sees only their sum, and the bytes that a write replaces are saved under that sum.
type contentFiles struct {
	*files
	from content.Fetcher
}

func (c *contentFiles) Close() error {
	c.from.Close()
	return c.files.Close()
}

// A fileState is a file and the sum of its bytes. Its zero value means "no file".
type fileState struct {
	file content.File
	sum  content.Sum
}

// stateOf returns a file's current state. It reads the bytes only if the file's stamp
// differs from known and the store does not know their sum.
func (c *contentFiles) stateOf(ctx context.Context, name string, known fileState) (fileState, error) {
	f, err := c.store.Stat(ctx, name)
	var body io.ReadCloser
	switch {
	case err != nil:
	case f.Stamp != "" && f.Stamp == known.file.Stamp:
		return known, nil
	case f.SHA256 != "":
		return fileState{f, content.Sum{SHA256: f.SHA256, Size: f.Size}}, nil
	default:
		body, f, err = c.store.Open(ctx, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fileState{}, nil
	} else if err != nil {
		return fileState{}, err
	}
	defer func() { _ = body.Close() }()
	copied, err := content.CopyAndSum(ctx, io.Discard, body)
	if err != nil {
		return fileState{}, err
	}
	return fileState{f, copied}, nil
}

// stageFetched stages the bytes that a record names, with the permissions or the storage of the file they replace.
func (c *contentFiles) stageFetched(ctx context.Context, b batch, name string, request connector.Request, old content.File) (staged, content.Sum, string, error) {
	found, err := c.from.Fetch(ctx, request.Record, name, "")
	if err != nil {
		return nil, content.Sum{}, "", err
	}
	defer func() { _ = found.Close() }()
	headers := found.Headers
	if kind := found.TypeAs(name); kind != "" {
		headers.ContentType = &kind
	}
	headers.Storage = old.Headers.Storage
	s, copied, err := b.stage(ctx, name, found, content.File{Info: old.Info, Headers: headers})
	return s, copied, copied.Receipt(found.Stamp), err
}

// Recheck implements connector.Rechecker. It reads the bytes only if their stamp has changed, or they have none.
func (c *contentFiles) Recheck(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	return c.prepare(ctx, "recheck", func(ctx context.Context, name string, request connector.Request) (item.Object, string, error) {
		found, err := content.Recheck(ctx, c.from, request.Record, name, request.Receipt, true)
		if !found.Stale {
			return nil, found.Receipt, err
		}
		return recordOf(found.Sum), found.Receipt, err
	}, requests)
}
