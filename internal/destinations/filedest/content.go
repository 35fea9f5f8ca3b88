package filedest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"mime"
	"path"
	"strings"

	"github.com/jetferry/jetferry/internal/destinations"
	"github.com/jetferry/jetferry/internal/item"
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

func savedFolder(private string) string { return private + "/saved" }

// savedName includes the file's name, since equal bytes may differ in their attributes.
func (c *contentFiles) savedName(name string, s sum) string {
	return savedFolder(c.private) + "/" + digest(name) + "-" + s.sha256
}

// save keeps the bytes of a file that is about to be replaced or deleted. The first copy stays.
func (c *contentFiles) save(ctx context.Context, b batch, old state) error {
	if old.sum == (sum{}) {
		return nil
	}
	name := c.savedName(old.file.name, old.sum)
	if kept, err := c.look(ctx, name, state{}); err != nil || kept.sum == old.sum {
		return err
	}
	s, err := b.stageCopy(ctx, name, old.file)
	if err != nil {
		return err
	}
	defer s.discard()
	if err := s.park(ctx); err != nil {
		return err
	}
	return s.publish(ctx)
}

// stageSaved stages the bytes that a description from Read stands for.
func (c *contentFiles) stageSaved(ctx context.Context, b batch, name string, want sum) (staged, error) {
	saved, err := c.look(ctx, c.savedName(name, want), state{})
	if err != nil {
		return nil, err
	}
	if saved.sum != want || want == (sum{}) {
		return nil, item.Fail(item.Rejected, "cannot restore %q: its saved copy %q is missing or damaged; put that back, or keep the file as it is with `jetferry forget`",
			c.store.show(name), c.store.show(c.savedName(name, want)))
	}
	return b.stageCopy(ctx, name, saved.file)
}

// stageFetched stages the bytes that a record names, with the permissions of the file they replace.
func (c *contentFiles) stageFetched(ctx context.Context, b batch, name string, request destinations.Request, old file) (staged, sum, error) {
	body, headers, err := c.from.fetch(ctx, request.Record)
	if err != nil {
		return nil, sum{}, err
	}
	defer func() { _ = body.Close() }()
	if kind := mime.TypeByExtension(path.Ext(name)); kind != "" && (headers.ContentType == nil || strings.HasSuffix(*headers.ContentType, "/octet-stream")) {
		headers.ContentType = &kind
	}
	return b.stage(ctx, name, body, file{info: old.info, headers: headers})
}
