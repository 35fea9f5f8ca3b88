package s3

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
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
func (b *Bucket) List(ctx context.Context, prefix string) (objects []Object, _ error) {
	err := b.Each(ctx, prefix, func(object Object) error {
		objects = append(objects, object)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// Each is List in constant memory. It returns each's first error as it is.
func (b *Bucket) Each(ctx context.Context, prefix string, each func(Object) error) error {
	var stopped error
	err := b.call("list", prefix, func(c *connection) error {
		input := &awss3.ListObjectsV2Input{Bucket: &b.name, MaxKeys: aws.Int32(1000)}
		if prefix != "" {
			input.Prefix = &prefix
		}
		// The SDK's paginator would stop early at a server that gives a token but omits IsTruncated.
		for {
			page, err := c.client.ListObjectsV2(ctx, input)
			if err != nil {
				return err
			}
			for _, entry := range page.Contents {
				stopped = each(Object{Key: aws.ToString(entry.Key), Size: aws.ToInt64(entry.Size), ETag: unquoted(entry.ETag)})
				if stopped != nil {
					return nil
				}
			}
			if aws.ToString(page.NextContinuationToken) == "" {
				return nil
			}
			input.ContinuationToken = page.NextContinuationToken
		}
	})
	return cmp.Or(stopped, err)
}

// Read streams an object. A stream that is cut off or stalls ends with a *retry.Transient, never io.EOF.
func (b *Bucket) Read(ctx context.Context, key string) (body io.ReadCloser, object Object, err error) {
	err = b.call("read", key, func(c *connection) error {
		out, err := c.client.GetObject(ctx, &awss3.GetObjectInput{Bucket: &b.name, Key: &key})
		if err == nil {
			body, object = out.Body, Object{key, aws.ToInt64(out.ContentLength), unquoted(out.ETag),
				Headers{out.ContentType, out.ContentEncoding, out.ContentDisposition, out.ContentLanguage, out.CacheControl, out.Metadata,
					Storage{encryption: out.ServerSideEncryption, kmsKey: out.SSEKMSKeyId, bucketKey: out.BucketKeyEnabled, class: out.StorageClass}.forRewrite(key, out.TagCount)}}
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
					Storage{encryption: out.ServerSideEncryption, kmsKey: out.SSEKMSKeyId, bucketKey: out.BucketKeyEnabled, class: out.StorageClass}.forRewrite(key, out.TagCount)}}
		}
		return err
	})
	_, refused := errors.AsType[*Error](err)
	surelyMissing := b.exists.Load() && errors.Is(err, fs.ErrNotExist)
	if !refused || surelyMissing {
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
