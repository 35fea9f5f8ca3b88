package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
)

// An Object describes what is stored under a key.
type Object struct {
	Key  string
	Size int64
	// ETag changes with the bytes. It has no quotes, and is often their MD5.
	ETag string
	// Headers are empty in a listing.
	Headers Headers
}

// Headers are what S3 serves along with an object's bytes.
type Headers struct {
	ContentType, ContentEncoding, ContentDisposition, ContentLanguage, CacheControl *string
	Metadata                                                                        map[string]string
	Storage                                                                         Storage
}

func unquoted(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

// List gives the objects whose keys start with prefix, in the server's order.
func (b *Bucket) List(ctx context.Context, prefix string) (objects []Object, err error) {
	err = b.call("list", prefix, func(c *connection) error {
		for listing := c.blob.List(&blob.ListOptions{Prefix: prefix}); ; {
			next, err := listing.Next(ctx)
			if err == io.EOF { //nolint:errorlint // A wrapped EOF is a cut connection.
				return nil
			} else if err != nil {
				objects = nil
				return err
			}
			var raw types.Object
			next.As(&raw)
			objects = append(objects, Object{Key: aws.ToString(raw.Key), Size: next.Size, ETag: unquoted(raw.ETag)})
		}
	})
	return objects, err
}

// Read streams an object. A stream that is cut off or stalls ends with a *retry.Transient, never io.EOF.
func (b *Bucket) Read(ctx context.Context, key string) (body io.ReadCloser, object Object, err error) {
	err = b.call("read", key, func(c *connection) error {
		out, err := c.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: &b.name, Key: &key})
		if err == nil {
			body, object = out.Body, Object{key, aws.ToInt64(out.ContentLength), unquoted(out.ETag),
				Headers{out.ContentType, out.ContentEncoding, out.ContentDisposition, out.ContentLanguage, out.CacheControl, out.Metadata,
					Storage{encryption: out.ServerSideEncryption, kmsKey: out.SSEKMSKeyId, bucketKey: out.BucketKeyEnabled, class: out.StorageClass}.of(key, out.TagCount)}}
		}
		return err
	})
	return body, object, err
}

// Stat describes an object without reading it.
func (b *Bucket) Stat(ctx context.Context, key string) (object Object, err error) {
	err = b.call("read", key, func(c *connection) error {
		out, err := c.client.HeadObject(ctx, &awss3.HeadObjectInput{Bucket: &b.name, Key: &key})
		if err == nil {
			object = Object{key, aws.ToInt64(out.ContentLength), unquoted(out.ETag),
				Headers{out.ContentType, out.ContentEncoding, out.ContentDisposition, out.ContentLanguage, out.CacheControl, out.Metadata,
					Storage{encryption: out.ServerSideEncryption, kmsKey: out.SSEKMSKeyId, bucketKey: out.BucketKeyEnabled, class: out.StorageClass}.of(key, out.TagCount)}}
		}
		return err
	})
	if _, refused := errors.AsType[*Error](err); !refused || b.exists.Load() && errors.Is(err, fs.ErrNotExist) {
		return object, err
	}
	// The reply to HEAD has no body, so only GET tells a missing object from a missing bucket.
	body, object, err := b.Read(ctx, key)
	if err == nil {
		_ = body.Close()
	} else if errors.Is(err, fs.ErrNotExist) {
		b.exists.Store(true)
	}
	return object, err
}
