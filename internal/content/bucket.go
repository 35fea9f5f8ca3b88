package content

import (
	"context"
	"io"
	"strings"

	"github.com/jetferry/jetferry/internal/s3"
)

// SumHeader is metadata of the form "MD5-SHA256". While the MD5 equals the object's ETag, the SHA-256 is known without a download.
const SumHeader = "jetferry-sum"

// A Bucket is a Folder in S3.
type Bucket struct {
	Client *s3.Bucket
	Prefix string
	shown  string
}

func (s *Bucket) Show(name string) string { return s.shown + name }
func (s *Bucket) Close()                  { s.Client.Close() }

func s3File(name string, object s3.Object) File {
	f := File{Name: name, Size: object.Size, Stamp: object.ETag, Headers: object.Headers}
	if etag, sha256, _ := strings.Cut(object.Headers.Metadata[SumHeader], "-"); etag == object.ETag {
		f.SHA256 = sha256
	}
	return f
}

func (s *Bucket) Stat(ctx context.Context, name string) (File, error) {
	object, err := s.Client.Stat(ctx, s.Prefix+name)
	return s3File(name, object), err
}

func (s *Bucket) Open(ctx context.Context, name string) (io.ReadCloser, File, error) {
	body, object, err := s.Client.Read(ctx, s.Prefix+name)
	return body, s3File(name, object), err
}
