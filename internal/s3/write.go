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
)

// Put stores body, whose MD5 is given, whole or not at all.
func (b *Bucket) Put(ctx context.Context, key string, body *io.SectionReader, md5 []byte, h Headers) error {
	if body.Size() > b.maxSingle {
		return b.putParts(ctx, key, body, body.Size(), h)
	}
	return b.write(ctx, key, h.Storage, func(c *connection, storage Storage, tags *string) error {
		_, err := c.client.PutObject(withTimeToStore(ctx, body.Size()), &awss3.PutObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentMD5: new(base64.StdEncoding.EncodeToString(md5)),
			ContentType: h.ContentType, ContentEncoding: h.ContentEncoding, ContentDisposition: h.ContentDisposition,
			ContentLanguage: h.ContentLanguage, CacheControl: h.CacheControl, Metadata: h.Metadata, Tagging: tags,
			ServerSideEncryption: storage.encryption, SSEKMSKeyId: storage.kmsKey, BucketKeyEnabled: storage.bucketKey, StorageClass: storage.class,
		})
		return err
	})
}

// putParts makes a multipart upload. It is only for objects too large for one request,
// because an upload that is killed leaves parts that no listing of objects shows.
func (b *Bucket) putParts(ctx context.Context, key string, body io.Reader, size int64, h Headers) error {
	return b.write(ctx, key, h.Storage, func(c *connection, storage Storage, tags *string) error {
		uploader := transfermanager.New(c.client, func(o *transfermanager.Options) {
			o.Concurrency = 2
			o.RequestChecksumCalculation = c.client.Options().RequestChecksumCalculation
		})
		_, err := uploader.UploadObject(withTimeToStore(ctx, size), &transfermanager.UploadObjectInput{
			Bucket: &b.name, Key: &key, Body: body, ContentLength: &size,
			ContentType: h.ContentType, ContentEncoding: h.ContentEncoding, ContentDisposition: h.ContentDisposition,
			ContentLanguage: h.ContentLanguage, CacheControl: h.CacheControl, Metadata: h.Metadata, Tagging: tags,
			ServerSideEncryption: types.ServerSideEncryption(storage.encryption), SSEKMSKeyID: storage.kmsKey,
			BucketKeyEnabled: storage.bucketKey, StorageClass: types.StorageClass(storage.class),
		})
		return err
	})
}

// Copy copies an object with its headers and tags.
func (b *Bucket) Copy(ctx context.Context, from Object, to string) error {
	if from.Size > b.maxSingle {
		body, object, err := b.Read(ctx, from.Key)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		return b.putParts(ctx, to, body, object.Size, object.Headers)
	}
	source := b.name + "/" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(from.Key))
	return b.call("write", to, func(c *connection) error {
		storage := c.orDefault(from.Headers.Storage)
		_, err := c.client.CopyObject(withTimeToStore(ctx, from.Size), &awss3.CopyObjectInput{
			Bucket: &b.name, Key: &to, CopySource: &source,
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
