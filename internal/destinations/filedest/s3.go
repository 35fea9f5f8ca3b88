package filedest

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jetferry/jetferry/internal/content"

	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/s3"
	"github.com/jetferry/jetferry/internal/spool"
)

const (
	// spoolBudget is how many bytes of a batch are staged in temporary files. The rest are staged in
	// the bucket, which costs two more requests for each file.
	spoolBudget = 128 << 20
)

type s3Store struct {
	*content.Bucket
	private string
	budget  int64
}

func (s *s3Store) fold(name string) string { return name }

func (s *s3Store) stagingPrefix(ctx context.Context) string {
	return s.Prefix + s.private + "/staging/" + vaultOf(ctx).folder() + "/"
}

// removeAbandoned does nothing, since S3 has no lock to tell a dead process from a slow one. See clearLeftovers.
func (s *s3Store) removeAbandoned(context.Context) error { return nil }

func (s *s3Store) clean(ctx context.Context) error {
	prefix, v := s.Prefix+s.private+"/", vaultOf(ctx)
	objects, err := s.Client.List(ctx, prefix)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, object := range objects {
		// Skip the first folder, which is "saved" or "staging".
		if _, path, _ := strings.Cut(strings.TrimPrefix(object.Key, prefix), "/"); v.covers(path) {
			group.Go(func() error { return s.Client.Delete(ctx, object.Key) })
		}
	}
	return group.Wait()
}

type s3Batch struct {
	*s3Store
	spooled atomic.Int64
	// down says that a discard has failed, so that the others do not each wait for the timeout.
	down atomic.Bool

	mu sync.Mutex
	// leftovers holds the keys that were staged before this batch, by the digest of their name.
	leftovers map[string][]string
}

func (s *s3Store) begin() batch { return &s3Batch{s3Store: s} }
func (b *s3Batch) sync() error  { return nil }
func (b *s3Batch) end()         {}

func (b *s3Batch) put(ctx context.Context, name string, data []byte, like content.File) error {
	sum := md5.Sum(data)
	return b.Client.Put(ctx, b.Prefix+name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), sum[:], like.Headers)
}

func (b *s3Batch) remove(ctx context.Context, name string) error {
	return b.Client.Delete(ctx, b.Prefix+name)
}

// clearLeftovers removes what earlier batches staged for a name. This batch holds its item now, so none of them can still publish it.
func (b *s3Batch) clearLeftovers(ctx context.Context, name string) error {
	keys, err := b.leftoversOf(ctx, name)
	for i := 0; err == nil && i < len(keys); i++ {
		err = b.Client.Delete(ctx, keys[i])
	}
	return err
}

func (b *s3Batch) leftoversOf(ctx context.Context, name string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.leftovers == nil {
		objects, err := b.Client.List(ctx, b.stagingPrefix(ctx))
		if err != nil {
			return nil, err
		}
		b.leftovers = map[string][]string{}
		for _, object := range objects {
			owner, _, _ := strings.Cut(strings.TrimPrefix(object.Key, b.stagingPrefix(ctx)), "-")
			b.leftovers[owner] = append(b.leftovers[owner], object.Key)
		}
	}
	return b.leftovers[digest(name)], nil
}

// stage fills a temporary file, since an upload must know its length and its sums.
func (b *s3Batch) stage(ctx context.Context, name string, body io.Reader, like content.File) (staged, content.Sum, error) {
	if len(b.Prefix+name) > maxName {
		return nil, content.Sum{}, item.Fail(item.Rejected, "%s is longer than S3's limit of 1,024 bytes; map a shorter name", item.Preview(b.Show(name)))
	}
	if err := b.clearLeftovers(ctx, name); err != nil {
		return nil, content.Sum{}, err
	}
	spooled, err := spool.New()
	if err != nil {
		return nil, content.Sum{}, err
	}
	etag := md5.New()
	copied, err := content.CopyAndSum(ctx, io.MultiWriter(spooled, etag), body)
	if err != nil {
		spooled.Close()
		return nil, content.Sum{}, err
	}
	s := &s3Staged{batch: b, name: name, spooled: spooled, size: copied.Size, md5: etag.Sum(nil), headers: like.Headers}
	if like.Name == "" {
		s.headers.Metadata = map[string]string{}
		maps.Copy(s.headers.Metadata, like.Headers.Metadata)
		s.headers.Metadata[content.SumHeader] = fmt.Sprintf("%x-%s", s.md5, copied.SHA256)
	}
	return s, copied, nil
}

type s3Staged struct {
	batch   *s3Batch
	name    string
	spooled spool.File
	size    int64
	md5     []byte
	headers s3.Headers
	// stagedKey is its key in the bucket, if it is staged there and not in a temporary file.
	stagedKey string
	// budgeted is how much of the batch's budget it uses.
	budgeted int64
}

func (s *s3Staged) upload(ctx context.Context, key string) error {
	return s.batch.Client.Put(ctx, key, io.NewSectionReader(s.spooled, 0, s.size), s.md5, s.headers)
}

func (s *s3Staged) finish(ctx context.Context) error {
	if s.batch.spooled.Add(s.size) <= s.batch.budget {
		s.budgeted = s.size
		return nil
	}
	s.batch.spooled.Add(-s.size)
	defer s.spooled.Close()
	s.stagedKey = s.batch.stagingPrefix(ctx) + digest(s.name) + "-" + rand.Text()
	return s.upload(ctx, s.stagedKey)
}

func (s *s3Staged) publish(ctx context.Context) error {
	if s.stagedKey == "" {
		return s.upload(ctx, s.batch.Prefix+s.name)
	}
	return s.batch.Client.Copy(ctx, s3.Object{Key: s.stagedKey, Size: s.size, Headers: s.headers}, s.batch.Prefix+s.name)
}

func (s *s3Staged) discard() {
	if s.stagedKey == "" {
		s.spooled.Close()
		s.batch.spooled.Add(-s.budgeted)
		return
	}
	if s.batch.down.Load() {
		return
	}
	if err := s.batch.Client.Delete(context.Background(), s.stagedKey); err != nil {
		s.batch.down.Store(true)
	}
}
