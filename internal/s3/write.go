package s3

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

// Put stores body, whose MD5 is given, whole or not at all.
func (b *Bucket) Put(ctx context.Context, key string, body *io.SectionReader, md5 []byte, h Headers) error {
	if body.Size() > b.maxSingle {
		return b.putParts(ctx, key, body, body.Size(), h)
	}
	tags, err := b.tagging(ctx, h.Storage)
	if err != nil {
		return err
	}
	return b.call("write", key, func(c *connection) error {
		storage := c.orDefault(h.Storage)
		_, err := c.client.PutObject(withTimeToStore(ctx, body.Size()), &awss3.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentMD5: new(base64.StdEncoding.EncodeToString(md5)),
			ContentType: h.ContentType, ContentEncoding: h.ContentEncoding, ContentDisposition: h.ContentDisposition,
			ContentLanguage: h.ContentLanguage, CacheControl: h.CacheControl, Metadata: h.Metadata, Tagging: tags,
			ServerSideEncryption: storage.encryption, SSEKMSKeyId: storage.kmsKey, BucketKeyEnabled: storage.bucketKey, StorageClass: storage.class,
		})
		return err
	})
}

// putParts is the last resort, because the parts of a killed upload stay behind unseen.
func (b *Bucket) putParts(ctx context.Context, key string, body io.Reader, size int64, h Headers) error {
	tags, err := b.tagging(ctx, h.Storage)
	if err != nil {
		return err
	}
	return b.call("write", key, func(c *connection) error {
		storage := c.orDefault(h.Storage)
		return c.blob.Upload(withTimeToStore(ctx, size), key, body, &blob.WriterOptions{
			ContentType: "application/octet-stream", MaxConcurrency: 2,
			BeforeWrite: func(as func(any) bool) error {
				var in *transfermanager.UploadObjectInput
				as(&in)
				in.Key, in.ContentLength, in.Metadata = &key, &size, h.Metadata
				in.ContentType, in.ContentEncoding, in.ContentDisposition = h.ContentType, h.ContentEncoding, h.ContentDisposition
				in.ContentLanguage, in.CacheControl = h.ContentLanguage, h.CacheControl
				in.ServerSideEncryption, in.StorageClass = types.ServerSideEncryption(storage.encryption), types.StorageClass(storage.class)
				in.SSEKMSKeyID, in.BucketKeyEnabled, in.Tagging = storage.kmsKey, storage.bucketKey, tags
				return nil
			},
		})
	})
}

// Copy stores an object, its headers and its tags under another key too, unless its ETag has changed.
func (b *Bucket) Copy(ctx context.Context, from Object, to string) error {
	if from.Size > b.maxSingle {
		body, object, err := b.Read(ctx, from.Key)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		if from.ETag != "" && object.ETag != from.ETag {
			return &Error{nil, "copy " + scheme + b.name + "/" + from.Key + ": it has just changed; run again"}
		}
		return b.putParts(ctx, to, body, object.Size, object.Headers)
	}
	source := b.name + "/" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(from.Key))
	var version *string
	if from.ETag != "" {
		version = new(`"` + from.ETag + `"`)
	}
	return b.call("write", to, func(c *connection) error {
		storage := c.orDefault(from.Headers.Storage)
		_, err := c.client.CopyObject(withTimeToStore(ctx, from.Size), &awss3.CopyObjectInput{
			Bucket: &b.name, Key: &to, CopySource: &source, CopySourceIfMatch: version,
			ServerSideEncryption: storage.encryption, SSEKMSKeyId: storage.kmsKey, BucketKeyEnabled: storage.bucketKey, StorageClass: storage.class,
		})
		return err
	})
}

// Delete removes an object. One that is already gone is a success.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	err := b.call("delete", key, func(c *connection) error {
		_, err := c.client.DeleteObject(ctx, &awss3.DeleteObjectInput{Bucket: &b.name, Key: &key})
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
